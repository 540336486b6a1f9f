//! `fabricheck serve`.

use std::net::SocketAddr;

use anyhow::{Result, bail};

use crate::case::Against;
use crate::lab::LabOptions;
use crate::report::{BadInput, Exit};
use crate::suite::{self, Suite};
use crate::target::server::{Exec, Fabric, Host, KernelInitiator, Launcher, TARGET_NAME};
use crate::target::{Account, Setup};
use crate::transport::Transport;

const LUN: u8 = 1;
const PLAIN_CASE: &str = "initiator/plain";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    #[command(flatten)]
    options: suite::Options,
    /// The address and port to listen on [default: 127.0.0.1:3260; with --exec, a free port]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Start the initiator for each case. The URL takes the place of an argument {url}, or comes last
    #[arg(long, value_name = "COMMAND")]
    exec: Option<Exec>,
    /// Test Linux's initiator and open-iscsi, in the lab
    #[arg(long, conflicts_with_all = ["exec", "listen"])]
    lab: bool,
    /// The target's iSCSI name
    #[arg(long, value_name = "IQN", default_value = TARGET_NAME, value_parser = iscsi_name)]
    name: String,
    /// Demand CHAP of every login: this name, and the secret in FABRICHECK_CHAP_SECRET
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Answer mutual CHAP with this name, and the secret in FABRICHECK_TARGET_CHAP_SECRET
    #[arg(long, value_name = "NAME", requires = "user")]
    target_user: Option<String>,
    #[command(flatten)]
    lab_options: LabOptions,
}

const AFTER_HELP: &str = "\
With no selector, --exec or --lab, it is a plain target that judges all who come, until Ctrl-C.

Examples:
  fabricheck serve --exec iscsi-inq
  fabricheck serve initiator/write --exec 'qemu-io -f raw -c \"write 0 1M\" {url}'
  fabricheck serve --lab initiator/chap
  fabricheck serve --listen 192.0.2.1:3260";

pub(super) fn main(args: Args) -> Result<Exit> {
    let Args { mut options, listen, exec, lab, lab_options, name, user, target_user } = args;
    let initiator_account = account(user, "FABRICHECK_CHAP_SECRET")?;
    let target_account = account(target_user, "FABRICHECK_TARGET_CHAP_SECRET")?;
    if let (Some(initiator), Some(target)) = (&initiator_account, &target_account)
        && initiator.secret == target.secret
    {
        bail!(BadInput("the two CHAP secrets must differ (7143-9.2.1-c)".into()));
    }

    let setup = Setup { name, lun: LUN, initiator_account, target_account, ..Setup::default() };
    let endless = exec.is_none() && !lab && options.selectors.is_empty() && !options.list;
    options.selectors.extend(endless.then(|| PLAIN_CASE.to_owned()));
    Suite::select(&options, Against::Initiator, Transport::Tcp)?.run(|_| {
        let (fabric, launcher): (_, Option<Box<dyn Launcher>>) = if lab {
            let kernel = KernelInitiator::start(lab_options, Transport::Tcp)?;
            (kernel.tcp_fabric(), Some(Box::new(kernel)))
        } else {
            (Fabric::tcp(), exec.map(|exec| Box::new(exec) as _))
        };
        let mut host = Host::new(fabric, setup, listen, launcher)?;
        host.endless = endless;
        host.announce(&options.output);
        Ok(host)
    })
}

fn account(name: Option<String>, variable: &str) -> Result<Option<Account>> {
    let Some(name) = name else { return Ok(None) };
    match std::env::var(variable) {
        Ok(secret) if !secret.is_empty() => Ok(Some(Account { name, secret })),
        _ => bail!(BadInput(format!("put the CHAP secret of {name:?} in {variable}"))),
    }
}

fn iscsi_name(name: &str) -> Result<String, &'static str> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "-.:".contains(c);
    let fits = (1..=223).contains(&name.len()) && name.chars().all(is_legal);
    fits.then(|| name.to_owned()).ok_or("expected up to 223 letters, digits and - . :")
}
