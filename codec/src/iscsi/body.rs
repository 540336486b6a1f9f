//! The layout of every PDU's basic header, and the typed bodies that are made from it.

use super::field::Scalar;
use super::{Field, HEADER_LENGTH, Header};
use crate::SerialNumber;

/// `flags` is the part of byte 1 that the format fixes at one.
macro_rules! bodies {
    ($(
        $(#[$doc:meta])*
        $name:ident($opcode:literal, $title:literal, flags $flags:literal) {
            $($field:ident: $type:ty = $place:ident($($at:literal),*),)*
        }
    )*) => {
        /// A basic header, read according to its opcode. Reserved bits stay behind in the raw PDU.
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum Body {
            $($name($name),)*
            /// An opcode that is unassigned or left to vendors.
            Unknown(u8),
        }

        impl Body {
            #[inline]
            pub(super) fn read(header: &Header) -> Self {
                match header[0] & 0x3f {
                    $($opcode => Self::$name($name {
                        $($field: Scalar::from_field(Field::$place("", $($at),*).read(header)),)*
                    }),)*
                    opcode => Self::Unknown(opcode),
                }
            }

            pub(super) fn header(self) -> Header {
                let mut header = [0; HEADER_LENGTH];
                match self {
                    $(Self::$name(body) => {
                        header[..2].copy_from_slice(&[$opcode, $flags]);
                        $(Field::$place("", $($at),*).write(&mut header, body.$field.to_field());)*
                    })*
                    Self::Unknown(opcode) => header[..2].copy_from_slice(&[opcode, 0x80]),
                }
                header
            }
        }

        pub(super) const LAYOUTS: &[Layout] = &[$(Layout {
            opcode: $opcode,
            title: $title,
            flags: $flags,
            fields: &[$(Field::$place(stringify!($field), $($at),*),)*],
        },)*];

        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            impl $name {
                pub const OPCODE: u8 = $opcode;
            }

            impl From<$name> for Body {
                fn from(body: $name) -> Self {
                    Self::$name(body)
                }
            }
        )*
    };
}

pub(super) struct Layout {
    pub opcode: u8,
    pub title: &'static str,
    pub flags: u8,
    pub fields: &'static [Field],
}

