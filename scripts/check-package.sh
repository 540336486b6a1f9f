#!/bin/bash
# Unpacks the .deb into an empty root, which has no library at all. Its binary must do each of its jobs there.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
port=23298

scripts/package.sh
dpkg-deb -x "${CARGO_TARGET_DIR:-target}"/dist/fabricheck_*.deb "$root"
install -D /dev/stdin "$root/etc/hosts" <<<'127.0.0.1 storage'
cp conformance/tests/explain/lab/poller-sleeps-for-tag.txt "$root/log"
cp conformance/tests/captures/iser-clean.pcap* "$root/capture"
confined=(unshare --map-root-user --root "$root" /usr/bin/fabricheck)

"${confined[@]}" check srp-credits
"${confined[@]}" audit capture
grep poller-sleeps-for-tag <("${confined[@]}" explain log)

timeout 60 "${confined[@]}" serve --listen 127.0.0.1:$port >"$root/served" &
server=$!
until grep -q Serving "$root/served"; do
    kill -0 $server
    sleep 0.1
done
"${confined[@]}" run iscsi://storage:$port/iqn.2026-01.invalid.fabricheck:target/1 logout/succeeds
kill $server
wait $server
