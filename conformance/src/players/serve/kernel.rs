//! Linux's initiator in the lab. The scripted target listens inside the target guest, so that its
//! FIN and RST are those of a real host.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use fabricheck_lab::{Guest, Side};
use fabricheck_model::Party;

use super::job::{Directions, Job, Launcher, Work};
use super::{Listener, ListenerFactory};
use crate::account::Account;
use crate::case::Transport;
use crate::engine::health::HealthWatch;
use crate::net::{Pipe, StreamPipe};
use crate::report::{Finding, complain};
use crate::stands::lab::{
    Destination, KernelSession, LabOptions, LabTarget, LinuxLab, Portal, Relayed,
};
use crate::stands::recipe::Recipe;

/// The case's own deadlines end the work sooner, by restoring the lab.
const LIMIT: Duration = Duration::from_secs(3600);
const FIRST_PORT: u16 = 13260;

pub(crate) struct KernelInitiator {
    lab: LinuxLab,
    peer: String,
    watch: HealthWatch,
}

impl KernelInitiator {
    pub(crate) fn start(options: &LabOptions, transport: Transport) -> Result<Self> {
        let lab = options.plan(LabTarget::usual(transport))?.start()?;
        let guest = lab.guest(Side::Initiator);
        let peer = Recipe::of_initiator(transport).0.version(guest)?;
        Ok(Self { watch: HealthWatch::start(Party::Initiator, guest.clone())?, lab, peer })
    }

    /// The target guest's RDMA device.
    pub(crate) fn rdma(&self) -> Arc<dyn crate::net::verbs::Fabric> {
        self.lab.rdma(Side::Target)
    }

    pub(crate) fn tcp_listeners(&self) -> ListenerFactory {
        let (guest, opened) = (self.lab.guest(Side::Target).clone(), AtomicU16::new(0));
        let listen = move |_| {
            GuestPortal::listen(&guest, FIRST_PORT + opened.fetch_add(1, Ordering::Relaxed) % 256)
        };
        ListenerFactory { transport: Transport::Tcp, listen: Box::new(listen) }
    }
}

impl Launcher for KernelInitiator {
    fn about(&self) -> BTreeMap<String, String> {
        self.lab.about().into_iter().chain([("peer".into(), self.peer.clone())]).collect()
    }

    fn max_jobs(&self) -> usize {
        1
    }

    fn prepare(&self) -> Result<()> {
        Ok(self.lab.restore()?)
    }

    fn start(&self, directions: &Directions, work: Work) -> Result<Box<dyn Job>> {
        let Directions { transport, address, setup, .. } = *directions;
        let guest = self.lab.guest(Side::Initiator).clone();
        let (portal, target) = (Portal::Ip(address), setup.name.clone());
        let destination =
            Destination { transport, portal, target, id_ext: None, lun: setup.lun.into() };
        let session = KernelSession { host: Arc::new(guest), destination };
        let accounts = [setup.initiator_account.clone(), setup.target_account.clone()];
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(do_work(&session, &accounts, work)));
        let (watch, secrets) = (self.watch.clone(), directions.secrets());
        Ok(Box::new(KernelJob { watch, receiver, result: None, secrets }))
    }
}

fn do_work(session: &KernelSession, accounts: &[Option<Account>; 2], work: Work) -> Result<()> {
    if work == Work::Discover {
        ensure!(session.discovers_target(LIMIT)?, "the target was not listed");
        return Ok(());
    }

    const OFFSET: u64 = 1 << 20;
    let mut data = vec![0; if work == Work::Load { 1 << 20 } else { 400 << 10 }];
    session.login_to_scripted(accounts, LIMIT)?;
    if work == Work::Load {
        session.shape(4, 16, LIMIT)?;
    }
    if work != Work::Read {
        fastrand::Rng::with_seed(1).fill(&mut data);
        session.write(OFFSET, &data[..4096], LIMIT)?;
        session.write(OFFSET, &data, LIMIT)?;
    } else {
        session.shape(64, 8, LIMIT)?;
    }
    ensure!(session.read(OFFSET, data.len(), LIMIT)? == data, "a read returned wrong data");
    Ok(session.logout(LIMIT)?)
}

struct KernelJob {
    watch: HealthWatch,
    receiver: mpsc::Receiver<Result<()>>,
    result: Option<Result<()>>,
    secrets: Vec<String>,
}

impl Job for KernelJob {
    fn succeeded(&mut self) -> Option<bool> {
        self.result = self.result.take().or_else(|| self.receiver.try_recv().ok());
        self.result.as_ref().map(Result::is_ok)
    }

    fn waker(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn last_words(&self) -> String {
        let Some(Err(error)) = &self.result else { return String::new() };
        let text = error.to_string().replace('\n', " / ");
        self.secrets.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }

    fn stop(&self) -> bool {
        false
    }

    fn host_findings(&self) -> Vec<Finding> {
        self.watch.clone().complaints().unwrap_or_else(|error| {
            complain(format_args!("the initiator's kernel was not looked at: {error}"));
            Vec::new()
        })
    }
}

/// A port of the target guest. It is closed when the lab is restored.
struct GuestPortal {
    address: SocketAddr,
    arrivals: Mutex<mpsc::Receiver<fabricheck_lab::Stream>>,
    /// Holds a byte for each arrival.
    bell: UnixStream,
}

impl GuestPortal {
    fn listen(guest: &Guest, port: u16) -> io::Result<Box<dyn Listener>> {
        let mut listener = guest.listen(port)?;
        let (sender, arrivals) = mpsc::channel();
        let (bell, mut rope) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        thread::spawn(move || {
            while let Ok(socket) = listener.accept(LIMIT)
                && sender.send(socket).is_ok()
                && rope.write_all(&[0]).is_ok()
            {}
        });
        let address = (Side::Target.address(), port).into();
        Ok(Box::new(Self { address, arrivals: Mutex::new(arrivals), bell }))
    }
}

impl Listener for GuestPortal {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn accept(&self, send_timeout: Duration) -> Option<(Box<dyn Pipe>, SocketAddr)> {
        (&self.bell).read_exact(&mut [0]).ok()?;
        let stream =
            Relayed::new(self.arrivals.lock().ok()?.try_recv().ok()?, &Default::default()).ok()?;
        Some((Box::new(StreamPipe::new(stream, send_timeout)), self.address))
    }

    fn waker(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}
