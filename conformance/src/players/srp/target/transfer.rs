//! Runs one command, moving its data by RDMA.

use std::io;

use fabricheck_codec::iscsi::codes::scsi_status;
use fabricheck_codec::srp::{Buffer, Command, Descriptor, Response};
use fabricheck_model::Rule;

use crate::engine::record::Record;
use crate::net::verbs::{Channel, Span};
use crate::players::target::disk::{Disk, Sense};

/// The most of an indirect table that is fetched.
const LONGEST_TABLE: u32 = 64 << 10;

/// The response, as yet without credit. An error if the initiator's memory cannot be reached.
pub(super) fn execute(
    disk: &mut Disk,
    channel: &mut dyn Channel,
    command: &Command,
    immediate_offset: u16,
    record: &mut Record,
) -> io::Result<Response> {
    let mut response = Response { tag: command.tag, ..Response::default() };
    let failure = |response: Response, sense: Sense| {
        Ok(Response { status: scsi_status::CHECK_CONDITION, ..response }
            .with_data(&[], &sense.to_bytes()))
    };
    let Ok((out, into)) = command.buffers(immediate_offset) else {
        return failure(response, Sense::BAD_FIELD);
    };
    let wanted = match disk.data_out_length(command.lun, &command.cdb) {
        Ok(wanted) => wanted,
        Err(sense) => return failure(response, sense),
    };

    let mut data = if let Buffer::Immediate(data) = &out { data.to_vec() } else { Vec::new() };
    for Descriptor { address, key, length } in pieces(channel, &out, record)? {
        let length = length.min((wanted - data.len()) as u32);
        if length > 0 {
            data.extend(channel.read(Span { address, key, length })?);
        }
    }
    let mut result = match disk.execute(command.lun, &command.cdb, &data) {
        Ok(result) => result,
        Err(sense) => return failure(response, sense),
    };

    let (out_flag, data_out_residual) = residual(wanted, &out, Response::DATA_OUT_OVERFLOW);
    let (in_flag, data_in_residual) = residual(result.len(), &into, Response::DATA_IN_OVERFLOW);
    response =
        Response { flags: out_flag | in_flag, data_out_residual, data_in_residual, ..response };
    for piece in pieces(channel, &into, record)? {
        let part = result.split_to(result.len().min(piece.length as usize));
        if !part.is_empty() {
            channel.write(piece.address, piece.key, &part)?;
        }
    }
    Ok(response)
}

/// The flag and the count. Each underflow flag is the bit above its overflow flag.
fn residual(needed: usize, buffer: &Buffer, overflow: u8) -> (u8, u32) {
    let (needed, offered) = (needed as u32, buffer.length());
    let flag = if needed > offered { overflow } else { overflow << 1 };
    (if needed == offered { 0 } else { flag }, needed.abs_diff(offered))
}

/// The regions of a buffer. An indirect table is fetched if the IU holds only part of it.
fn pieces(
    channel: &mut dyn Channel,
    buffer: &Buffer,
    record: &mut Record,
) -> io::Result<Vec<Descriptor>> {
    let (table, total_length, copied) = match buffer {
        Buffer::Direct(descriptor) => return Ok(vec![*descriptor]),
        Buffer::Indirect { table, total_length, entries } => (table, *total_length, entries),
        Buffer::None | Buffer::Immediate(_) => return Ok(Vec::new()),
    };
    if table.length as usize <= copied.len() * Descriptor::LENGTH {
        return Ok(copied.clone());
    }
    let bytes = channel.read(Span {
        address: table.address,
        key: table.key,
        length: table.length.min(LONGEST_TABLE),
    })?;
    let entries: Vec<_> =
        bytes.chunks_exact(Descriptor::LENGTH).flat_map(Descriptor::parse).collect();
    let sum: u64 = entries.iter().map(|entry| u64::from(entry.length)).sum();
    if table.length <= LONGEST_TABLE
        && (!entries.starts_with(copied) || sum != u64::from(total_length))
    {
        let expected = format!(
            "a table that starts as its copy in the IU does, and adds up to {total_length} bytes"
        );
        record.blame(
            Rule::named("srp-desc-b"),
            false,
            expected,
            format!("{} entries with {sum} bytes", entries.len()),
        );
    }
    Ok(entries)
}
