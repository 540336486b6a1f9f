//! `fabricheck serve`.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use fabricheck_lab::Side;

use crate::account::Account;
use crate::case::{Against, Transport};
use crate::engine;
use crate::engine::Suite;
use crate::net::{Fabric, verbs};
use crate::players::serve::{Exec, Host, KernelInitiator, Launcher, TARGET_NAME};
use crate::players::srp;
use crate::players::target::Setup;
use crate::report::{BadInput, Exit};
use crate::stands::address::url::ends_with_secret;
use crate::stands::lab::LabOptions;

const LUN: u8 = 1;

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    #[command(flatten)]
    pub options: engine::Options,
    /// iser and srp need --listen or --lab, and a binary with the feature `rdma`
    #[arg(long, value_enum, default_value = "tcp")]
    transport: Transport,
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
  fabricheck serve --transport srp --lab
  fabricheck serve --listen 192.0.2.1:3260";

pub(super) fn main(args: Args) -> Result<Exit> {
    let Args { mut options, transport, listen, exec, lab, lab_options, name, user, target_user } =
        args;
    let initiator_account = account(user, "FABRICHECK_CHAP_SECRET")?;
    let target_account = account(target_user, "FABRICHECK_TARGET_CHAP_SECRET")?;
    if let (Some(initiator), Some(target)) = (&initiator_account, &target_account)
        && initiator.secret == target.secret
    {
        bail!(BadInput("the two CHAP secrets must differ (7143-9.2.1-c)".into()));
    }

    let rdma = transport != Transport::Tcp;
    if rdma && !lab && listen.is_none() && !options.list {
        bail!(BadInput(format!(
            "{transport} needs --lab, or --listen with the address of an RDMA device"
        )));
    }
    if transport == Transport::Srp && (initiator_account.is_some() || name != TARGET_NAME) {
        bail!(BadInput("SRP has neither CHAP nor iSCSI names".into()));
    }

    let endless = exec.is_none() && !lab && options.selectors.is_empty() && !options.list;
    let plain = if transport == Transport::Srp { "srp/initiator/plain" } else { "initiator/plain" };
    options.selectors.extend(endless.then(|| plain.to_owned()));
    let suite = Suite::select(&options, Against::Initiator, transport)?;
    let start = || {
        rdma.then(verbs::require_feature).transpose()?;
        lab.then(|| KernelInitiator::start(lab_options, transport)).transpose()
    };
    let device = |kernel: &Option<KernelInitiator>| {
        kernel.as_ref().map_or_else(verbs::local, |it| Ok(it.rdma()))
    };
    let launcher = |kernel: Option<KernelInitiator>| -> Option<Box<dyn Launcher>> {
        kernel.map(|kernel| Box::new(kernel) as _).or(exec.map(|exec| Box::new(exec) as _))
    };
    let guest = Side::Target.address().into();

    if transport == Transport::Srp {
        return suite.run(|_| {
            let (kernel, address) = (start()?, listen.unwrap_or(SocketAddr::new(guest, 0)));
            let mut host = srp::Host::new(device(&kernel)?, address, LUN, launcher(kernel))?;
            host.endless = endless;
            host.announce(&options.output);
            Ok(host)
        });
    }
    suite.run(|_| {
        let kernel = start()?;
        let fabric = match rdma {
            true => Fabric::iser(device(&kernel)?, lab.then_some(guest)),
            false => kernel.as_ref().map_or_else(Fabric::tcp, KernelInitiator::tcp_fabric),
        };
        let setup =
            Setup { name, lun: LUN, initiator_account, target_account, rdma, ..Setup::default() };
        let mut host = Host::new(fabric, setup, listen, launcher(kernel))?;
        host.endless = endless;
        host.announce(&options.output);
        Ok(host)
    })
}

fn account(name: Option<String>, variable: &str) -> Result<Option<Account>> {
    let Some(name) = name else { return Ok(None) };
    // The name is not shown, as a slip may have put the secret in it.
    match std::env::var(variable) {
        Ok(secret) if ends_with_secret(&name, &secret) => {
            bail!(BadInput(format!("a user's name has the secret of {variable} in it")))
        }
        Ok(secret) if !secret.is_empty() => Ok(Some(Account { name, secret })),
        _ => bail!(BadInput(format!("put the user's CHAP secret in {variable}"))),
    }
}

fn iscsi_name(name: &str) -> Result<String, &'static str> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "-.:".contains(c);
    let fits = (1..=223).contains(&name.len()) && name.chars().all(is_legal);
    fits.then(|| name.to_owned()).ok_or("expected up to 223 letters, digits and - . :")
}
