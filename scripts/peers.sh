# shellcheck shell=bash
# For scripts that run the whole suite against a real peer. They set FABRICHECK and `work`, a scratch folder.

scripts=$(realpath "$(dirname "${BASH_SOURCE[0]}")")

# json ARGUMENT...: the report of a command. Failures are results, and no error.
json() {
    "$FABRICHECK" "$@" --json 2>/dev/null || [[ $? != 2 ]]
}

# with_target KIND PORT COMMAND...: runs the command while the target is up, with its URL in `url`.
with_target() {
    local kind=$1 port=$2 folder process status=0
    folder=$(mktemp -d -p "${work:?}")
    setpriv --pdeathsig KILL "$scripts/target.sh" "$kind" "$folder" "$port" >"$folder/log" 2>&1 &
    process=$!
    disown
    until [[ -f $folder/url ]]; do
        kill -0 $process || { cat "$folder/log" >&2 && return 1; }
        sleep 0.1
    done
    url=$(<"$folder/url")
    "${@:3}" || status=$?
    kill -KILL $process 2>/dev/null || true
    return $status
}

# suite ARGUMENT...: the report of the whole suite against `url`.
suite() {
    local name=${url%/*}
    FABRICHECK_CHAP_SECRET=sixteen-byte-key FABRICHECK_TARGET_CHAP_SECRET=another-16-bytes \
        json run "${url/:\/\//://tester@}?target_user=target" --chap-target "${name##*/}-chap" \
        --allow-writes --allow-disruptive "$@"
}

# istgt takes a second for each connection, so its cases are spread over many processes.
istgt_shards() {
    local shard jobs=()
    for shard in {1..16}; do
        with_target istgt $((23300 + shard)) suite --shard "$shard/16" >"$work/istgt-$shard.json" &
        jobs+=($!)
    done
    wait "${jobs[@]}"
    json report "$work"/istgt-*.json
}

# report_on PEER: the report of the default suite.
report_on() {
    case $1 in
    tgt) with_target tgt 23300 suite ;;
    istgt) istgt_shards ;;
    linux) json run lab:tcp --jobs 12 ;;
    libiscsi | qemu) (cd "$scripts/.." && json serve --jobs 4 --exec "examples/initiators/$1.sh") ;;
    open-iscsi) json serve --lab ;;
    *) echo "$1 is none of tgt, istgt, linux, libiscsi, qemu and open-iscsi" >&2 && return 2 ;;
    esac
}
