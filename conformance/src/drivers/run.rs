//! The driver of `run`: a scripted initiator for the target's protocol.

use std::sync::Arc;

use anyhow::Result;

use super::fleet::Fleet;
use crate::analysis::check::Prediction;
use crate::case::Transport;
use crate::engine::{Driver, Options, Scribe};
use crate::net::guard::Guard;
use crate::players::{initiator, srp};
use crate::scsi::Shares;
use crate::search::reproduce::{LabScribe, TcpScribe};
use crate::stands::address::TargetArgs;
use crate::stands::lab::{LinuxLab, Watched};

/// Finds or boots the target, and logs in to it once.
pub(crate) fn start(
    target: &TargetArgs,
    options: &Options,
    shares: Shares,
    prediction: Option<Prediction>,
) -> Result<Box<dyn Driver>> {
    let (driver, lab) = start_one(target, options, shares.clone(), prediction.clone())?;
    // Over RDMA a lab takes one case at a time and waits in real time, so repeats get several labs.
    let is_repeated_over_rdma =
        options.repeat.is_some_and(|rounds| rounds > 1) && target.transport()? != Transport::Tcp;
    let Some(lab) = lab.filter(|_| is_repeated_over_rdma) else { return Ok(driver) };
    let (target, options) = (target.clone(), options.clone());
    let another = move || Ok(start_one(&target, &options, shares.clone(), prediction.clone())?.0);
    Ok(Box::new(Fleet::new(driver, lab.labs_at_once, Box::new(another))))
}

/// One driver, and its lab if it has one.
fn start_one(
    target: &TargetArgs,
    options: &Options,
    shares: Shares,
    prediction: Option<Prediction>,
) -> Result<(Box<dyn Driver>, Option<LinuxLab>)> {
    let guard = Arc::new(Guard::new(options.permissions, &options.output));
    if target.transport()? == Transport::Srp {
        let mut tester = srp::Tester::open(target, &guard, &options.deadlines)?;
        tester.share_out(shares, &guard);
        let lab = tester.lab.clone();
        return Ok((Box::new(watched(tester, lab.clone(), target, prediction)?), lab));
    }
    let endpoint = target.open(&guard)?;
    let lab = endpoint.lab.clone();
    let transport = endpoint.connector.transport();
    let scripted = (transport == Transport::Tcp).then(|| TcpScribe(endpoint.clone()));
    let scribe: Option<Box<dyn Scribe>> = match target.lab_target()?.is_some_and(LabScribe::suits) {
        true => Some(Box::new(LabScribe { transport, scripted })),
        false => scripted.map(|it| Box::new(it) as _),
    };
    let mut tester = initiator::Tester::new(endpoint, &options.deadlines)?;
    tester.command = [vec!["run".into()], target.words()].concat();
    tester.share_out(shares, &guard);
    let mut driver = watched(tester, lab.clone(), target, prediction)?;
    driver.scribe = scribe;
    Ok((Box::new(driver), lab))
}

fn watched<D>(
    tester: D,
    lab: Option<LinuxLab>,
    target: &TargetArgs,
    prediction: Option<Prediction>,
) -> Result<Watched<D>> {
    let (mut driver, guests) = (Watched::new(tester, lab)?, &target.lab.guests);
    driver.prediction = prediction;
    if guests.probes { driver.with_probes(guests.edited.as_ref()) } else { Ok(driver) }
}
