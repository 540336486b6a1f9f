//! Our iSER initiator against our iSER target, whose traffic is spoiled on the way to show that
//! each check of a case or a pipe can fail.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fabricheck_codec::iscsi::Digests;
use fabricheck_codec::iser::{Header, HelloReply};
use fabricheck_model::ConnectionId;

use crate::case::{self, Against, Closing, Transport};
use crate::engine::{Deadlines, Outcome};
use crate::net;
use crate::net::iser::{IserConnector, IserPortal};
use crate::net::verbs::simulated::{Simulated, Traffic};
use crate::net::{Arrival, Listener, Pipe};
use crate::players::initiator::Tester;
use crate::players::target::{Action, Setup, Target};
use crate::stands::address::Endpoint;

const NAME: &str = "iqn.2026-01.invalid.fabricheck:simulated";

fn serve(portal: &dyn Listener, over: &AtomicBool) {
    let mut target = Target::new(Setup { name: NAME.into(), rdma: true, ..Setup::default() });
    let mut pipes: Vec<Box<dyn Pipe>> = Vec::new();
    while !over.load(Ordering::Relaxed) {
        if let Some((pipe, address)) = portal.accept(Duration::ZERO) {
            target.accept(ConnectionId(pipes.len() as u32), address);
            pipes.push(pipe);
        }
        let mut busy = false;
        for (id, pipe) in (0..).map(ConnectionId).zip(&mut pipes) {
            match pipe.receive(Digests::NONE).inspect(|_| busy = true) {
                Some(Arrival::Pdu(pdu)) => target.receive(id, &pdu),
                Some(Arrival::Closed { .. }) => target.disconnected(id),
                Some(Arrival::Garbled(_)) => pipe.close(Closing::Rst),
                _ => {}
            }
        }
        while let Some((id, action)) = target.next_action() {
            match action {
                Action::Send(pdu) | Action::Repeat(pdu) => drop(pipes[id.0 as usize].send(&pdu)),
                Action::Close => pipes[id.0 as usize].close(Closing::Fin),
            }
        }
        if !busy {
            let wakers = pipes.iter().flat_map(|pipe| pipe.wakers());
            net::wait(wakers.chain([portal.waker()]), Duration::from_millis(20));
        }
    }
}

fn run(
    selectors: &[&str],
    tamper: impl Fn(Traffic) + Send + Sync + 'static,
) -> Vec<(String, Outcome)> {
    let (fabric, address) = (Simulated::new(tamper), ([192, 0, 2, 1], 3260).into());
    let (portal, over) =
        (IserPortal::listen(&*fabric, address).unwrap(), Arc::new(AtomicBool::new(false)));
    let is_over = Arc::clone(&over);
    thread::spawn(move || serve(&*portal, &is_over));

    let deadlines = Deadlines::new(Duration::from_millis(300), Duration::from_secs(30));
    let endpoint = Endpoint::new(Arc::new(IserConnector::new(fabric, address)), NAME, 0);
    let tester = Tester::new(endpoint, &deadlines).unwrap();
    let selectors: Vec<_> = selectors.iter().map(|&it| it.to_owned()).collect();
    let runs = case::select(&selectors, Against::Target, Transport::Iser).unwrap();
    let outcomes =
        runs.into_iter().map(|run| (run.id, tester.play(&run.case, 0, &deadlines))).collect();
    over.store(true, Ordering::Relaxed);
    outcomes
}

fn broken(
    selector: &str,
    tamper: impl Fn(Traffic) + Send + Sync + 'static,
) -> BTreeSet<&'static str> {
    let outcomes = run(&[selector], tamper);
    outcomes
        .iter()
        .flat_map(|(_, outcome)| &outcome.findings)
        .map(|finding| finding.rule.id)
        .collect()
}

#[test]
fn a_good_target_passes_the_cases_on_data_hello_and_headers() {
    for (id, outcome) in
        run(&["iser/transfer", "iser/hello", "iser/header", "iser/cm", "iser/disconnect"], |_| {})
    {
        // Where nothing is declared, our target takes base offsets as Linux does.
        let departs = id == "iser/transfer/base-offset";
        assert!(
            outcome.findings.len() == usize::from(departs) && outcome.stop.is_none(),
            "{id}: {:?} {:?}",
            outcome.stop,
            outcome.findings
        );
    }
}

#[test]
fn a_stray_or_wrong_rdma_write_is_found() {
    type Flaw = fn(&mut Vec<u8>);
    let flaws: [(Flaw, _); 2] =
        [(|data| data.push(0), "7145-7.3.5-a"), (|data| data[100] ^= 1, "data-integrity")];
    for (flaw, rule) in flaws {
        let flawed = move |traffic: Traffic| match traffic {
            Traffic::Write(_, data) if data.len() >= 512 => flaw(data),
            _ => {}
        };
        assert_eq!(broken("iser/transfer/read@one-block", flawed), [rule].into());
    }
}

#[test]
fn a_hello_reply_with_the_wrong_answer_is_found() {
    for (case, rule) in [
        ("iser/hello/unannounced", "7145-5.1.3-b"),
        ("iser/hello/no-common-version", "7145-10.1.3.2-a"),
    ] {
        let contrary = |traffic: Traffic| match traffic {
            Traffic::Send(bytes) if bytes.len() == Header::LENGTH => bytes[0] ^= HelloReply::REJECT,
            _ => {}
        };
        assert!(broken(case, contrary).contains(rule), "{case}");
    }
}

#[test]
fn the_iser_monitor_reads_along() {
    let reserved_bit = |traffic: Traffic| {
        if let Traffic::Send(bytes) = traffic
            && bytes[Header::LENGTH] == 0x20
        {
            bytes[1] = 1;
        }
    };
    assert_eq!(broken("iser/keys/no-digests", reserved_bit), ["7145-9.2-a"].into());
}
