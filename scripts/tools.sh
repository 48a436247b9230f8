#!/bin/sh
# Installs the programs that the Makefile's targets need, or says which to install.
set -eu

missing=
for need in make:make git:git gcc:build-essential javac:default-jdk-headless mvn:maven \
	node:nodejs npm:npm kcat:kcat chromium:chromium zip:zip; do
	command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
	echo "Please install (these are Debian's names):$missing" >&2
	exit 1
fi
apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
