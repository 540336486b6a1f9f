//! The rules that concern the fields of one IU, or of a request and its answer.

use fabricheck_codec::Problem;
use fabricheck_codec::srp::{
    Buffer, Command, Descriptor, LoginReject, LoginRequest, LoginResponse, RdmaLoginRequest,
    Response,
};

use crate::judge::verdicts::{Breach, require};

/// Reads the private data of a connect request.
pub(super) fn login_request(data: &[u8], rdma_cm: bool) -> Result<LoginRequest, Breach> {
    let breach = |got| Breach::new("srp-login-a", "SRP_LOGIN_REQ as private data", got);
    let parsed = match rdma_cm {
        true => RdmaLoginRequest::parse(data).map(LoginRequest::from),
        false => LoginRequest::parse(data),
    };
    match parsed {
        Ok(request) if request.kind == LoginRequest::KIND => Ok(request),
        Ok(request) => Err(breach(format!("type {:#04x}", request.kind))),
        Err(error) => Err(breach(error.to_string())),
    }
}

pub(super) fn login_response(data: &[u8]) -> Result<LoginResponse, Breach> {
    let breach = |got| Breach::new("srp-login-b", "SRP_LOGIN_RSP in the accept", got);
    match LoginResponse::parse(data) {
        Ok(response) if response.kind == LoginResponse::KIND => Ok(response),
        Ok(response) => Err(breach(format!("type {:#04x}", response.kind))),
        Err(error) => Err(breach(error.to_string())),
    }
}

pub(super) fn login_reject(data: &[u8]) -> Result<LoginReject, Breach> {
    let breach = |got| Breach::new("srp-login-b", "SRP_LOGIN_REJ in the reject", got);
    match LoginReject::parse(data) {
        Ok(reject) if reject.kind == LoginReject::KIND => Ok(reject),
        Ok(reject) => Err(breach(format!("type {:#04x}", reject.kind))),
        Err(error) => Err(breach(error.to_string())),
    }
}

/// What both answers to a login carry.
pub(super) fn login_answer(request: &LoginRequest, tag: u64, formats: u16) -> Result<(), Breach> {
    require!(tag == request.tag, "srp-login-b", "the request's tag {:#x}", request.tag; "{tag:#x}");
    require!(formats != 0, "srp-login-b", "the target's descriptor formats"; "none");
    Ok(())
}

pub(super) fn granted_length(
    request: &LoginRequest,
    response: &LoginResponse,
) -> Result<(), Breach> {
    let (asked, granted) = (request.max_iu_length, response.max_iu_to_target);
    require!(granted >= asked, "srp-login-c",
        "IUs of {asked} bytes or more, or a reject with reason 0x00010002";
        "an accept that allows {granted}");
    Ok(())
}

pub(super) fn granted_formats(
    request: &LoginRequest,
    response: &LoginResponse,
) -> Result<(), Breach> {
    require!(request.formats & !response.formats == 0, "srp-login-e",
        "the required formats {:#x}, or a reject with reason 0x00010004", request.formats;
        "an accept with formats {:#x}", response.formats);
    Ok(())
}

/// Earlier channels may have ended unseen or begun before a capture, so only the impossible is a breach.
pub(super) fn multichannel_result(
    request: &LoginRequest,
    response: &LoginResponse,
) -> Result<(), Breach> {
    let result = response.flags & LoginResponse::RESULT_MASK;
    match request.flags & LoginRequest::ACTION_MASK {
        LoginRequest::SINGLE_CHANNEL => {
            require!(result <= LoginResponse::EARLIER_ENDED, "srp-multi-a",
                "result 0 or 1 for multichannel action 0"; "{result}");
        }
        LoginRequest::MULTIPLE_CHANNELS => {
            let kept = [LoginResponse::NO_EARLIER_CHANNEL, LoginResponse::EARLIER_KEPT];
            require!(kept.contains(&result), "srp-multi-b",
                "result 0 or 2 for multichannel action 1"; "{result}");
        }
        _ => {}
    }
    Ok(())
}

/// The data-out and data-in buffers of a command, on a channel that agreed to immediate data at
/// `immediate_offset`, if any.
pub(super) fn buffers(
    command: &Command,
    immediate_offset: Option<u16>,
) -> Result<(Buffer, Buffer), Breach> {
    let (immediate_out, immediate_in) = (command.formats >> 4 == 3, command.formats & 0x0f == 3);
    require!(!immediate_in, "srp-desc-c", "immediate data only as data-out"; "it as data-in");
    require!(!immediate_out || immediate_offset.is_some(), "srp-desc-c",
        "no immediate data, as the login did not agree on it"; "a command with it");

    let (out, into) = command.buffers(immediate_offset.unwrap_or(0)).map_err(|error| {
        match immediate_out && error.problem == Problem::Truncated {
            true => Breach::new("srp-desc-c", "the data at the offset given at login", error),
            false => Breach::new("srp-desc-b", "whole descriptors of a known format", error),
        }
    })?;
    indirect_table(&out).and(indirect_table(&into)).map(|()| (out, into))
}

fn indirect_table(buffer: &Buffer) -> Result<(), Breach> {
    let Buffer::Indirect { table, total_length, entries } = buffer else { return Ok(()) };
    let (length, copied) = (table.length as usize, entries.len() * Descriptor::LENGTH);
    require!(length % Descriptor::LENGTH == 0 && length >= copied, "srp-desc-b",
        "a table of 16 bytes an entry, with at least the {} in the IU", entries.len();
        "a table of {length} bytes");

    let sum: u64 = entries.iter().map(|entry| u64::from(entry.length)).sum();
    let total = u64::from(*total_length);
    require!(if length == copied { sum == total } else { sum <= total }, "srp-desc-b",
        "a total length that is the sum of the entries";
        "{total}, with {sum} in the entries in the IU");
    Ok(())
}

/// `captured` is false if the IU's tail was not seen. `lengths` are those of data-out and data-in.
pub(super) fn response(
    response: &Response,
    captured: bool,
    lengths: Option<[u32; 2]>,
) -> Result<(), Breach> {
    let set = |flag| response.flags & flag != 0;
    if let (true, Err(error)) = (captured, response.data()) {
        return Err(Breach::new("srp-cmd-b", "as much data as flags and lengths announce", error));
    }
    require!(!set(Response::SENSE_VALID) || response.sense_length > 0, "srp-cmd-b",
        "sense data, since its flag is set"; "a length of 0");

    let directions = [
        ("data-out", Response::DATA_OUT_OVERFLOW, response.data_out_residual),
        ("data-in", Response::DATA_IN_OVERFLOW, response.data_in_residual),
    ];
    for (index, (name, overflow, residual)) in directions.into_iter().enumerate() {
        let underflow = overflow << 1;
        require!(!(set(overflow) && set(underflow)), "srp-cmd-b",
            "{name} overflow or underflow"; "both");
        let length = lengths.map_or(u32::MAX, |lengths| lengths[index]);
        require!(!set(underflow) || residual <= length, "srp-cmd-b",
            "a {name} underflow within the buffer's {length} bytes"; "{residual}");
    }
    Ok(())
}

/// The response code of a task management function, if it was captured.
pub(super) fn management_code(response: &Response) -> Result<Option<u8>, Breach> {
    let valid = response.flags & Response::RESPONSE_VALID != 0;
    let length = if valid { response.response_length } else { 0 };
    require!(length >= 4, "srp-tmf-a", "4 or more bytes of response data"; "{length}");
    Ok(response.rest.get(3).copied())
}
