//! A small initiator that keeps to the RFC but for one chosen flaw. It logs in, moves one block and logs out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::chap::Algorithm;
use fabricheck_codec::iscsi::text::{binary, number, to_hex};
use fabricheck_codec::iscsi::*;

const LUN: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Flaw {
    MindsReservedBits,
    SetsReservedBits,
    IgnoresRedirection,
    CutsNames,
    SmallTextBuffer,
    ForgetsContinuedText,
    Impatient,
    CutsSecrets,
    ReadsOnlyHex,
    NoStatusInData,
    NoEmptyData,
    IgnoresDataSn,
    IgnoresPings,
    ChangesIsid,
    /// It tries again and again, and drops each connection just after its login.
    NeverRecovers,
    DoesNoIo,
    /// It asks for more than the sockets hold, and takes two seconds to start reading.
    Slow,
    NeverLogsOut,
    /// It does its work, but then leaves without a logout.
    LeavesAfterReservedBits,
}

/// What `serve` hands to the command.
pub struct Invitation {
    pub portal: String,
    pub target: String,
    pub secret: String,
}

struct Toy {
    flaw: Option<Flaw>,
    socket: TcpStream,
    framer: Framer,
    isid: u64,
    saw_reserved_bits: bool,
    cmd_sn: SerialNumber,
    exp_stat_sn: SerialNumber,
}

