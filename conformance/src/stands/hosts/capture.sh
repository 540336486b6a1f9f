# shellcheck shell=dash
# Runs a command until the input ends, so that it does not outlive the caller: COMMAND...
exec 3<&0
"$@" </dev/null 3<&- &
command=$!
{
    cat <&3
    kill $command
} >/dev/null 2>&1 &
wait $command
