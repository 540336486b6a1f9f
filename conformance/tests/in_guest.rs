//! iSER and SRP as a user with a device runs them: the whole program is in a guest.

#![cfg(feature = "rdma")]

mod guests;
#[path = "guests/linux_target.rs"]
mod linux_target;

use std::time::Duration;

use fabricheck_lab::{Changes, Health, Host, Problem, Side};
use linux_target::lab;

const ISER: &str = "iser://192.0.2.1/iqn.2025-01.org.fabricheck:lab/0";
const LIMIT: Duration = Duration::from_secs(120);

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

/// Connecting and disconnecting again and again must leave the program no larger.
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
    stays_flat("iser", ISER);
}

#[test]
#[ignore = "it takes minutes"]
fn a_thousand_srp_channels_leave_nothing_behind() {
    stays_flat("srp", "srp://192.0.2.1/505400fffe000001/0");
}

#[test]
#[ignore = "it boots guests of its own"]
fn a_plain_target_stops_at_a_signal_and_reports() {
    const SERVE: &str = r#"
        rm -f /log /ended
        (agent serve --transport "$1" --listen 192.0.2.2:5555 & echo $! >/pid; wait $! || :; : >/ended) >/log 2>&1 &
        until grep -qs Serving /log; do sleep 0.2; done
        sed -n 's/^Serving //p' /log"#;
    const STOP: &str = "kill -TERM $(cat /pid); until [ -e /ended ]; do sleep 0.2; done; cat /log";
    let (_turn, lab) = (guests::turn(), lab());
    let [server, client] = [Side::Initiator, Side::Target].map(|side| lab.guest(side));
    for (transport, case) in [("srp", "srp/descriptor/direct@one-block"), ("iser", "ping/many")] {
        let url = server.script("serving", SERVE, &[transport], LIMIT).unwrap();
        let visit = r#"agent run "$1" "$2" --allow-writes >&2"#;
        client.script("a visit", visit, &[url.trim(), case], LIMIT).unwrap();
        let log = server.script("stopping", STOP, &[], LIMIT).unwrap();
        assert!(log.contains("0 failed") && log.contains("0 inconclusive"), "{log}");
    }
}

/// A restored guest uses its CM ids again. The target takes its request for a copy of the old one, and the reject
/// with which it gives up then names a connection that is in service. The third login makes the target close that.
#[test]
#[ignore = "it boots guests of its own"]
fn a_reject_of_an_established_connection_crashes_ib_isert() {
    const SCRIPT: &str = r#"
        echo '{title: Stays, steps: [login: {set: {isid: 0x800000000001}}, pause: {milliseconds: 60000}]}' >/stays.yaml
        agent run "$1" /stays.yaml --allow-disruptive --patience 5 >/dev/null 2>&1 &
        sleep 10"#;
    let (_turn, lab) = (guests::turn(), lab());
    let target = lab.guest(Side::Target);
    let mut changes = Changes::new(Health::read(target).unwrap());
    let log_in = || lab.guest(Side::Initiator).script("a login", SCRIPT, &[ISER], LIMIT).unwrap();
    log_in();
    lab.restore_guest(Side::Initiator).unwrap();
    log_in();
    log_in();
    let crash = fabricheck_lab::wait_for(Duration::from_secs(20), || {
        changes.look(target).unwrap();
        changes.problems(LIMIT).into_iter().find_map(|problem| match problem {
            Problem::Warning(text) | Problem::Down(text) => Some(text),
            _ => None,
        })
    });
    let crash = crash.expect("the target survived");
    println!("{crash}");
    assert!(crash.contains("rdma_disconnect") && crash.contains("[ib_isert]"));
}
