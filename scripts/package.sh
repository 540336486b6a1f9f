#!/bin/bash
# Builds one static binary, which has no RDMA library and needs no other, and a Debian package of it.
# DEBEMAIL names the package's maintainer.
set -euo pipefail
cd "$(dirname "$0")/.."
builds=${CARGO_TARGET_DIR:-$PWD/target}
dist=$builds/dist
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

# With a target named, the flag stays away from build scripts and macros, which cannot be static.
machine=$(rustc --print host-tuple)
RUSTFLAGS='-C target-feature=+crt-static' cargo build --locked --release --target "$machine" -p fabricheck
install -D "$builds/$machine/release/fabricheck" "$dist/fabricheck"
echo "$dist/fabricheck"
command -v dpkg-deb >/dev/null || { echo 'package: there is no dpkg-deb here, so no .deb is made' >&2 && exit; }

put() {
    install -D -m 644 /dev/stdin "$root/$1"
}

install -D "$dist/fabricheck" "$root/usr/bin/fabricheck"
"$dist/fabricheck" generate man | gzip -9n | put usr/share/man/man1/fabricheck.1.gz
"$dist/fabricheck" generate completions bash | put usr/share/bash-completion/completions/fabricheck
cat LICENSE-MIT LICENSE-APACHE | put usr/share/doc/fabricheck/copyright
for page in README.md CHANGELOG.md docs/*.md; do put "usr/share/doc/fabricheck/$page" <"$page"; done
version=$("$dist/fabricheck" --version)
put DEBIAN/control <<END
Package: fabricheck
Version: ${version##* }
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBEMAIL:-The fabricheck project}
Section: devel
Priority: optional
Suggests: python3, qemu-system-x86 (>= 1:7.2), xz-utils
Description: model-driven conformance tester for iSCSI, iSER and SRP
 It tests targets and initiators, and reads captures and kernel logs.
 This build has no scripted iSER or SRP peer.
END
chmod 755 "$root"
dpkg-deb --root-owner-group --build "$root" "$dist"
