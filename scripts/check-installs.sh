#!/bin/bash
# Installs the last commit from its git URL, and from the packaged crates. Each binary must then work outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# shellcheck source=scripts/peers.sh
. scripts/peers.sh
# The dependencies are built once for both.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}/installs

cargo install --locked --git "file://$checkout" --root "$work/from-git" fabricheck

cargo package --locked --workspace --allow-dirty --no-verify
mkdir "$work/crates"
version=$(cargo pkgid -p fabricheck)
version=${version##*[@#]}
tar -xf "$CARGO_TARGET_DIR/package/fabricheck-$version.crate" -C "$work/crates"
# The libraries may not be published yet, so their packages stand in for the registry's.
patches=()
for name in fabricheck-{cases,codec,lab,model,recipes}; do
    tar -xf "$CARGO_TARGET_DIR/package/$name-$version.crate" -C "$work/crates"
    patches+=(--config "patch.crates-io.$name.path='$work/crates/$name-$version'")
done
cargo install "${patches[@]}" --path "$work/crates/fabricheck-$version" --root "$work/from-package"

elsewhere() {
    (cd "$work" && "$FABRICHECK" "$@")
}

run_a_case() {
    elsewhere run "$url" logout/in-order
}

for FABRICHECK in "$work"/from-{git,package}/bin/fabricheck; do
    elsewhere check srp-credits
    with_target tgt 23299 run_a_case
    elsewhere pair --transport iser pair/clean-life
done
