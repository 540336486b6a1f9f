//! Commands, task management, and the response to both.

use bytes::Bytes;

use super::Buffer;
use crate::Error;
use crate::error::Cursor;
use crate::layout::layout;

layout! {
    /// SRP_CMD.
    pub struct Command {
        kind: u8 = Command::KIND,
        notify: u8,
        reserved_2: [u8; 3],
        /// The descriptor format of data-out in the high nibble, and of data-in in the low.
        formats: u8,
        data_out_count: u8,
        data_in_count: u8,
        tag: u64,
        reserved_16: [u8; 4],
        lun: u64,
        reserved_28: [u8; 1],
        attribute: u8,
        reserved_30: [u8; 1],
        /// The length of the CDB beyond 16 bytes, under the mask 0xfc.
        extra_cdb_length: u8,
        cdb: [u8; 16],
        /// The rest of the CDB, the descriptors, and any immediate data: see [`Command::buffers`].
        rest: Bytes,
    }

    /// SRP_TSK_MGMT.
    pub struct TaskManagement {
        kind: u8 = TaskManagement::KIND,
        notify: u8,
        reserved_2: [u8; 6],
        tag: u64,
        reserved_16: [u8; 4],
        lun: u64,
        reserved_28: [u8; 2],
        function: u8,
        reserved_31: [u8; 1],
        task_tag: u64,
        reserved_40: [u8; 8],
    }

    /// SRP_RSP.
    pub struct Response {
        kind: u8 = Response::KIND,
        notify: u8,
        reserved_2: [u8; 2],
        /// The change to the request limit.
        delta: i32,
        tag: u64,
        reserved_16: [u8; 2],
        flags: u8,
        status: u8,
        data_out_residual: u32,
        data_in_residual: u32,
        sense_length: u32,
        response_length: u32,
        /// Response data, then sense: see [`Response::data`].
        rest: Bytes,
    }
}

impl Command {
    /// Describes these buffers after a CDB of 16 bytes. Immediate data goes `immediate_offset` bytes
    /// into the IU, or right after the descriptors if they reach further.
    #[must_use]
    pub fn with_buffers(self, out: &Buffer, into: &Buffer, immediate_offset: u16) -> Self {
        let mut rest = [out.encode(), into.encode()].concat();
        if let Buffer::Immediate(data) = out {
            let start = usize::from(immediate_offset).saturating_sub(Self::LENGTH);
            rest.resize(start.max(rest.len()), 0);
            rest.extend_from_slice(data);
        }
        Self {
            formats: out.format() << 4 | into.format(),
            data_out_count: out.count(),
            data_in_count: into.count(),
            extra_cdb_length: 0,
            rest: rest.into(),
            ..self
        }
    }

    /// The data-out and the data-in buffer. `immediate_offset` is the one given at login.
    pub fn buffers(&self, immediate_offset: u16) -> Result<(Buffer, Buffer), Error> {
        let mut cursor = Cursor::at(Self::LENGTH, &self.rest);
        cursor.bytes("extra CDB", usize::from(self.extra_cdb_length & 0xfc))?;
        let mut read = |format, count| Buffer::read(&mut cursor, format, count, immediate_offset);
        let out = read(self.formats >> 4, self.data_out_count)?;
        Ok((out, read(self.formats & 0x0f, self.data_in_count)?))
    }
}

impl TaskManagement {
    pub const ABORT_TASK: u8 = 0x01;
    pub const ABORT_TASK_SET: u8 = 0x02;
    pub const CLEAR_TASK_SET: u8 = 0x04;
    pub const LOGICAL_UNIT_RESET: u8 = 0x08;
    pub const CLEAR_ACA: u8 = 0x40;

    /// Codes in the fourth byte of the response data.
    pub const COMPLETE: u8 = 0x00;
    pub const UNSUPPORTED: u8 = 0x04;
}

impl Response {
    pub const RESPONSE_VALID: u8 = 0x01;
    pub const SENSE_VALID: u8 = 0x02;
    pub const DATA_OUT_OVERFLOW: u8 = 0x04;
    pub const DATA_IN_OVERFLOW: u8 = 0x10;
    pub const DATA_IN_UNDERFLOW: u8 = 0x20;

    /// Carries this response data and sense, with flags and lengths to match.
    #[must_use]
    pub fn with_data(self, response: &[u8], sense: &[u8]) -> Self {
        let flag = |data: &[u8], bit| if data.is_empty() { 0 } else { bit };
        Self {
            flags: self.flags & !(Self::RESPONSE_VALID | Self::SENSE_VALID)
                | flag(response, Self::RESPONSE_VALID)
                | flag(sense, Self::SENSE_VALID),
            response_length: response.len() as u32,
            sense_length: sense.len() as u32,
            rest: [response, sense].concat().into(),
            ..self
        }
    }

    /// The response data and the sense. Each is empty unless its flag is set.
    pub fn data(&self) -> Result<(&[u8], &[u8]), Error> {
        let valid = |bit, length: u32| if self.flags & bit == 0 { 0 } else { length as usize };
        let mut cursor = Cursor::at(Self::LENGTH, &self.rest);
        let response =
            cursor.bytes("response data", valid(Self::RESPONSE_VALID, self.response_length))?;
        Ok((response, cursor.bytes("sense", valid(Self::SENSE_VALID, self.sense_length))?))
    }
}
