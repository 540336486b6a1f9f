#!/bin/sh
# How long the lab takes to restore both guests, beside a cold boot of the same guests. Both are emulated.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
printf 'title: Nothing\ntransports: [srp]\nsteps:\n  - pause: {}\n' >"$work/0.yaml"

# Fetch the kernel and programs first, and share them with a cache that has no snapshot.
"$FABRICHECK" pair --transport srp --emulate "$work/0.yaml" >/dev/null
mkdir -p "$work/cache/fabricheck"
for shelf in kernels packages notes; do
    source=${XDG_CACHE_HOME:-$HOME/.cache}/fabricheck/$shelf
    [ ! -d "$source" ] || ln -s "$source" "$work/cache/fabricheck/"
done

for copy in 1 2 3 4 5 6 7 8 9 10; do cp "$work/0.yaml" "$work/$copy.yaml"; done
XDG_CACHE_HOME=$work/cache "$FABRICHECK" pair --transport srp --emulate --json "$work"/*.yaml 2>/dev/null |
    awk -F'"' '
        $2 == "lab start" { boot = $4 + 0 }
        $2 == "slowest restore" { restore = $4 + 0 }
        END {
            if (!restore) exit 1
            printf "cold boot of a pair          %.2f s\n", boot
            printf "slowest of 10 restores       %.2f s (the goal is 1.5 s)\n", restore
            printf "a restore is faster by       %.0f times\n", boot / restore
        }'
