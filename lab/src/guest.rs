//! A guest as the rest of the program sees it: commands, sockets and a power switch.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{
    Clock, Error, Host, Output, Result, Side, Stream,
    agent::{Reply, Request, receive, receive_blob, send, send_blob},
    clock::{Timers, USE_HPET},
    lock,
    qemu::Machine,
};

/// One of the lab's two guests. A clone is a handle to the same guest, and stays good when the lab is restored.
#[derive(Clone)]
pub struct Guest {
    side: Side,
    clock: Clock,
    machine: Arc<Mutex<Option<Machine>>>,
}

/// A TCP port that listens in a guest until this value is dropped.
pub struct Listener {
    guest: Guest,
    arrivals: Stream,
}

impl Guest {
    pub(crate) fn new(side: Side, clock: &Clock) -> Self {
        Self { side, clock: clock.clone(), machine: Arc::default() }
    }

    pub(crate) fn machine(&self) -> Weak<Mutex<Option<Machine>>> {
        Arc::downgrade(&self.machine)
    }

    /// Lets the clock move the guest's time on, until it is powered off.
    pub(crate) fn follow_clock(&self) -> Result<()> {
        self.script("choosing the clock", USE_HPET, &[], AGENT_TIMEOUT)?;
        lock(&self.machine).as_mut().map_or(Ok(()), Timers::take_over)
    }

    pub(crate) fn power_on(&self, machine: Machine) {
        *lock(&self.machine) = Some(machine);
    }

    pub(crate) fn take_machine(&self) -> Option<Machine> {
        lock(&self.machine).take()
    }

    /// Pulls the plug: the guest sends nothing more, not even an RST.
    pub fn power_off(&self) {
        drop(self.take_machine());
    }

    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.machine).as_ref().is_none_or(Machine::is_idle)
    }

    /// The end of what the guest and its QEMU have printed, which includes any oops or panic.
    pub fn console(&self) -> String {
        lock(&self.machine).as_ref().map_or_else(|| "(powered off)".into(), Machine::console)
    }

    /// Starts a program whose standard input and output are the stream. Closing the stream kills it.
    ///
    /// Its standard error goes to the [console](Self::console). The agent's own binary is on the `PATH` as `agent`.
    pub fn spawn(&self, argv: &[&str]) -> io::Result<Stream> {
        Ok(self.ask::<()>(&Request::Spawn(owned(argv)), AGENT_TIMEOUT)?.0)
    }

    /// Opens a TCP connection from inside the guest. Returns it with its local address there.
    pub fn connect(
        &self,
        address: SocketAddr,
        timeout: Duration,
    ) -> io::Result<(Stream, SocketAddr)> {
        self.ask(&Request::Connect(address, timeout), timeout + AGENT_TIMEOUT)
    }

    /// Listens on a TCP port inside the guest.
    pub fn listen(&self, port: u16) -> io::Result<Listener> {
        Ok(Listener {
            guest: self.clone(),
            arrivals: self.ask::<()>(&Request::Listen(port), AGENT_TIMEOUT)?.0,
        })
    }

    fn open(&self, request: &Request, timeout: Duration) -> io::Result<Stream> {
        let mut stream =
            lock(&self.machine).as_ref().ok_or(ErrorKind::ConnectionAborted)?.open_stream();
        stream.set_read_timeout(Some(timeout));
        stream.set_write_timeout(Some(timeout));
        send(&mut stream, request)?;
        Ok(stream)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        timeout: Duration,
    ) -> io::Result<(Stream, T)> {
        let mut stream = self.open(request, timeout)?;
        let answer = reply(&mut stream)?;
        stream.set_read_timeout(None);
        stream.set_write_timeout(None);
        Ok((stream, answer))
    }
}

impl Host for Guest {
    fn clock(&self) -> Clock {
        self.clock.clone()
    }

    fn name(&self) -> &str {
        self.side.guest_name()
    }

    /// The kernel serves its SysRq keys from an interrupt, so they work even while a thread spins.
    fn stacks_from_outside(&self) -> Option<String> {
        let earlier = self.console();
        // Log everything, then show the running threads and the blocked ones.
        for key in ["9", "l", "w"] {
            let keys = ["alt", "sysrq", key].map(|key| json!({"type": "qcode", "data": key}));
            lock(&self.machine).as_mut()?.execute("send-key", json!({"keys": keys})).ok()?;
            std::thread::sleep(SYSRQ_PAUSE);
        }
        Some(self.console()).filter(|console| *console != earlier)
    }

    fn run(&self, argv: &[&str], input: &[u8], timeout: Duration) -> Result<Output> {
        let run = || {
            let mut stream = self.open(&Request::Run(owned(argv)), timeout)?;
            send_blob(&mut stream, input)?;
            let status = reply(&mut stream)?;
            Ok(Output {
                status,
                stdout: receive_blob(&mut stream)?,
                stderr: receive_blob(&mut stream)?,
            })
        };
        run().map_err(|cause: io::Error| {
            let command = format!("{} on the {}", argv.first().unwrap_or(&"nothing"), self.name());
            match cause.kind() {
                ErrorKind::TimedOut => Error::TimedOut { command, after: timeout },
                ErrorKind::ConnectionAborted => {
                    Error::Down { host: self.name().into(), console: self.console() }
                }
                _ => Error::Io { action: format!("run {command}"), cause },
            }
        })
    }
}

impl Listener {
    /// The next connection, or [`ErrorKind::TimedOut`].
    pub fn accept(&mut self, timeout: Duration) -> io::Result<Stream> {
        self.arrivals.set_read_timeout(Some(timeout));
        let number = receive(&mut self.arrivals)?;
        Ok(self.guest.ask::<SocketAddr>(&Request::Take(number), AGENT_TIMEOUT)?.0)
    }
}

fn reply<T: DeserializeOwned>(stream: &mut Stream) -> io::Result<T> {
    let reply: Reply<T> = receive(stream)?;
    reply.map_err(|(errno, message)| {
        errno.map_or_else(|| io::Error::other(message), io::Error::from_raw_os_error)
    })
}

fn owned(argv: &[&str]) -> Vec<String> {
    argv.iter().map(|&word| word.to_owned()).collect()
}

/// Enough for a guest to print its stacks.
const SYSRQ_PAUSE: Duration = Duration::from_secs(1);
/// How long a live agent may take over a request that involves no waiting.
const AGENT_TIMEOUT: Duration = Duration::from_secs(30);
