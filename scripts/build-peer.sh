#!/bin/bash
# Builds a peer that Debian has no package of, and puts its program where ./dev looks for tools.
#
# usage: build-peer.sh spdk|iscsi-target|iscsi-client-rs
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$tools/usr/sbin"

# SPDK 20.07 comes with Debian's source of Ceph. CEPH_SOURCE may name another place of the same file.
build_spdk() {
    local part source=${CEPH_SOURCE:-http://deb.debian.org/debian/pool/main/c/ceph/ceph_18.2.7%2bds.orig.tar.xz}
    need curl xz-utils g++ make meson ninja-build pkg-config libnuma-dev uuid-dev libaio-dev libssl-dev
    cd "$work"
    curl --fail --silent --show-error --location --output ceph.tar.xz "$source"
    echo '71c0795fa0d6312ec7b57dee4031559b7e62e086a78e6ae1ad8549e0b351e28f  ceph.tar.xz' | sha256sum --check --quiet
    tar -x -f ceph.tar.xz --strip-components=3 --wildcards '*/src/spdk/*'

    # Most of DPDK is for networking, and would take many minutes to build.
    local libraries="'kvargs', 'telemetry', 'eal', 'ring', 'rcu', 'mempool', 'mbuf', 'pci'"
    sed -i "/^libraries = /,/]\$/c libraries = [$libraries]" dpdk/lib/meson.build
    # With ordinary memory it needs neither huge pages nor root.
    sed -i 's/^\topts.name = .*/& opts.env_context = "--legacy-mem";/' app/iscsi_tgt/iscsi_tgt.c
    sed -i 's/--log-level=lib.cryptodev:5/--no-huge/; s/--iova-mode=pa/--iova-mode=va/' lib/env_dpdk/init.c
    export CFLAGS=-DHAVE_ARC4RANDOM
    ./configure --target-arch=nehalem --disable-tests --disable-unit-tests --disable-examples \
        --without-isal --without-vhost --without-virtio
    make include/spdk/config.h build_dir
    for part in dpdkbuild include lib module app/iscsi_tgt; do make -j "$(nproc)" -C $part; done
    install -s build/bin/iscsi_tgt "$tools/usr/sbin/spdk-iscsi-target"
}

# The crate is a library. Its example serves a RAM disk.
build_iscsi_target() {
    cargo install --locked --root "$work" --version 1.0.0 --example simple_target iscsi-target
    install -s "$work/bin/simple_target" "$tools/usr/sbin/iscsi-target-example"
}

build_iscsi_client() {
    cargo install --debug --root "$work" --target-dir "$tools/build" --path examples/initiators/iscsi-client-rs
    install -s "$work/bin/iscsi-client-rs-driver" "$tools/usr/sbin/"
}

case ${1:-} in
spdk) build_spdk ;;
iscsi-target) build_iscsi_target ;;
iscsi-client-rs) build_iscsi_client ;;
*) echo "usage: $0 spdk|iscsi-target|iscsi-client-rs" >&2 && exit 2 ;;
esac
