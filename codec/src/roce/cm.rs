//! The connection manager (CM): the datagrams that set up and tear down a reliable connection.

use bytes::Bytes;

use super::{Psn, Qpn};
use crate::Error;
use crate::error::Cursor;
use crate::layout::layout;

/// A management datagram (MAD): the payload of a datagram to queue pair 1.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Mad {
    pub header: MadHeader,
    pub message: Message,
}

macro_rules! messages {
    ($($variant:ident = $attribute:literal,)*) => {
        /// The body of a MAD.
        #[derive(Clone, Debug, Eq, PartialEq)]
        pub enum Message {
            $($variant($variant),)*
            /// Another class of management, or a CM message that storage does not use.
            Other(Bytes),
        }

        impl Message {
            /// The sender's identifier of the connection.
            pub fn local_id(&self) -> Option<u32> {
                match self {
                    $(Self::$variant(message) => Some(message.local_id),)*
                    Self::Other(_) => None,
                }
            }

            /// The receiver's identifier of the connection; zero where the sender does not know it yet.
            pub fn remote_id(&self) -> Option<u32> {
                match self {
                    $(Self::$variant(message) => Some(message.remote_id),)*
                    Self::Other(_) => None,
                }
            }
        }

        impl Mad {
            /// Wraps a message in a header that names it.
            pub fn new(message: Message) -> Self {
                let attribute = match message {
                    $(Message::$variant(_) => $attribute,)*
                    Message::Other(_) => 0,
                };
                Self { header: MadHeader { attribute, ..MadHeader::default() }, message }
            }

            pub fn parse(input: &[u8]) -> Result<Self, Error> {
                let cursor = &mut Cursor::new(input);
                let header = MadHeader::read(cursor)?;
                let message = match (header.class, header.attribute) {
                    $((CM_CLASS, $attribute) => Message::$variant($variant::read(cursor)?),)*
                    _ => Message::Other(cursor.value("data")?),
                };
                Ok(Self { header, message })
            }

            pub fn encode(&self) -> Vec<u8> {
                let body = match &self.message {
                    $(Message::$variant(message) => message.encode(),)*
                    Message::Other(data) => data.to_vec(),
                };
                [self.header.encode(), body].concat()
            }
        }
    };
}

messages! {
    Request = 0x10,
    ReceiptAck = 0x11,
    Reject = 0x12,
    Reply = 0x13,
    ReadyToUse = 0x14,
    DisconnectRequest = 0x15,
    DisconnectReply = 0x16,
}

const CM_CLASS: u8 = 0x07;

layout! {
    /// What every MAD starts with.
    pub struct MadHeader {
        base_version: u8 = 1,
        class: u8 = CM_CLASS,
        class_version: u8 = 2,
        method: u8 = 3,
        status: u16,
        class_specific: u16,
        transaction: u64,
        attribute: u16,
        reserved: u16,
        modifier: u32,
    }

    /// REQ: the active side asks for a connection.
    pub struct Request {
        local_id: u32,
        /// Reserved, since the other side has none yet.
        remote_id: u32,
        service_id: u64,
        adapter_guid: u64,
        reserved_24: u32,
        queue_key: u32,
        qpn: Qpn,
        /// How many RDMA Reads the sender can serve at once.
        responder_resources: u8,
        local_eecn: [u8; 3],
        initiator_depth: u8,
        remote_eecn: [u8; 3],
        timeout_and_service: u8,
        /// The first PSN that the sender expects to receive.
        starting_psn: Psn,
        timeout_and_retries: u8,
        partition_key: u16,
        /// The path MTU in the high nibble: see [`Request::mtu`].
        mtu_and_rnr_retries: u8,
        cm_retries_and_flags: u8,
        primary_path: [u8; 44],
        alternate_path: [u8; 44],
        /// 92 bytes. Under the RDMA CM it starts with an [`IpHeader`].
        private_data: Bytes,
    }

    /// MRA: the answer will take longer.
    pub struct ReceiptAck {
        local_id: u32,
        remote_id: u32,
        acknowledged: u8,
        service_timeout: u8,
        private_data: Bytes,
    }

    /// REJ: either side refuses the connection.
    pub struct Reject {
        local_id: u32,
        remote_id: u32,
        rejected: u8,
        information_length: u8,
        reason: u16,
        information: [u8; 72],
        /// 148 bytes.
        private_data: Bytes,
    }

    /// REP: the passive side accepts.
    pub struct Reply {
        local_id: u32,
        remote_id: u32,
        queue_key: u32,
        qpn: Qpn,
        reserved_15: u8,
        eecn: [u8; 3],
        reserved_19: u8,
        /// The first PSN that the sender expects to receive.
        starting_psn: Psn,
        reserved_23: u8,
        responder_resources: u8,
        /// How many RDMA Reads the sender will have open at once.
        initiator_depth: u8,
        ack_delay_and_flags: u8,
        rnr_retries_and_flags: u8,
        adapter_guid: u64,
        /// 196 bytes.
        private_data: Bytes,
    }

    /// RTU: the active side confirms.
    pub struct ReadyToUse {
        local_id: u32,
        remote_id: u32,
        private_data: Bytes,
    }

    /// DREQ: either side ends the connection.
    pub struct DisconnectRequest {
        local_id: u32,
        remote_id: u32,
        remote_qpn: Qpn,
        reserved_11: u8,
        private_data: Bytes,
    }

    /// DREP: the answer to a DREQ.
    pub struct DisconnectReply {
        local_id: u32,
        remote_id: u32,
        private_data: Bytes,
    }

    /// What the RDMA CM puts before its user's private data in a REQ.
    pub struct IpHeader {
        version: u8,
        /// 4 or 6, in the high nibble.
        ip_version: u8,
        source_port: u16,
        source: [u8; 16],
        destination: [u8; 16],
        /// 56 bytes.
        private_data: Bytes,
    }
}

impl Request {
    /// The service ID by which the RDMA CM reaches `port` in its TCP port space.
    pub const fn service_of(port: u16) -> u64 {
        0x0106_0000 | port as u64
    }

    /// The destination port, if the request comes from the RDMA CM and not the plain InfiniBand CM.
    pub fn port(&self) -> Option<u16> {
        (self.service_id >> 24 == 1).then_some(self.service_id as u16)
    }

    /// The path MTU in bytes, unless its code is unassigned.
    pub fn mtu(&self) -> Option<u32> {
        let code = self.mtu_and_rnr_retries >> 4;
        (1..=5).contains(&code).then(|| 128 << code)
    }
}

impl Reject {
    /// The `reason` when the application refused, and not the CM.
    pub const CONSUMER: u16 = 28;
}
