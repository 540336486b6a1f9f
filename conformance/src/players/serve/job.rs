//! An initiator that is started for each case, and what it is told.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::BorrowedFd;

use anyhow::Result;

use crate::account::Account;
use crate::case::{Case, Need, SessionKind, Step, Transport};
use crate::players::target::Setup;
use crate::report::Finding;

/// A way to start an initiator.
pub(crate) trait Launcher: Send + Sync {
    fn about(&self) -> BTreeMap<String, String>;

    fn max_jobs(&self) -> usize;

    /// Clears away what the last case left, before the next one's portals are opened.
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn start(&self, directions: &Directions, work: Work) -> Result<Box<dyn Job>>;
}

/// An initiator at work.
pub(crate) trait Job {
    /// Whether it reports success, once it has ended.
    fn succeeded(&mut self) -> Option<bool>;

    /// It is readable when the job may have ended.
    fn waker(&self) -> Option<BorrowedFd<'_>>;

    /// The last that it said, on one line and with no secret.
    fn last_words(&self) -> String;

    /// Asks it to end early. True if it may need the target to clean up.
    fn stop(&self) -> bool;

    /// What went wrong on its host meanwhile.
    fn host_findings(&self) -> Vec<Finding> {
        Vec::new()
    }
}

/// What a case would like the initiator to do. A command is free to ignore it.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Work {
    Discover,
    Read,
    Write,
    /// Many small commands at once.
    Load,
}

impl Work {
    pub fn of(case: &Case) -> Self {
        match case.with.session {
            Some(SessionKind::Discovery | SessionKind::NamedDiscovery) => Self::Discover,
            _ if Step::walk(&case.steps).any(|step| matches!(step, Step::Load(_))) => Self::Load,
            _ if case.has_need(Need::Writes) => Self::Write,
            _ => Self::Read,
        }
    }
}

/// How to reach the target.
pub(crate) struct Directions<'a> {
    pub transport: Transport,
    pub address: SocketAddr,
    pub setup: &'a Setup,
    /// Its secrets were made up for this one case, and guard nothing.
    pub made_up: bool,
}

impl Directions<'_> {
    /// The URL with no credentials.
    pub fn public_url(&self) -> String {
        self.url_with("", "")
    }

    /// The URL for a command line, which the process list shows to everybody.
    pub fn argument(&self) -> String {
        if self.made_up { self.url() } else { self.public_url() }
    }

    /// The URL with its credentials, if libiscsi can read them there. It has no escapes for them.
    pub fn url(&self) -> String {
        const MAX_LENGTH: usize = 255;
        let Setup { initiator_account, target_account, .. } = self.setup;
        let (mut user, mut query, mut is_readable) = (String::new(), String::new(), true);
        if let Some(Account { name, secret }) = initiator_account {
            user = format!("{name}%{secret}@");
            is_readable &= !name.contains(['%', '@', '?']) && !secret.contains(['@', '?']);
        }
        if let Some(Account { name, secret }) = target_account {
            query = format!("?target_user={name}&target_password={secret}");
            is_readable &= !name.contains('&') && !secret.contains('&');
        }
        let url = self.url_with(&user, &query);
        if is_readable && url.len() <= MAX_LENGTH { url } else { self.public_url() }
    }

    fn url_with(&self, user: &str, query: &str) -> String {
        let scheme = if self.transport == Transport::Tcp {
            "iscsi".into()
        } else {
            self.transport.to_string()
        };
        format!("{scheme}://{user}{}/{}/{}{query}", self.portal(), self.setup.name, self.setup.lun)
    }

    pub fn portal(&self) -> SocketAddr {
        let port = self.address.port();
        match self.address {
            address if !address.ip().is_unspecified() => address,
            SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, port).into(),
            SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, port).into(),
        }
    }

    /// What must be blanked in the initiator's output.
    pub fn secrets(&self) -> Vec<String> {
        let accounts = self.setup.initiator_account.iter().chain(&self.setup.target_account);
        accounts.map(|account| account.secret.clone()).collect()
    }
}