bodies! {
    /// A ping, or the answer to one (§11.18).
    NopOut(0x00, "NOP-Out", flags 0x80) {
        immediate: bool = bits(0, 0x40),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        cmd_sn: SerialNumber = bytes(24, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
    }

    /// Starts a SCSI task (§11.3).
    ScsiCommand(0x01, "SCSI Command", flags 0x00) {
        immediate: bool = bits(0, 0x40),
        is_final: bool = bits(1, 0x80),
        read: bool = bits(1, 0x40),
        write: bool = bits(1, 0x20),
        attribute: u8 = bits(1, 0x07),
        priority: u8 = bits(2, 0x0f),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        expected_length: u32 = bytes(20, 4),
        cmd_sn: SerialNumber = bytes(24, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
        cdb: [u8; 16] = bytes(32, 16),
    }

    /// Asks for a task management function (§11.5).
    TmfRequest(0x02, "TMF Request", flags 0x80) {
        immediate: bool = bits(0, 0x40),
        function: u8 = bits(1, 0x7f),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        referenced_tag: u32 = bytes(20, 4),
        cmd_sn: SerialNumber = bytes(24, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
        ref_cmd_sn: SerialNumber = bytes(32, 4),
        exp_data_sn: u32 = bytes(36, 4),
    }

    /// One step of a login (§11.12).
    LoginRequest(0x03, "Login Request", flags 0x00) {
        immediate: bool = bits(0, 0x40),
        transit: bool = bits(1, 0x80),
        continues: bool = bits(1, 0x40),
        csg: u8 = bits(1, 0x0c),
        nsg: u8 = bits(1, 0x03),
        version_max: u8 = bytes(2, 1),
        version_min: u8 = bytes(3, 1),
        isid: u64 = bytes(8, 6),
        tsih: u16 = bytes(14, 2),
        itt: u32 = bytes(16, 4),
        cid: u16 = bytes(20, 2),
        cmd_sn: SerialNumber = bytes(24, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
    }

    /// One step of a negotiation in full feature phase (§11.10).
    TextRequest(0x04, "Text Request", flags 0x00) {
        immediate: bool = bits(0, 0x40),
        is_final: bool = bits(1, 0x80),
        continues: bool = bits(1, 0x40),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        cmd_sn: SerialNumber = bytes(24, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
    }

    /// Write data (§11.7).
    DataOut(0x05, "Data-Out", flags 0x00) {
        is_final: bool = bits(1, 0x80),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
        data_sn: u32 = bytes(36, 4),
        offset: u32 = bytes(40, 4),
    }

    /// Asks to end a connection or the session (§11.14).
    LogoutRequest(0x06, "Logout Request", flags 0x80) {
        immediate: bool = bits(0, 0x40),
        reason: u8 = bits(1, 0x7f),
        itt: u32 = bytes(16, 4),
        cid: u16 = bytes(20, 2),
        cmd_sn: SerialNumber = bytes(24, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
    }

    /// Asks for PDUs again, or acknowledges data (§11.16).
    Snack(0x10, "SNACK", flags 0x80) {
        kind: u8 = bits(1, 0x0f),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        exp_stat_sn: SerialNumber = bytes(28, 4),
        beg_run: u32 = bytes(40, 4),
        run_length: u32 = bytes(44, 4),
    }

    /// The answer to a ping, or the target's own (§11.19).
    NopIn(0x20, "NOP-In", flags 0x80) {
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
    }

    /// Ends a SCSI task (§11.4). `status_qualifier` is RFC 7144's.
    ScsiResponse(0x21, "SCSI Response", flags 0x80) {
        bidi_overflow: bool = bits(1, 0x10),
        bidi_underflow: bool = bits(1, 0x08),
        overflow: bool = bits(1, 0x04),
        underflow: bool = bits(1, 0x02),
        response: u8 = bytes(2, 1),
        status: u8 = bytes(3, 1),
        status_qualifier: u16 = bytes(8, 2),
        itt: u32 = bytes(16, 4),
        snack_tag: u32 = bytes(20, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
        exp_data_sn: u32 = bytes(36, 4),
        bidi_residual: u32 = bytes(40, 4),
        residual: u32 = bytes(44, 4),
    }

    /// Ends a task management function (§11.6). `additional` is RFC 7144's.
    TmfResponse(0x22, "TMF Response", flags 0x80) {
        response: u8 = bytes(2, 1),
        additional: u32 = bytes(8, 3),
        itt: u32 = bytes(16, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
    }

    /// Answers one step of a login (§11.13). `status` is the class, then the detail.
    LoginResponse(0x23, "Login Response", flags 0x00) {
        transit: bool = bits(1, 0x80),
        continues: bool = bits(1, 0x40),
        csg: u8 = bits(1, 0x0c),
        nsg: u8 = bits(1, 0x03),
        version_max: u8 = bytes(2, 1),
        version_active: u8 = bytes(3, 1),
        isid: u64 = bytes(8, 6),
        tsih: u16 = bytes(14, 2),
        itt: u32 = bytes(16, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
        status: u16 = bytes(36, 2),
    }

    /// Answers a Text Request (§11.11).
    TextResponse(0x24, "Text Response", flags 0x00) {
        is_final: bool = bits(1, 0x80),
        continues: bool = bits(1, 0x40),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
    }

    /// Read data, perhaps with the status (§11.7).
    DataIn(0x25, "Data-In", flags 0x00) {
        is_final: bool = bits(1, 0x80),
        acknowledge: bool = bits(1, 0x40),
        overflow: bool = bits(1, 0x04),
        underflow: bool = bits(1, 0x02),
        has_status: bool = bits(1, 0x01),
        status: u8 = bytes(3, 1),
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
        data_sn: u32 = bytes(36, 4),
        offset: u32 = bytes(40, 4),
        residual: u32 = bytes(44, 4),
    }

    /// Answers a Logout Request (§11.15).
    LogoutResponse(0x26, "Logout Response", flags 0x80) {
        response: u8 = bytes(2, 1),
        itt: u32 = bytes(16, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
        time2wait: u16 = bytes(40, 2),
        time2retain: u16 = bytes(42, 2),
    }

    /// Asks for one burst of write data (§11.8).
    R2t(0x31, "R2T", flags 0x80) {
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        ttt: u32 = bytes(20, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
        r2t_sn: u32 = bytes(36, 4),
        offset: u32 = bytes(40, 4),
        length: u32 = bytes(44, 4),
    }

    /// An event that no request asked for (§11.9).
    AsyncMessage(0x32, "Async Message", flags 0x80) {
        lun: u64 = bytes(8, 8),
        itt: u32 = bytes(16, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
        event: u8 = bytes(36, 1),
        vendor_code: u8 = bytes(37, 1),
        parameter1: u16 = bytes(38, 2),
        parameter2: u16 = bytes(40, 2),
        parameter3: u16 = bytes(42, 2),
    }

    /// Turns down a PDU, whose header is the data (§11.17).
    Reject(0x3f, "Reject", flags 0x80) {
        reason: u8 = bytes(2, 1),
        itt: u32 = bytes(16, 4),
        stat_sn: SerialNumber = bytes(24, 4),
        exp_cmd_sn: SerialNumber = bytes(28, 4),
        max_cmd_sn: SerialNumber = bytes(32, 4),
        data_sn: u32 = bytes(36, 4),
    }
}
