//! What an initiator sets out to do. The driver fills in tags, numbers and keys.

use super::cdb_form::CdbForm;
use super::*;
use crate::scsi::Area;

/// Declares the options of a step that sends a request, with those that all such steps have.
macro_rules! request {
    ($(#[$meta:meta])* $name:ident { $($fields:tt)* }) => {
        options! {
            $(#[$meta])*
            $name {
                /// The connection: the last one opened, if left out.
                on: Option<Name>,
                /// A name for the task, for later steps.
                #[serde(rename = "as")]
                name: Option<Name>,
                $($fields)*
                /// Go on to the next step without waiting for the answer.
                background: bool,
                /// Header fields to set in the request, in place of the usual values.
                set: Overrides,
                damage: Option<Damage>,
            }
        }
    };
}

options! {
    Connect {
        #[serde(rename = "as")]
        name: Option<Name>,
    }
}

options! {
    Close {
        on: Option<Name>,
        /// As the case's `close` setting, if left out, or else by FIN.
        by: Option<Closing>,
    }
}

request! {
    Logout {
        reason: LogoutReason,
        /// The connection to log out, if not the one that carries the request.
        of: Option<Name>,
    }
}

choices! {
    #[derive(Copy, Default, Eq)]
    LogoutReason {
        #[default]
        Session = 0,
        Connection = 1,
        Recovery = 2,
    }
}

request! {
    Ping {
        /// How much data to have echoed.
        bytes: u32,
    }
}

request! {
    /// A read or a write. A read is compared with what the case has written to the same blocks.
    Io {
        /// 0 is the first LUN, and 1 the second.
        lun: u8,
        /// The first block, counted from the start of the area that the case is given.
        block: u32,
        /// One, if left out.
        blocks: Option<u16>,
        /// Another CDB than READ (10) or WRITE (10).
        form: Option<CdbForm>,
        /// Holds the task at this point until `resume`.
        stop_after: Option<TaskPoint>,
        /// Send the data of a write in this way, whatever the session's keys allow.
        data: Option<DataMode>,
        /// Put at most this many bytes of a write in each PDU, the command included.
        pdu_bytes: Option<std::num::NonZeroU32>,
        /// What to do to one Data-Out PDU of a write.
        data_out: Option<DataFlaw>,
    }
}

impl Io {
    /// Its CDB in a case that has this area, and its bytes on the LUN; or why there is none.
    pub fn command(
        &self,
        area: Area,
        is_write: bool,
    ) -> Result<(Vec<u8>, std::ops::Range<u64>), String> {
        let blocks = self.blocks.unwrap_or(1);
        let (plain, bytes) = area.command(self.block, blocks, is_write)?;
        let Some(form) = self.form else { return Ok((plain, bytes)) };
        let cdb = form.cdb(area.first + self.block, blocks, is_write);
        Ok((
            cdb.ok_or("a CDB of six bytes names 1 to 256 blocks, from one of the first 2^21")?,
            bytes,
        ))
    }
}

choices! {
    /// How far a task has come.
    #[derive(Copy, Eq)]
    TaskPoint {
        /// The command is sent, with its immediate data.
        Command,
        /// All unsolicited data is sent.
        Unsolicited,
        /// The first R2T has come, and is unanswered.
        R2t,
        /// One data PDU has been sent or received.
        FirstData,
        /// The status has come, and neither it nor a later one is acknowledged.
        Status,
    }
}

options! {
    DataFlaw {
        /// Which Data-Out PDU of the task, from 0.
        index: u32,
        set: Overrides,
        damage: Option<Damage>,
        /// Number it, but do not send it.
        omit: bool,
        /// Send a Data-Out PDU with no data before it.
        empty_before: bool,
    }
}

request! {
    Command {
        /// 0 is the first LUN, and 1 the second.
        lun: u8,
        /// TEST UNIT READY, if left out. Bytes past the sixteenth go in an additional header segment.
        cdb: Hex,
        /// Put the last block that READ CAPACITY names into a READ (10).
        at_last_block: bool,
        /// How many bytes to expect.
        read: u32,
        /// How many bytes to send: as many as `data` has, if left out.
        write: u32,
        /// What to send, repeated until it fills `write`: zeros, if left out.
        data: Hex,
        stop_after: Option<TaskPoint>,
    }
}

options! {
    Load {
        /// 0 is the first LUN, and 1 the second.
        lun: u8,
        on: Option<Name>,
        /// Read, and do not write.
        reads: bool,
        /// The size of each command: one, if left out.
        blocks: Option<u16>,
        /// How many commands to keep open: as many as the window allows, if left out.
        depth: Option<u16>,
        /// How many commands in all: the driver chooses, if left out.
        count: Option<u32>,
        /// How many places on the disk the commands go round: 64, if left out.
        places: Option<std::num::NonZeroU8>,
        /// Go on to the next step while commands are open.
        background: bool,
    }
}

impl Command {
    /// The data that it sends.
    pub fn outgoing(&self) -> bytes::Bytes {
        let pattern = if self.data.0.is_empty() { &[0][..] } else { &self.data.0 };
        let mut data = pattern.repeat((self.write_length() as usize).div_ceil(pattern.len()));
        data.truncate(self.write_length() as usize);
        data.into()
    }

    pub fn write_length(&self) -> u32 {
        if self.write > 0 { self.write } else { self.data.0.len() as u32 }
    }
}

impl Load {
    const USUAL_PLACES: u32 = 64;

    /// The read or write with this number, in an area of so many blocks.
    pub fn command(&self, number: u32, area: u32) -> Io {
        let places = (area / self.size()).clamp(1, self.most_places());
        let (lun, block, blocks) = (self.lun, number % places * self.size(), self.blocks);
        Io { lun, block, blocks, ..Io::default() }
    }

    /// How many blocks it reaches, from the first of its area.
    pub fn blocks_used(&self) -> u32 {
        self.size() * self.most_places().min(self.count.unwrap_or(u32::MAX))
    }

    fn size(&self) -> u32 {
        self.blocks.unwrap_or(1).max(1).into()
    }

    fn most_places(&self) -> u32 {
        self.places.map_or(Self::USUAL_PLACES, |places| places.get().into())
    }
}

request! {
    Negotiate {
        keys: Keys,
        /// Go on with this stopped negotiation, under its task tag.
        task: Option<Name>,
        /// With `task`: send no transfer tag, which starts the negotiation afresh.
        restart: bool,
        /// Send the text in pieces of this many bytes, joined by the C bit.
        split: Option<std::num::NonZeroU16>,
        /// Leave the F bit clear, and stop after the answer.
        unfinished: bool,
        /// Stop after this many responses.
        stop_after: Option<u16>,
    }
}

request! {
    Tmf {
        /// 0 is the first LUN, and 1 the second.
        lun: u8,
        function: TmfFunction,
        /// The task to abort, query or reassign.
        task: Option<Name>,
    }
}

choices! {
    #[derive(Copy, Default, Eq)]
    TmfFunction {
        #[default]
        AbortTask = 1,
        AbortTaskSet = 2,
        ClearAca = 3,
        ClearTaskSet = 4,
        LunReset = 5,
        WarmReset = 6,
        ColdReset = 7,
        TaskReassign = 8,
        QueryTask = 9,
        QueryTaskSet = 10,
        NexusReset = 11,
        QueryAsyncEvent = 12,
    }
}

impl TmfFunction {
    /// How a finding speaks of the answer that this function is complete.
    pub fn answer(self) -> &'static str {
        match self {
            Self::AbortTask => "the answer to its abort",
            Self::AbortTaskSet | Self::ClearTaskSet => "the answer to the abort of its task set",
            _ => "the answer to a reset",
        }
    }
}

request! {
    /// Asks for PDUs of a task again, or acknowledges its data.
    Snack {
        kind: SnackKind,
        /// The last task, if left out.
        task: Option<Name>,
    }
}

choices! {
    #[derive(Copy, Default, Eq)]
    SnackKind {
        /// Data-In or R2T.
        #[default]
        Data = 0,
        Status = 1,
        DataAck = 2,
        Resegmented = 3,
    }
}

options! {
    /// With `task`, that task. Otherwise the connection's login if it is unfinished, or else all its tasks.
    Resume {
        on: Option<Name>,
        task: Option<Name>,
        /// Go on to the next step without waiting for the end.
        background: bool,
    }
}
