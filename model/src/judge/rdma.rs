//! What crosses an RDMA connection, as the iSER and SRP monitors are told of it.

use bytes::Bytes;
use fabricheck_codec::roce::Reth;

/// The message of an [`Event`](crate::judge::Event) on an RDMA connection.
///
/// A connection's events are `Opened`, the initiator's `Connect`, the target's `Accept` or `Reject`,
/// transfers, and `Closed` by each end that is seen to disconnect. After a `Reject`, report a reset.
/// A scripted peer cannot see its peer's RDMA Reads and Writes, and leaves them out.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Message {
    /// Here and below, the private data is the application's part, with or without padding.
    Connect {
        private_data: Bytes,
        /// False for the plain InfiniBand CM, which has room for more private data.
        rdma_cm: bool,
    },
    Accept {
        private_data: Bytes,
    },
    Reject {
        /// `None` if the CM refused, and not the application.
        private_data: Option<Bytes>,
    },
    /// `data` is the start of the `length` bytes sent, and all of them unless a capture cut it short.
    Send {
        data: Bytes,
        length: usize,
        invalidated_key: Option<u32>,
    },
    /// An RDMA Write into this part of the peer's memory.
    Write(Reth),
    /// An RDMA Read of this part of the peer's memory.
    Read(Reth),
}

impl Message {
    /// A whole Send that invalidates nothing.
    pub fn send(data: impl Into<Bytes>) -> Self {
        let data = data.into();
        Self::Send { length: data.len(), data, invalidated_key: None }
    }
}

/// Whether a transfer stays inside an advertised buffer.
pub(crate) fn lies_within(transfer: &Reth, key: u32, address: u64, length: u32) -> bool {
    let offset = transfer.address.wrapping_sub(address);
    transfer.key == key && offset.saturating_add(transfer.length.into()) <= length.into()
}

/// A transfer as a phrase for findings.
pub(crate) fn describe(verb: &str, transfer: &Reth) -> String {
    let Reth { address, key, length } = transfer;
    format!("an RDMA {verb} of {length} bytes at {address:#x} under key {key:#x}")
}
