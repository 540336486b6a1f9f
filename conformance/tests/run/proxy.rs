//! A proxy that gives a good target one fault. It knows no digests.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use fabricheck_codec::iscsi::{Digests, Framer, Pdu};

/// What to do with a PDU, of either direction, after any change to it.
#[derive(PartialEq)]
pub enum Fate {
    Pass,
    Drop,
    Close,
    /// Pass it, and close every other connection.
    CloseOthers,
}

/// Gets the connection's number, and the PDU.
pub type Fault = Box<dyn FnMut(usize, &mut Pdu) -> Fate + Send>;

struct Shared {
    fault: Fault,
    initiators: Vec<TcpStream>,
}

/// Returns `url` with the proxy in place of its portal.
pub fn in_front_of(url: &str, fault: Fault) -> String {
    let portal = url.split('/').nth(2).unwrap().rsplit('@').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = url.replace(&portal, &listener.local_addr().unwrap().to_string());
    let shared = Arc::new(Mutex::new(Shared { fault, initiators: Vec::new() }));
    std::thread::spawn(move || {
        for (number, initiator) in listener.incoming().flatten().enumerate() {
            let Ok(target) = TcpStream::connect(&portal) else { return };
            shared.lock().unwrap().initiators.push(initiator.try_clone().unwrap());
            for (from, to) in [(&initiator, &target), (&target, &initiator)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                let shared = shared.clone();
                std::thread::spawn(move || relay(number, from, to, &shared));
            }
        }
    });
    url
}

fn relay(number: usize, mut from: TcpStream, mut to: TcpStream, shared: &Mutex<Shared>) {
    to.set_nodelay(true).unwrap();
    let (mut framer, mut buffer) = (Framer::new(Framer::MAX_DATA), [0; 1 << 16]);
    'connection: while let Ok(length @ 1..) = from.read(&mut buffer) {
        framer.push(&buffer[..length]);
        while let Ok(Some(mut pdu)) = framer.next_pdu(Digests::NONE) {
            let mut shared = shared.lock().unwrap();
            match (shared.fault)(number, &mut pdu) {
                Fate::Pass => {}
                Fate::Drop => continue,
                Fate::Close => break 'connection,
                Fate::CloseOthers => {
                    shared.initiators[..number]
                        .iter()
                        .for_each(|it| drop(it.shutdown(Shutdown::Both)));
                }
            }
            drop(shared);
            let _ = to.write_all(&pdu.to_bytes());
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
