//! Turns a scenario into one case for each fault at each of its protocol steps.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::case::fault::{Cut, End, Fault, Message, Part, PowerOff, RemoveDevice, Single};
use crate::case::{Instance, Step, Transport, spelling};
use crate::players::kernel::play::KernelPlayer;
use crate::stands::rig::Rig;

/// What a point's id adds to that of its scenario begins with this.
const MARK: &str = "fault=";
/// Long enough for the initiator to give the connection up, and for its first disconnect message to be lost.
const CUT_MILLISECONDS: u32 = 6000;

/// The `nth` message of its kind in the scenario's step number `step`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Point {
    step: usize,
    message: Message,
    nth: u32,
}

/// The scenario that is swept if none is named.
pub(crate) fn usual_scenario(transport: Transport) -> &'static str {
    match transport {
        Transport::Srp => "pair/clean-life",
        // The mode with the most kinds of message.
        Transport::Tcp | Transport::Iser => "pair/data-modes@data=unsolicited",
    }
}

/// Splits a selector into that of a scenario, and the start of the labels of the points that it asks for.
pub(crate) fn split_selector(selector: &str) -> (&str, &str) {
    let starts =
        ["@", ","].into_iter().filter_map(|joint| selector.rfind(&format!("{joint}{MARK}")));
    starts.max().map_or((selector, ""), |at| (&selector[..at], &selector[at + 1..]))
}

/// Plays the scenario once with no fault added, to learn its messages, and returns a case for each point and fault.
pub(crate) fn cases(
    rig: &dyn Rig,
    scenario: &Instance,
    every_message: bool,
    patience: Duration,
) -> Result<Vec<Instance>> {
    let points = rehearse(rig, scenario, patience)?
        .into_iter()
        .filter(|point| every_message || is_distinct(point));
    let joint = if scenario.id.contains('@') { ',' } else { '@' };
    let instance = |Point { step, message, nth }, (name, fault): (&str, Step)| {
        let id =
            format!("{}{joint}{MARK}{name},at={step}.{}.{nth}", scenario.id, spelling(&message));
        let mut run = Instance { id, ..scenario.clone() };
        run.case.title = format!("{}, with `{fault}` at step {step}", run.case.title);
        run.case.steps.insert(step - 1, fault);
        run
    };
    let transport = rig.destination().transport;
    Ok(points
        .flat_map(|point| faults(point, transport).map(move |fault| instance(point, fault)))
        .collect())
}

/// The one case whose label is `wanted`, or else all whose labels start so.
pub(crate) fn pick<'a>(cases: &'a [Instance], wanted: &str) -> Vec<&'a Instance> {
    let label = |run: &'a Instance| split_selector(&run.id).1;
    match cases.iter().find(|run| label(run) == wanted) {
        Some(exact) => vec![exact],
        None => cases.iter().filter(|run| label(run).starts_with(wanted)).collect(),
    }
}

fn rehearse(rig: &dyn Rig, scenario: &Instance, patience: Duration) -> Result<Vec<Point>> {
    if let Some(reason) = crate::players::kernel::plan::obstacle(&scenario.case, rig) {
        bail!("cannot sweep {}: {reason}", scenario.id);
    }
    let bench = rig.prepare(0)?;
    let (mut play, mut tallies) =
        (KernelPlayer::new(&*bench, rig.destination(), patience), BTreeMap::new());
    let played = play.case(&scenario.case, |turn, played| {
        if played.is_ok() {
            // A login's scan and a logout's disconnect go on for a moment after the step.
            std::thread::sleep(Duration::from_millis(500));
            tallies.insert(turn.number, bench.status().sent.unwrap_or_default());
        }
    });
    if let Err(halt) = played {
        let finding = play.failure.map(|finding| finding.message);
        let why = halt.into_stop().map(|stop| stop.to_string()).or(finding).unwrap_or_default();
        bail!("cannot sweep {}, as it does not even run with no fault added: {why}", scenario.id);
    }

    let (mut points, mut before) = (Vec::new(), BTreeMap::new());
    for (step, tally) in tallies {
        for (&message, &count) in &tally {
            let new = count - before.get(&message).unwrap_or(&0);
            points.extend((1..=new).map(|nth| Point { step, message, nth }));
        }
        before = tally;
    }
    // Timers and races decide whether these come, so they are no place to aim at.
    points.retain(|point| match point.message {
        Message::NopOut | Message::NopIn | Message::Rst | Message::CmMra => false,
        Message::CmDreq | Message::CmDrep | Message::Fin => point.nth == 1,
        _ => true,
    });
    Ok(points)
}

/// The commands of one step, such as the dozens of a disk scan, all look alike to the transport.
fn is_distinct(point: &Point) -> bool {
    point.nth == 1 || !(Message::ScsiCommand..=Message::ScsiResponse).contains(&point.message)
}

fn faults(point: Point, transport: Transport) -> impl Iterator<Item = (&'static str, Step)> {
    let (message, nth) = (point.message, NonZeroU32::new(point.nth).filter(|nth| nth.get() > 1));
    let before = Some(message);
    let cut = |only| {
        Step::Cut(Cut { before, nth, only, milliseconds: Some(CUT_MILLISECONDS), after: None })
    };
    let remove =
        |on| Step::Fault(Fault::RemoveDevice(RemoveDevice { before, nth, on, after: None }));
    let single = Single { message, nth, milliseconds: None };

    let is_rdma = transport != Transport::Tcp;
    let is_cm = (Message::CmReq..=Message::CmRtu).contains(&message)
        || matches!(message, Message::CmDreq | Message::CmDrep);
    let all = [
        (true, "cut", cut(None)),
        (true, "cut-from-initiator", cut(Some(Part::FromInitiator))),
        (true, "cut-from-target", cut(Some(Part::FromTarget))),
        (true, "cut-connection", cut(Some(Part::Connection))),
        (is_cm, "lose", Step::Fault(Fault::Lose(single.clone()))),
        (is_cm, "delay", Step::Fault(Fault::Delay(single))),
        (is_rdma, "remove-initiator-device", remove(End::Initiator)),
        (is_rdma, "remove-target-device", remove(End::Target)),
        (true, "power-off", Step::Fault(Fault::PowerOff(PowerOff { before, nth, after: None }))),
    ];
    all.into_iter().filter_map(|(applies, name, step)| applies.then_some((name, step)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_splits_where_the_point_begins() {
        assert_eq!(split_selector("pair/a@data=both"), ("pair/a@data=both", ""));
        assert_eq!(
            split_selector("pair/a@data=both,fault=cut,at=1"),
            ("pair/a@data=both", "fault=cut,at=1")
        );
        assert_eq!(split_selector("my.yaml@fault=lose"), ("my.yaml", "fault=lose"));
    }

    #[test]
    fn each_fault_applies_only_where_it_means_something() {
        let count =
            |message, transport| faults(Point { step: 1, message, nth: 1 }, transport).count();
        assert_eq!(count(Message::DataOut, Transport::Tcp), 5);
        assert_eq!(count(Message::DataOut, Transport::Iser), 7);
        assert_eq!(count(Message::CmRep, Transport::Srp), 9);
    }
}
