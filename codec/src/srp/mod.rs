//! SRP information units (IUs), with the layouts that Linux and iPXE use.
//!
//! ```
//! use fabricheck_codec::srp::{CreditRequest, Iu};
//!
//! let bytes = CreditRequest { tag: 7, delta: 16, ..Default::default() }.encode();
//! let iu = Iu::parse(&bytes)?;
//! assert_eq!(iu.to_string(), "SRP_CRED_REQ tag=0x7 delta=16");
//! # Ok::<(), fabricheck_codec::Error>(())
//! ```

mod buffer;
mod channel;
mod login;
mod task;

use std::fmt;

pub use buffer::{Buffer, Descriptor};
pub use channel::{
    AsyncRequest, AsyncResponse, CreditRequest, CreditResponse, InitiatorLogout, TargetLogout,
};
pub use login::{LoginReject, LoginRequest, LoginResponse, RdmaLoginRequest};
pub use task::{Command, Response, TaskManagement};

use crate::error::Cursor;
use crate::layout::layout;
use crate::{Error, Span};

layout! {
    /// What all IUs share, for those of a type that is not assigned.
    pub struct Unknown {
        kind: u8 = 0xff,
        specific: [u8; 7],
        tag: u64,
        rest: bytes::Bytes,
    }
}

macro_rules! information_units {
    ($($variant:ident = $kind:literal $name:literal,)*) => {
        /// Any IU. The RDMA CM form of the login has no leading type: see [`RdmaLoginRequest`].
        #[derive(Clone, Debug, Eq, PartialEq)]
        pub enum Iu {
            $($variant($variant),)*
            Unknown(Unknown),
        }

        $(impl $variant {
            /// The type code in byte 0.
            pub const KIND: u8 = $kind;
        })*

        impl Iu {
            /// Reads one IU. Bytes after an IU of fixed length, such as the CM's padding, are not read.
            pub fn parse(input: &[u8]) -> Result<Self, Error> {
                Ok(match Cursor::new(input).value::<u8>("kind")? {
                    $($kind => Self::$variant($variant::parse(input)?),)*
                    _ => Self::Unknown(Unknown::parse(input)?),
                })
            }

            pub fn encode(&self) -> Vec<u8> {
                match self {
                    $(Self::$variant(iu) => iu.encode(),)*
                    Self::Unknown(iu) => iu.encode(),
                }
            }

            pub fn tag(&self) -> u64 {
                match self {
                    $(Self::$variant(iu) => iu.tag,)*
                    Self::Unknown(iu) => iu.tag,
                }
            }

            /// The standard's name for this type, such as `SRP_CMD`.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Unknown(_) => "unknown SRP IU",
                }
            }

            pub fn fields(&self) -> &'static [Span] {
                match self {
                    $(Self::$variant(_) => $variant::FIELDS,)*
                    Self::Unknown(_) => Unknown::FIELDS,
                }
            }
        }
    };
}

information_units! {
    LoginRequest = 0x00 "SRP_LOGIN_REQ",
    TaskManagement = 0x01 "SRP_TSK_MGMT",
    Command = 0x02 "SRP_CMD",
    InitiatorLogout = 0x03 "SRP_I_LOGOUT",
    CreditResponse = 0x41 "SRP_CRED_RSP",
    AsyncResponse = 0x42 "SRP_AER_RSP",
    TargetLogout = 0x80 "SRP_T_LOGOUT",
    CreditRequest = 0x81 "SRP_CRED_REQ",
    AsyncRequest = 0x82 "SRP_AER_REQ",
    LoginResponse = 0xc0 "SRP_LOGIN_RSP",
    Response = 0xc1 "SRP_RSP",
    LoginReject = 0xc2 "SRP_LOGIN_REJ",
}

/// One line, for traces.
impl fmt::Display for Iu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tag={:#x}", self.name(), self.tag())?;
        match self {
            Self::LoginRequest(iu) => {
                write!(f, " max_iu_length={} flags={:#04x}", iu.max_iu_length, iu.flags)
            }
            Self::LoginResponse(iu) => write!(f, " delta={} flags={:#04x}", iu.delta, iu.flags),
            Self::LoginReject(LoginReject { reason, .. })
            | Self::TargetLogout(TargetLogout { reason, .. }) => write!(f, " reason={reason:#x}"),
            Self::Command(iu) => write!(f, " opcode={:#04x}", iu.cdb[0]),
            Self::TaskManagement(iu) => {
                write!(f, " function={:#04x} task_tag={:#x}", iu.function, iu.task_tag)
            }
            Self::Response(iu) => write!(f, " status={:#04x} delta={}", iu.status, iu.delta),
            Self::CreditRequest(CreditRequest { delta, .. })
            | Self::AsyncRequest(AsyncRequest { delta, .. }) => write!(f, " delta={delta}"),
            Self::Unknown(iu) => write!(f, " type={:#04x}", iu.kind),
            Self::InitiatorLogout(_) | Self::CreditResponse(_) | Self::AsyncResponse(_) => Ok(()),
        }
    }
}
