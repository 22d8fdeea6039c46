#!/bin/sh
# Makes cluster.pb.go. It needs protoc: Debian's protobuf-compiler, or conda-forge's libprotobuf.
set -eu
plugin=$(mktemp -d)
trap 'rm -r "$plugin"' EXIT
go build -o "$plugin" google.golang.org/protobuf/cmd/protoc-gen-go
cd ../../..
protoc --plugin="$plugin/protoc-gen-go" --go_out=. --go_opt=paths=source_relative cluster/internal/wire/cluster.proto
