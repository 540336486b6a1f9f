# shellcheck shell=bash
# For scripts that run the whole suite against tgt or istgt. They set FABRICHECK and `work`, a scratch folder.

export FABRICHECK_CHAP_SECRET=sixteen-byte-key FABRICHECK_TARGET_CHAP_SECRET=another-16-bytes

# with_target KIND PORT COMMAND...: runs the command while the target is up, with its URL in `url`.
with_target() {
    local kind=$1 port=$2 folder process status=0
    folder=$(mktemp -d -p "${work:?}")
    setpriv --pdeathsig KILL "$(dirname "${BASH_SOURCE[0]}")/target.sh" "$kind" "$folder" "$port" >"$folder/log" 2>&1 &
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

# suite ARGUMENT...: the whole suite against `url`, as JSON. Failures are results, and no error.
suite() {
    local name=${url%/*}
    "$FABRICHECK" run "${url/:\/\//://tester@}?target_user=target" --chap-target "${name##*/}-chap" \
        --allow-writes --allow-disruptive --json "$@" 2>/dev/null || [[ $? != 2 ]]
}
