//! The login IUs, which travel as the private data of CM messages.

use crate::layout::layout;

layout! {
    /// SRP_LOGIN_REQ as the InfiniBand CM carries it.
    pub struct LoginRequest {
        kind: u8 = LoginRequest::KIND,
        reserved_1: [u8; 7],
        tag: u64,
        /// The longest IU that the initiator wants to send.
        max_iu_length: u32,
        reserved_20: [u8; 4],
        /// The descriptor formats that the initiator requires.
        formats: u16,
        flags: u8,
        reserved_27: [u8; 1],
        immediate_offset: u16,
        reserved_30: [u8; 2],
        initiator_port: [u8; 16],
        target_port: [u8; 16],
    }

    /// SRP_LOGIN_REQ as Linux packs it into the 56 bytes that the RDMA CM leaves.
    pub struct RdmaLoginRequest {
        tag: u64,
        formats: u16,
        flags: u8,
        kind: u8 = LoginRequest::KIND,
        max_iu_length: u32,
        initiator_port: [u8; 16],
        target_port: [u8; 16],
        immediate_offset: u16,
        reserved_50: [u8; 6],
    }

    /// SRP_LOGIN_RSP, in the CM's accept.
    pub struct LoginResponse {
        kind: u8 = LoginResponse::KIND,
        reserved_1: [u8; 3],
        /// The credits that the channel starts with.
        delta: i32,
        tag: u64,
        max_iu_to_target: u32,
        max_iu_to_initiator: u32,
        formats: u16,
        flags: u8,
        reserved_27: [u8; 25],
    }

    /// SRP_LOGIN_REJ, in the CM's consumer reject.
    pub struct LoginReject {
        kind: u8 = LoginReject::KIND,
        reserved_1: [u8; 3],
        reason: u32,
        tag: u64,
        reserved_16: [u8; 8],
        formats: u16,
        reserved_26: [u8; 6],
    }
}

impl LoginRequest {
    /// Bits of `formats`, here and in both answers.
    pub const DIRECT: u16 = 0x02;
    pub const INDIRECT: u16 = 0x04;

    /// The bits of `flags` that hold the multichannel action.
    pub const ACTION_MASK: u8 = 0x03;
    pub const SINGLE_CHANNEL: u8 = 0;
    pub const MULTIPLE_CHANNELS: u8 = 1;
    pub const IMMEDIATE_DATA: u8 = 0x80;
}

impl LoginResponse {
    /// The bits of `flags` that say what became of earlier channels.
    pub const RESULT_MASK: u8 = 0x03;
    pub const NO_EARLIER_CHANNEL: u8 = 0;
    pub const EARLIER_ENDED: u8 = 1;
    pub const EARLIER_KEPT: u8 = 2;
    pub const IMMEDIATE_DATA: u8 = 0x80;
}

impl LoginReject {
    pub const UNSPECIFIED: u32 = 0x0001_0000;
    pub const IU_TOO_LARGE: u32 = 0x0001_0002;
    pub const CANNOT_JOIN_NEXUS: u32 = 0x0001_0003;
    pub const FORMAT_UNSUPPORTED: u32 = 0x0001_0004;
}

/// The same request in the standard's form. The two forms have different reserved bytes: they are dropped.
impl From<RdmaLoginRequest> for LoginRequest {
    fn from(request: RdmaLoginRequest) -> Self {
        Self {
            kind: request.kind,
            tag: request.tag,
            max_iu_length: request.max_iu_length,
            formats: request.formats,
            flags: request.flags,
            immediate_offset: request.immediate_offset,
            initiator_port: request.initiator_port,
            target_port: request.target_port,
            ..Self::default()
        }
    }
}
