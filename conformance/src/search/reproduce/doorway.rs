//! Loopback ports that lead into the lab: to the target's portals, its kernel's log, its disk and its administrator.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use fabricheck_lab::{Disk, Hold, Host, Side};

use crate::case::Admin;
use crate::engine::Administrator;
use crate::stands::lab::LinuxLab;

const LIMIT: Duration = Duration::from_secs(10);

/// The ports close when this is dropped.
pub(super) struct Doorway {
    lab: LinuxLab,
    ports: Vec<SocketAddr>,
    is_shut: Arc<AtomicBool>,
}

impl Doorway {
    pub fn new(lab: &LinuxLab) -> Self {
        Self { lab: lab.clone(), ports: Vec::new(), is_shut: Arc::default() }
    }

    /// A port that leads to this portal.
    pub fn forward(&mut self, portal: SocketAddr) -> Result<SocketAddr> {
        let initiator = self.lab.guest(Side::Initiator).clone();
        self.listen(move |near| {
            let (far, _) = initiator.connect(portal, LIMIT)?;
            let (mut from, mut to) = (far.clone(), near.try_clone()?);
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
            thread::spawn(move || match io::copy(&mut &near, &mut far.clone()) {
                Ok(_) => far.finish(),
                Err(_) => far.reset(),
            });
            Ok(())
        })
    }

    /// The shell commands that a script looks for in its environment, by their variables.
    pub fn commands(&mut self) -> Result<[(&'static str, String); 4]> {
        let (target, disk) = (self.lab.guest(Side::Target).clone(), self.lab.disk().clone());
        // A guest that does not answer has crashed.
        let log = move |_: &str| {
            target
                .run(&["dmesg"], b"", LIMIT)
                .map_or_else(|_| b"Kernel panic".into(), |it| it.stdout)
        };
        let on_disk = |act: fn(&Disk)| {
            let disk = disk.clone();
            move |_: &str| {
                act(&disk);
                Vec::new()
            }
        };
        let lab = self.lab.clone();
        let administer = move |action: &str| {
            let step = serde_json::from_value(action.into()).map(Admin::new);
            // What came of it shows in the traffic.
            let _ = step.map(|step| lab.running().act(&step, LIMIT));
            Vec::new()
        };
        Ok([
            ("ADMIN", self.command(administer)?),
            ("DMESG", self.command(log)?),
            (
                "DISK_HOLD",
                self.command(on_disk(|disk| disk.hold(Hold { reads: true, writes: true })))?,
            ),
            ("DISK_RELEASE", self.command(on_disk(Disk::release))?),
        ])
    }

    /// A shell command that has `act` done with its arguments, and prints what that gives.
    fn command(&mut self, act: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Result<String> {
        let address = self.listen(move |mut near| {
            near.set_read_timeout(Some(LIMIT))?;
            let arguments = io::read_to_string(&near)?;
            near.write_all(&act(&arguments))
        })?;
        let (ip, port) = (address.ip(), address.port());
        Ok(format!(
            "python3 -IS -c 'import socket, sys; it = socket.create_connection((\"{ip}\", {port})); \
             it.sendall(\" \".join(sys.argv[1:]).encode()); it.shutdown(socket.SHUT_WR); \
             print(it.makefile(errors=\"replace\").read())'"
        ))
    }

    fn listen(
        &mut self,
        serve: impl Fn(TcpStream) -> io::Result<()> + Send + 'static,
    ) -> Result<SocketAddr> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, is_shut) = (listener.local_addr()?, Arc::clone(&self.is_shut));
        thread::spawn(move || {
            let comers = listener.incoming().map_while(Result::ok);
            for near in comers.take_while(|_| !is_shut.load(Ordering::Relaxed)) {
                let _ = near.set_nodelay(true).and_then(|()| serve(near));
            }
        });
        self.ports.push(address);
        Ok(address)
    }
}

impl Drop for Doorway {
    fn drop(&mut self) {
        self.is_shut.store(true, Ordering::Relaxed);
        // That wakes each listener.
        self.ports.iter().for_each(|port| drop(TcpStream::connect(port)));
        // A script that was ended has not done this.
        self.lab.disk().release();
    }
}
