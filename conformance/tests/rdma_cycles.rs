//! `run iser://` and `run srp://` as a user with a device runs them: the whole program is in a guest.
//! Connecting and disconnecting again and again must leave it no larger.

#![cfg(feature = "rdma")]

mod guests;
#[path = "guests/linux_target.rs"]
mod linux_target;

use std::time::Duration;

use fabricheck_lab::{Host, Side};
use linux_target::lab;

/// Runs `$3` cases of `$4` cycles each against `$1`, which speaks `$2`. Each case begins with a pause, in which
/// nothing is connected. Holds the process there, and prints what it has: KiB, descriptors, RDMA objects.
const WATCH: &str = r#"
case=/$2.yaml
{
    echo "title: Cycles"
    echo "transports: [$2]"
    echo "each:"
    seq "$3" | sed 's/.*/  round-&: {blocks: 1}/'
    echo "steps:"
    echo "  - pause: {milliseconds: 2500}"
    echo "  - repeat: {times: $4, steps: [{login: {}}, {read: {blocks: \$blocks}}, {logout: {}}, {close: {}}, {expect: {closed: true, rule: progress-close}}]}"
} >"$case"
mkfifo /progress
agent run "$1" "$case" --json >"/$2.json" 2>/progress &
pid=$!
left=$3
while read -r line; do
    echo "$line" >>"/$2.log"
    case $line in pass*round-*) left=$((left - 1)) ;; *) continue ;; esac
    [ $left != 0 ] || continue
    kill -STOP $pid
    objects=$(for kind in qp cm_id mr pd cq; do rdma resource show $kind pid $pid; done | wc -l)
    echo "$(awk '/^RssAnon/ {print $2}' /proc/$pid/status) $(ls /proc/$pid/fd | wc -l) $objects"
    kill -CONT $pid
done </progress
wait $pid || { cat "/$2.log" >&2; exit 1; }
"#;

fn stays_flat(transport: &str, url: &str) {
    const ROUNDS: usize = 10;
    let cycles = std::env::var("FABRICHECK_CYCLES").map_or(1000, |it| it.parse().unwrap());
    let (_turn, lab) = (guests::turn(), lab());
    let args = [url, transport, &ROUNDS.to_string(), &(cycles / ROUNDS).to_string()];
    let printed = lab
        .guest(Side::Initiator)
        .script("the cycles", WATCH, &args, Duration::from_secs(3600))
        .unwrap_or_else(|error| panic!("{error}\n{}", lab.guest(Side::Target).console()));
    println!("{transport}, KiB, descriptors and RDMA objects over {cycles} cycles:\n{printed}");

    let numbers = |line: &str| line.split(' ').map(|it| it.parse().unwrap()).collect::<Vec<u64>>();
    let samples: Vec<_> = printed.lines().map(numbers).collect();
    assert_eq!(samples.len(), ROUNDS - 1, "a round did not pass");
    let (early, late) = (&samples[2], &samples[samples.len() - 1]);
    assert!(
        late[0] <= early[0] + 1024 && late[1] <= early[1] && late[2] <= early[2],
        "{early:?} grew to {late:?}"
    );
}

#[test]
#[ignore = "it takes minutes"]
fn a_thousand_iser_connections_leave_nothing_behind() {
    stays_flat("iser", "iser://192.0.2.1/iqn.2025-01.org.fabricheck:lab/0");
}

#[test]
#[ignore = "it takes minutes"]
fn a_thousand_srp_channels_leave_nothing_behind() {
    stays_flat("srp", "srp://192.0.2.1/505400fffe000001/0");
}