/// Does the work, with a new login after each of the first few lost connections.
pub fn work(mut invitation: Invitation, flaw: Option<Flaw>) -> Result<()> {
    let recovers = flaw != Some(Flaw::NeverRecovers);
    for attempt in 0..if recovers { 6 } else { 10_000 } {
        let socket = TcpStream::connect(&invitation.portal)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        socket.set_nodelay(true)?;
        let isid = 0x8000_0000_0001 + attempt * u64::from(flaw == Some(Flaw::ChangesIsid));
        let (cmd_sn, exp_stat_sn) = Default::default();
        let mut toy = Toy {
            flaw,
            socket,
            isid,
            saw_reserved_bits: false,
            framer: Framer::new(8192),
            cmd_sn,
            exp_stat_sn,
        };
        let result = toy.log_in(&invitation).and_then(|moved| match moved {
            None if !recovers && attempt > 1 => Err(std::io::Error::other("stuck").into()),
            None if toy.has(Flaw::DoesNoIo) => toy.log_out().map(|()| None),
            None => toy.read().and_then(|()| toy.log_out()).map(|()| None),
            moved => Ok(moved),
        });
        match result {
            Ok(None) => return Ok(()),
            Ok(Some(portal)) => invitation.portal = portal,
            Err(error) => {
                let linger = rustix::net::sockopt::set_socket_linger;
                linger(&toy.socket, Some(Duration::ZERO))?;
                ensure!(error.is::<std::io::Error>(), error);
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }
    bail!("too many attempts")
}

impl Toy {
    /// The portal that the target has moved to, if it has.
    fn log_in(&mut self, invitation: &Invitation) -> Result<Option<String>> {
        let length = if self.has(Flaw::CutsNames) { 128 } else { 223 };
        let target: String = invitation.target.chars().take(length).collect();
        let method = if invitation.secret.is_empty() { "None" } else { "CHAP" };
        let names =
            [("InitiatorName", "iqn.2026-01.invalid.fabricheck:toy"), ("TargetName", &target)];
        let mut text: Text = names.into_iter().chain([("AuthMethod", method)]).collect();

        if method == "CHAP" {
            self.exchange(0, None, text)?;
            let (_, reply) = self.exchange(0, None, [("CHAP_A", "5")].into_iter().collect())?;
            let challenge = reply.get("CHAP_C").context("no challenge")?;
            ensure!(challenge.starts_with("0x") || !self.has(Flaw::ReadsOnlyHex));
            let identifier =
                reply.get("CHAP_I").and_then(|it| number(&it)).context("no identifier")?;
            let secret =
                &invitation.secret.as_bytes()[..if self.has(Flaw::CutsSecrets) { 12 } else { 16 }];
            let challenge = binary(&challenge).context("a bad challenge")?;
            let response = to_hex(&Algorithm::Md5.response(identifier as u8, secret, &challenge));
            text = [("CHAP_N", "initiator"), ("CHAP_R", &response)].into_iter().collect();
        }
        self.exchange(0, Some(1), text)?;

        let offers =
            [("DefaultTime2Wait", "0"), ("DefaultTime2Retain", "0"), ("ImmediateData", "No")];
        let mut text: Text = offers.into_iter().collect();
        for _ in 0..if self.has(Flaw::Impatient) { 3 } else { 10 } {
            let (response, reply) = self.exchange(1, Some(3), std::mem::take(&mut text))?;
            if response.status >> 8 == 1 && !self.has(Flaw::IgnoresRedirection) {
                return Ok(reply.get("TargetAddress").map(Into::into));
            }
            ensure!(response.status == 0);
            if response.transit {
                return Ok(None);
            }
        }
        bail!("too many rounds")
    }

    /// One request, and the whole of its reply.
    fn exchange(
        &mut self,
        csg: u8,
        next: Option<u8>,
        mut text: Text,
    ) -> Result<(LoginResponse, Text)> {
        let mut reply = Vec::new();
        loop {
            let request = LoginRequest {
                immediate: true,
                transit: next.is_some(),
                csg,
                nsg: next.unwrap_or(0),
                isid: self.isid,
                exp_stat_sn: self.exp_stat_sn,
                ..Default::default()
            };
            self.send(Pdu::new(request).with_data(std::mem::take(&mut text)))?;
            let pdu = self.receive()?;
            let Body::LoginResponse(response) = pdu.body() else { bail!("no Login Response") };
            ensure!(response.status >> 8 < 2);
            ensure!(pdu.data.len() <= 4096 || !self.has(Flaw::SmallTextBuffer));
            ensure!(!response.continues || !self.has(Flaw::ForgetsContinuedText));
            self.exp_stat_sn = response.stat_sn + 1;
            reply.extend_from_slice(&pdu.data);
            if !response.continues {
                return Ok((response, Text::parse(&reply)));
            }
        }
    }

    fn read(&mut self) -> Result<()> {
        let mut cdb = [0; 16];
        let (commands, blocks) = if self.has(Flaw::Slow) { (4, 8192u16) } else { (1, 2) };
        cdb[0] = 0x28;
        cdb[7..9].copy_from_slice(&blocks.to_be_bytes());
        for itt in 10..10 + commands {
            self.send(Pdu::new(ScsiCommand {
                is_final: true,
                read: true,
                lun: LUN,
                itt,
                expected_length: u32::from(blocks) * 512,
                cmd_sn: self.cmd_sn,
                exp_stat_sn: self.exp_stat_sn,
                cdb,
                ..Default::default()
            }))?;
            self.cmd_sn += 1;
        }
        if self.has(Flaw::Slow) {
            std::thread::sleep(Duration::from_secs(2));
        }
        (0..commands).try_for_each(|_| self.await_status())
    }

    fn await_status(&mut self) -> Result<()> {
        let mut data_sn = 0;
        let stat_sn = loop {
            let pdu = self.receive()?;
            match pdu.body() {
                Body::DataIn(data) => {
                    ensure!(data.data_sn == data_sn || self.has(Flaw::IgnoresDataSn));
                    ensure!(!pdu.data.is_empty() || !self.has(Flaw::NoEmptyData));
                    ensure!(!data.has_status || !self.has(Flaw::NoStatusInData));
                    data_sn += 1;
                    if data.has_status {
                        break data.stat_sn;
                    }
                }
                Body::ScsiResponse(response) => break response.stat_sn,
                Body::NopIn(NopIn { lun, ttt, .. })
                    if ttt != NO_TAG && !self.has(Flaw::IgnoresPings) =>
                {
                    let Self { cmd_sn, exp_stat_sn, .. } = *self;
                    self.send(Pdu::new(NopOut {
                        immediate: true,
                        lun,
                        itt: NO_TAG,
                        ttt,
                        cmd_sn,
                        exp_stat_sn,
                    }))?;
                }
                _ => {}
            }
        };
        self.exp_stat_sn = stat_sn + 1;
        Ok(())
    }

    fn log_out(&mut self) -> Result<()> {
        if self.has(Flaw::NeverLogsOut)
            || (self.saw_reserved_bits && self.has(Flaw::LeavesAfterReservedBits))
        {
            return Ok(());
        }
        let Self { cmd_sn, exp_stat_sn, .. } = *self;
        self.send(Pdu::new(LogoutRequest {
            immediate: true,
            itt: 2,
            cmd_sn,
            exp_stat_sn,
            ..Default::default()
        }))?;
        while !matches!(self.receive()?.body(), Body::LogoutResponse(_)) {}
        Ok(())
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn send(&mut self, mut pdu: Pdu) -> Result<()> {
        if self.has(Flaw::SetsReservedBits) {
            pdu.header[0] |= 0x80;
        }
        Ok(self.socket.write_all(&pdu.to_bytes())?)
    }

    fn receive(&mut self) -> Result<Pdu> {
        loop {
            if let Some(pdu) = self.framer.next_pdu(Digests::NONE)? {
                let mut bits = pdu.header.iter().zip(pdu.reserved_mask());
                self.saw_reserved_bits |= bits.any(|(byte, mask)| byte & mask != 0);
                ensure!(!self.saw_reserved_bits || !self.has(Flaw::MindsReservedBits));
                return Ok(pdu);
            }
            let mut bytes = [0; 4096];
            match self.socket.read(&mut bytes)? {
                0 => return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into()),
                length => self.framer.push(&bytes[..length]),
            }
        }
    }
}
