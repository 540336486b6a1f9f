//! The reference target, in this process and on loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::case::{Case, Need, Step};
use crate::engine::Deadlines;
use crate::net::{ListenerFactory, TcpConnector};
use crate::players::initiator::Tester;
use crate::players::serve::{IscsiService, Service};
use crate::players::target::Setup;
use crate::report::Verdict;
use crate::stands::address::Endpoint;

const NAME: &str = "iqn.2026-01.invalid.fabricheck:reference";

pub(super) fn needs_chap(case: &Case) -> bool {
    case.has_need(Need::Chap) || case.has_need(Need::MutualChap)
}

pub(super) fn passes(case: &Case, like: &Endpoint) -> bool {
    let deadlines = Deadlines::new(Duration::from_secs(1), Duration::from_secs(2));
    let play = |reference: &Endpoint| {
        let tester = Tester::new(reference.clone(), &deadlines)?;
        Ok(crate::engine::Driver::cannot(&tester, case).is_none()
            && tester.play(case, 0, &deadlines).verdict() == Verdict::Passed)
    };
    serve(case, like, play).unwrap_or(false)
}

/// Serves for as long as `visit` takes. If the case needs CHAP, the accounts are those of `like`.
pub(super) fn serve<T>(
    case: &Case,
    like: &Endpoint,
    visit: impl FnOnce(&Endpoint) -> Result<T>,
) -> Result<T> {
    let [initiator_account, target_account] = [&like.initiator_account, &like.target_account]
        .map(|it| it.clone().filter(|_| needs_chap(case)));
    let setup =
        Setup { name: NAME.into(), lun: 1, initiator_account, target_account, ..Setup::default() };
    serve_as(setup.clone(), |first| {
        if Step::walk(&case.steps).all(|step| step.portal() <= Some(0)) {
            return visit(first);
        }
        // It has one portal, so another of its kind stands in for the second.
        serve_as(setup, |second| {
            visit(&Endpoint { second_portal: Some(second.connector.clone()), ..first.clone() })
        })
    })
}

pub(super) fn serve_as<T>(setup: Setup, visit: impl FnOnce(&Endpoint) -> Result<T>) -> Result<T> {
    struct Ending<'a>(&'a AtomicBool);
    impl Drop for Ending<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let service = IscsiService::new(
        ListenerFactory::tcp(),
        setup.clone(),
        Some((Ipv4Addr::LOCALHOST, 0).into()),
        false,
    )?;
    let connector =
        Arc::new(TcpConnector(service.address().context("the reference target does not listen")?));
    let Setup { name, lun, initiator_account, target_account, .. } = setup;
    let endpoint = Endpoint {
        initiator_account,
        target_account,
        ..Endpoint::new(connector, name, lun.into())
    };
    let (is_over, minute) = (AtomicBool::new(false), Duration::from_secs(60));
    std::thread::scope(|scope| {
        let _ending = Ending(&is_over);
        scope.spawn(|| {
            service
                .serve_plainly(&Deadlines::new(minute, minute), &|| is_over.load(Ordering::Relaxed))
        });
        visit(&endpoint)
    })
}
