#!/usr/bin/env bash
# Builds the release archive into target/, and prints its path. Options go to `cargo build`.
# Usage: deploy/archive.sh [--features cuda]
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --release --locked "$@"

target="$(realpath "${CARGO_TARGET_DIR:-target}")"
name="mmt-$("$target/release/mmtctl" --version | cut -d ' ' -f 2)-$(uname -m)-linux"
[[ "$*" != *cuda* ]] || name+=-cuda
stage="$(mktemp -d)"
trap 'rm -r "$stage"' EXIT

install -D --strip --target-directory "$stage/$name/bin" "$target"/release/mmt{ctl,-coordinator,-worker}
cp -r README.md LICENSE configs deploy docs "$stage/$name"
tar --create --gzip --owner 0 --group 0 --directory "$stage" --file "$target/$name.tar.gz" "$name"
(cd "$target" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$target/$name.tar.gz"
