//! The rules on the 28 bytes that open a Send.

use bytes::Bytes;
use fabricheck_codec::iscsi::{HEADER_LENGTH, Pdu};
use fabricheck_codec::iser::{Control, Header, Hello, HelloReply, OPCODE_MASK};

use crate::judge::verdicts::{Breach, require};

/// RFC 7145 writes its version as "10" and names no base.
const VERSIONS: [u8; 2] = [0xa, 0x2];

/// The iSCSI PDU after the iSER header of a Send, with as much of its data as there is.
pub fn enclosed_pdu(send: &Bytes) -> Option<Pdu> {
    let mut pdu = Pdu::from_header(*send.get(Header::LENGTH..)?.first_chunk()?);
    let ahs = Header::LENGTH + HEADER_LENGTH;
    let data = (ahs + pdu.ahs_length()).min(send.len());
    pdu.ahs = send.slice(ahs..data);
    pdu.data = send.slice(data..(data + pdu.data_length()).min(send.len()));
    Some(pdu)
}

/// The errors on which the receiver must end the connection. `length` is that of the whole Send.
pub(super) fn check_format(header: Option<&Header>, length: usize) -> Result<(), Breach> {
    match header {
        None => Err(Breach::new(
            "7145-9.2-a",
            "an iSER header of 28 bytes",
            format!("a Send of {length}"),
        )),
        Some(Header::Unknown(control)) => {
            Err(Breach::new("7145-9.2-a", "iSER opcode 1, 2 or 3", control.flags >> 4))
        }
        Some(Header::Control(_)) => {
            require!(length >= Header::LENGTH + HEADER_LENGTH, "7145-9.2-a",
                "an iSCSI header after the iSER header"; "a Send of {length} bytes");
            Ok(())
        }
        Some(Header::Hello(_) | Header::HelloReply(_)) => {
            require!(length == Header::LENGTH, "7145-9.3-a", "a bare header of 28 bytes"; "{length}");
            Ok(())
        }
    }
}

/// What a receiver must ignore, but a sender must get right.
pub(super) fn check_fields(header: &Header) -> Result<(), Breach> {
    let (spare_flags, reserved, versions) = match header {
        Header::Unknown(_) => return Ok(()),
        Header::Control(control) => {
            let write = (control.write_region(), control.write_stag, control.write_base);
            let read = (control.read_region(), control.read_stag, control.read_base);
            for (name, (region, stag, base)) in [("write", write), ("read", read)] {
                require!(region.is_some() || (stag, base) == (0, 0), "7145-9.2-a",
                    "zero in the {name} STag and base offset, whose flag is clear";
                    "{stag:#x} and {base:#x}");
            }
            let valid = Control::WRITE_STAG_VALID | Control::READ_STAG_VALID;
            (control.flags & !valid, &control.reserved[..], None)
        }
        Header::Hello(hello) => (hello.flags, &hello.reserved[..], Some(hello.versions)),
        Header::HelloReply(reply) => {
            (reply.flags & !HelloReply::REJECT, &reply.reserved[..], Some(reply.versions))
        }
    };
    require!(spare_flags & !OPCODE_MASK == 0 && reserved.iter().all(|&byte| byte == 0),
        "7145-9.2-a", "zero in the iSER header's reserved bits"; "some that are set");
    if let Some(versions) = versions {
        require!(VERSIONS.contains(&(versions >> 4)) && VERSIONS.contains(&(versions & 0xf)),
            "7145-9.3-a", "version 10 in both fields"; "{} and {}", versions >> 4, versions & 0xf);
    }
    Ok(())
}

/// A Send's end is the PDU's, so a header that claims more can be told from one that is slow to come.
pub(super) fn check_length(pdu: &Pdu, length: usize) -> Result<(), Breach> {
    let claimed = Header::LENGTH + HEADER_LENGTH + pdu.ahs_length() + pdu.data_length();
    require!(claimed <= length, "7143-11.2.1.5-a",
        "a Send of {claimed} bytes, as the PDU's lengths add up to"; "{length}");
    Ok(())
}

pub(super) fn check_reply(hello: &Hello, reply: &HelloReply) -> Result<(), Breach> {
    if reply.flags & HelloReply::REJECT != 0 {
        return Ok(());
    }
    let (offered, version) = (hello.versions & 0xf..=hello.versions >> 4, reply.versions & 0xf);
    require!(offered.contains(&version), "7145-10.1.3.2-a",
        "a rejection, as version {version} is not among the Hello's {offered:?}"; "an acceptance");
    require!(hello.ird == 0 || reply.ord > 0, "7145-10.1.3.2-a",
        "a rejection, as iSER-ORD is 0 and iSER-IRD {}", hello.ird; "an acceptance");
    require!(reply.ord <= hello.ird, "7145-5.1.3-b", "an iSER-ORD of at most {}", hello.ird; "{}", reply.ord);
    Ok(())
}
