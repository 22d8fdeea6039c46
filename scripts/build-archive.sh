#!/bin/sh
# Builds the archive that a release offers for one platform.
set -eu

usage() {
	cat <<'END'
usage: scripts/build-archive.sh [-o FOLDER] [--platform OS/ARCH] [--no-cuda]

Writes vyre-runtime-VERSION-OS-ARCH.tar.gz and its .sha256, and prints the
archive's path. It holds the runner, the manual, the examples and the licences.

On Linux the runner is the CUDA build, which also starts where there is no driver.
That takes a C compiler and CUDA's headers: see scripts/build-cuda.sh --help.

  -o FOLDER           where to write (default: dist)
  --platform OS/ARCH  such as darwin/arm64 or windows/amd64 (default: this machine's)
  --no-cuda           for Linux too, build without CUDA or cgo

The version is VYRE_VERSION, else what `git describe` says.
END
}

fail() {
	printf 'build-archive: %s. Fix: %s.\n' "$1" "$2" >&2
	exit 2
}

command -v go >/dev/null || fail "go is not on PATH" "install Go"
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
platform=$host
output=$root/dist
cuda=true
while [ $# -gt 0 ]; do
	case $1 in
	-o | --platform)
		[ $# -gt 1 ] || fail "$1 has no value" "see --help"
		if [ "$1" = -o ]; then output=$2; else platform=$2; fi
		shift
		;;
	--no-cuda) cuda=false ;;
	-h | --help) usage && exit ;;
	*) fail "there is no option $1" "see --help" ;;
	esac
	shift
done
go tool dist list | grep -qxF -- "$platform" || fail "Go has no platform $platform" "name one of \`go tool dist list\`"
os=${platform%/*} arch=${platform#*/}
[ "$os" = linux ] || cuda=false
if $cuda && [ "$platform" != "$host" ] && [ -z "${CC:-}" ]; then
	fail "the CUDA build for $platform needs its C compiler" "set CC to a cross compiler, build on such a machine, or add --no-cuda"
fi
version=${VYRE_VERSION:-$(git -C "$root" describe --tags --always --dirty 2>/dev/null || echo devel)}
case $version in *[!A-Za-z0-9.+_-]*) fail "the version $version cannot be part of a file's name" "set VYRE_VERSION to one such as v1.2.3" ;; esac

mkdir -p -- "$output"
output=$(CDPATH='' cd -- "$output" && pwd -P)
# The archive is made beside its place, and moved there whole.
stage=$(mktemp -d "$output/.stage.XXXXXX")
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM
name=vyre-runtime-$version-$os-$arch
mkdir "$stage/$name"

cd "$root"
export GOOS="$os" GOARCH="$arch"
set -- -trimpath -ldflags "-s -X main.release=$version"
if $cuda; then
	scripts/build-cuda.sh -o "$stage/$name" "$@"
	tags=cuda
else
	CGO_ENABLED=0 go build -o "$stage/$name/" "$@" ./cmd/vyre-runtime
	tags=
fi
cp -R LICENSE README.md docs examples "$stage/$name"

# The licences of what is linked in ask to go with it.
{
	echo "go $(go env GOROOT)"
	CGO_ENABLED=1 go list -tags "$tags" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/vyre-runtime | sort -u
} | while read -r module folder; do
	for file in "$folder"/LICEN[CS]E* "$folder"/COPYING* "$folder"/NOTICE*; do
		if [ -f "$file" ]; then
			printf '\n===== %s: %s\n\n' "$module" "${file##*/}"
			cat "$file"
		fi
	done
done >"$stage/$name/THIRD-PARTY-LICENSES"

cd "$stage"
case $(tar --version) in *GNU*) set -- --owner=0 --group=0 --numeric-owner --sort=name ;; *) set -- ;; esac
tar -czf "$name.tar.gz" "$@" "$name"
if command -v sha256sum >/dev/null; then set -- sha256sum; else set -- shasum -a 256; fi
"$@" "$name.tar.gz" >"$name.tar.gz.sha256"
mv "$name.tar.gz" "$name.tar.gz.sha256" "$output"
echo "$output/$name.tar.gz"
