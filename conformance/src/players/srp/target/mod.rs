//! The scripted SRP target, for an initiator that a launcher starts or that comes by itself.

mod script;
mod server;
mod transfer;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use self::script::Script;
pub(super) use self::server::Server;
use crate::case::{Case, Instance, Step, Transport};
use crate::engine::{Deadlines, Driver, Outcome};
use crate::net::verbs::{Fabric, Listener};
use crate::players::serve::{Controls, Directions, Launcher, Played, Work};
use crate::players::target::Setup;
use crate::report::{BadInput, Output};
use crate::stands::address::srp_url::Url;

/// Both halves of the target port. It is locally administered, so no adapter has it.
const GUID: u64 = 0x02fa_b1c4_ec00_0002;

pub(crate) struct Host {
    fabric: Arc<dyn Fabric>,
    address: SocketAddr,
    lun: u8,
    launcher: Option<Box<dyn Launcher>>,
    /// With a launcher, each case listens anew, so that nothing of the last one reaches it.
    listener: Mutex<Option<Box<dyn Listener>>>,
    /// Serve all who come until a signal, whatever the case says.
    pub endless: bool,
    controls: Controls,
}

impl Host {
    pub fn new(
        fabric: Arc<dyn Fabric>,
        address: SocketAddr,
        lun: u8,
        launcher: Option<Box<dyn Launcher>>,
    ) -> Result<Self> {
        let (listener, controls) = Default::default();
        let mut host = Self { fabric, address, lun, launcher, listener, endless: false, controls };
        if host.launcher.is_none() {
            let listener = host.listen()?;
            (host.address, host.listener) = (listener.address(), Mutex::new(Some(listener)));
        }
        Ok(host)
    }

    /// Says where the initiator is awaited, unless a launcher brings it.
    pub fn announce(&self, output: &Output) {
        if self.launcher.is_none() {
            output.say(format_args!("Serving {}", self.url()));
        }
    }

    fn url(&self) -> Url {
        Url::of_guid(self.address, GUID, self.lun)
    }

    fn listen(&self) -> Result<Box<dyn Listener>> {
        self.fabric
            .listen(self.address)
            .with_context(|| BadInput(format!("cannot listen on {}", self.address)))
    }

    fn play(&self, case: &Case, work: Work, deadlines: &Deadlines) -> Result<Played> {
        self.launcher.iter().try_for_each(|launcher| launcher.prepare())?;
        let (mut fixed, mut own) =
            (self.listener.lock().expect("a worker's panic ends the run"), None);
        let listener = match fixed.as_mut() {
            Some(fixed) => fixed,
            None => own.insert(self.listen()?),
        };
        let setup = Setup { name: format!("{GUID:016x}"), lun: self.lun, ..Setup::default() };
        let directions = Directions {
            transport: Transport::Srp,
            address: listener.address(),
            setup: &setup,
            made_up: false,
        };
        let job =
            self.launcher.as_ref().map(|launcher| launcher.start(&directions, work)).transpose()?;
        let script = Script::new(case, Server::new(&mut **listener, self.url()), job, deadlines);
        Ok(if self.endless { script.serve_plainly().into() } else { script.play() })
    }
}

impl Driver for Host {
    fn command(&self) -> Vec<String> {
        let own = ["serve", "--transport", "srp"].map(str::to_owned);
        let launch: Vec<_> = self.launcher.iter().flat_map(|launcher| launcher.flags()).collect();
        let listen = (!launch.contains(&"--lab".to_owned()))
            .then(|| ["--listen".to_owned(), self.address.to_string()]);
        own.into_iter().chain(launch).chain(listen.into_iter().flatten()).collect()
    }

    fn about(&self) -> BTreeMap<String, String> {
        let peer = self.launcher.iter().flat_map(|launcher| launcher.about());
        peer.chain([("transport".into(), Transport::Srp.to_string())]).collect()
    }

    fn owns_peer(&self) -> bool {
        true
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        let is_endless = |step: &Step| self.endless && matches!(step, Step::Expect(_));
        let mut steps = Step::walk(&case.steps).filter(|step| !is_endless(step));
        steps.find_map(|step| script::obstacle(step, self.launcher.is_some()))
    }

    fn run(&self, run: &Instance, _worker: usize, deadlines: &Deadlines) -> Outcome {
        self.controls.run(&run.case, |case, work| self.play(case, work, deadlines))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::net::verbs::simulated::Simulated;
    use crate::players::serve::Exec;

    #[test]
    fn a_command_that_outlasts_its_case_is_asked_to_end_first() {
        let folder = tempfile::tempdir().unwrap();
        let note = folder.path().join("note");
        let script = r#"trap 'echo asked >"$0"; exit' TERM; sleep 600 & wait"#;
        let exec = shlex::try_join(["sh", "-c", script, note.to_str().unwrap()]).unwrap();
        let launcher = Box::new(exec.parse::<Exec>().unwrap());
        let address = ([192, 0, 2, 1], 5555).into();
        let host = Host::new(Simulated::new(|_| {}), address, 1, Some(launcher)).unwrap();

        let deadlines = Deadlines::new(Duration::from_secs(2), Duration::from_secs(2));
        assert!(host.play(&Case::default(), Work::Read, &deadlines).unwrap().fell_short);
        assert_eq!(std::fs::read_to_string(note).unwrap(), "asked\n");
    }
}
