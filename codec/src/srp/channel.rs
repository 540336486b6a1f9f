//! The IUs that concern the channel and no task: credit, asynchronous events and logout.

use bytes::Bytes;

use crate::layout::layout;

layout! {
    /// SRP_I_LOGOUT: the initiator is about to disconnect.
    pub struct InitiatorLogout {
        kind: u8 = InitiatorLogout::KIND,
        reserved_1: [u8; 7],
        tag: u64,
    }

    /// SRP_T_LOGOUT: the target is about to disconnect.
    pub struct TargetLogout {
        kind: u8 = TargetLogout::KIND,
        notify: u8,
        reserved_2: [u8; 2],
        reason: u32,
        tag: u64,
    }

    /// SRP_CRED_REQ: the target changes the request limit without a response to carry the change.
    pub struct CreditRequest {
        kind: u8 = CreditRequest::KIND,
        notify: u8,
        reserved_2: [u8; 2],
        delta: i32,
        tag: u64,
    }

    /// SRP_CRED_RSP.
    pub struct CreditResponse {
        kind: u8 = CreditResponse::KIND,
        reserved_1: [u8; 7],
        tag: u64,
    }

    /// SRP_AER_REQ: the target reports an asynchronous event.
    pub struct AsyncRequest {
        kind: u8 = AsyncRequest::KIND,
        notify: u8,
        reserved_2: [u8; 2],
        delta: i32,
        tag: u64,
        reserved_16: [u8; 4],
        lun: u64,
        sense_length: u32,
        reserved_32: [u8; 4],
        sense: Bytes,
    }

    /// SRP_AER_RSP.
    pub struct AsyncResponse {
        kind: u8 = AsyncResponse::KIND,
        reserved_1: [u8; 7],
        tag: u64,
    }
}

impl TargetLogout {
    pub const UNSPECIFIED: u32 = 0;
}
