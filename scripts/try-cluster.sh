#!/usr/bin/env bash
# Runs etcd and three nodes on loopback until Ctrl-C, and leaves nothing behind.
#
#   scripts/try-cluster.sh [PORT [PEER_PORT]]
#
# etcd takes the two ports (23790 and the next by default), and the nodes free ones.
# VYRE_RUNTIME names a runner to use instead of building one.
set -euo pipefail

fail() {
	echo "try-cluster: $1 Fix: $2" >&2
	exit 1
}

port=${1:-23790}
[[ $port =~ ^[1-9][0-9]{0,4}$ ]] || fail "\"$port\" is not a port." "give a number, or nothing."
endpoint=127.0.0.1:$port peer=http://127.0.0.1:${2:-$((port + 1))}
command -v etcd >/dev/null || fail "etcd is not on PATH." "install Debian's etcd-server, or conda-forge's etcd."

work=$(mktemp -d) etcd='' nodes=()
stop() {
	trap '' INT TERM
	for pid in ${nodes[@]+"${nodes[@]}"} $etcd; do
		kill -CONT "$pid" 2>/dev/null && kill "$pid" && wait "$pid" || true
	done
	rm -rf "$work"
}
trap stop EXIT
trap 'exit 0' INT TERM

# await waits until the process $1 has written the text $2 to the log $3.
await() {
	until grep -qs "$2" "$3"; do
		kill -0 "$1" 2>/dev/null || fail "a process did not start: $(tail -n 2 "$3")" "if a port is taken, give another."
		sleep 0.1
	done
}

runner=${VYRE_RUNTIME:-$work/vyre-runtime}
[ -n "${VYRE_RUNTIME:-}" ] || (cd "$(dirname "$0")/.." && go build -o "$runner" ./cmd/vyre-runtime)

etcd --name try --data-dir "$work/etcd" --listen-client-urls "http://$endpoint" --advertise-client-urls "http://$endpoint" \
	--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "try=$peer" >"$work/etcd.log" 2>&1 &
etcd=$!
await "$etcd" 'ready to serve client requests' "$work/etcd.log"

for i in 0 1 2; do
	"$runner" serve --device cpu --etcd "$endpoint" >"$work/node$i.log" 2>&1 &
	nodes+=($!)
done
for i in 0 1 2; do
	await "${nodes[i]}" 'INF in touch with etcd' "$work/node$i.log"
	await "${nodes[i]}" '^The node is at' "$work/node$i.log"
	echo "Process ${nodes[i]}: $(grep '^The node is at' "$work/node$i.log")"
done

cat <<EOT

In another terminal, try these, and kill a node meanwhile:

  $runner devices --etcd $endpoint
  $runner run examples/histogram/job.toml --etcd $endpoint
  $runner chaos --dispatches 20000 --etcd $endpoint

The cluster is up. Ctrl-C ends it.
EOT
wait "$etcd"
