#!/bin/sh
# Builds static archives and their checksums.
# Usage: scripts/dist.sh VERSION FOLDER [OS/ARCH...]
set -eu

version=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=garnish-$version-$os-$arch
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/" ./cmd/garnish
	git ls-files README.md 'LICENSE*' docs 'examples/*' ':!:examples/examples.go' | tar -cf - -T - | tar -xf - -C "$stage/$name"
	if [ "$os" = windows ]; then
		rm -f "$out/$name.zip"
		(cd "$stage" && zip -qr "$out/$name.zip" "$name")
	else
		tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
	fi
done

cd "$out"
if command -v sha256sum >/dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi
$sum "garnish-$version"-* >SHA256SUMS
cat SHA256SUMS
