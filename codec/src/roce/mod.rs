//! RoCEv2: InfiniBand transport packets in UDP, the connection manager's messages, and the
//! messages of a reliable connection.

pub mod cm;
mod packet;
mod reassembly;

pub use packet::{Aeth, Bth, Deth, Opcode, Operation, Packet, Psn, Qpn, Reth};
pub use reassembly::{Arrival, Message, Reassembler, Transfer};

/// The UDP destination port of every RoCEv2 packet.
pub const UDP_PORT: u16 = 4791;
