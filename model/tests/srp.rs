//! Breaks each SRP rule in otherwise good traffic.

use std::time::Duration;

use fabricheck_codec::roce::Reth;
use fabricheck_codec::srp::*;
use fabricheck_model::Party::{self, Initiator, Target};
use fabricheck_model::srp::{Message, Monitor, Transition};
use fabricheck_model::{ConnectionId, Event, EventKind, Judge, Rule, Transport};

const BUFFER: Descriptor = Descriptor { address: 0x1000, key: 7, length: 512 };

#[derive(Default)]
struct Wire {
    monitor: Monitor,
    channel: u32,
    frame: u64,
    /// What the target sends does not arrive.
    is_cut: bool,
}

fn request() -> RdmaLoginRequest {
    RdmaLoginRequest {
        tag: 5,
        formats: 6,
        max_iu_length: 260,
        immediate_offset: 80,
        ..Default::default()
    }
}

fn response() -> LoginResponse {
    let (max_iu_to_target, max_iu_to_initiator) = (260, 260);
    LoginResponse {
        tag: 5,
        delta: 3,
        formats: 6,
        max_iu_to_target,
        max_iu_to_initiator,
        ..Default::default()
    }
}

fn read(tag: u64, buffer: Buffer) -> Vec<u8> {
    Command { tag, ..Default::default() }.with_buffers(&Buffer::None, &buffer, 0).encode()
}

fn reply(tag: u64, delta: i32) -> Response {
    Response { tag, delta, ..Default::default() }
}

fn place(address: u64, length: u32) -> Reth {
    Reth { address, key: BUFFER.key, length }
}

impl Wire {
    fn see(&mut self, kind: EventKind<Message>) -> &mut Self {
        self.frame += 1;
        let (connection, frame) = (ConnectionId(self.channel), self.frame);
        let reached = [Initiator, Target].into_iter().filter(|&to| to == Target || !self.is_cut);
        let deliveries = reached.map(|to| EventKind::Delivered { to, through: frame });
        for kind in [kind].into_iter().chain(deliveries) {
            self.monitor.observe(&Event { connection, frame, at: Duration::ZERO, kind });
        }
        self
    }

    fn put(&mut self, by: Party, message: Message) -> &mut Self {
        self.see(EventKind::Sent { by, message })
    }

    fn send(&mut self, by: Party, iu: Vec<u8>) -> &mut Self {
        self.put(by, Message::send(iu))
    }

    fn connect(&mut self, request: RdmaLoginRequest) -> &mut Self {
        self.channel += 1;
        self.see(EventKind::Opened { transport: Transport::Srp, portal: "a:5555".into() });
        self.put(
            Initiator,
            Message::Connect { private_data: request.encode().into(), rdma_cm: true },
        )
    }

    fn accept(&mut self, response: LoginResponse) -> &mut Self {
        self.put(Target, Message::Accept { private_data: response.encode().into() })
    }

    fn login(&mut self) -> &mut Self {
        self.connect(request()).accept(response())
    }

    fn command(&mut self, tag: u64) -> &mut Self {
        self.send(Initiator, read(tag, Buffer::Direct(BUFFER)))
    }

    fn answer(&mut self, tag: u64, delta: i32) -> &mut Self {
        self.send(Target, reply(tag, delta).encode())
    }

    fn ask_abort(&mut self, task_tag: u64) -> &mut Self {
        let function = TaskManagement::ABORT_TASK;
        self.send(
            Initiator,
            TaskManagement { tag: 99, function, task_tag, ..Default::default() }.encode(),
        )
    }

    fn abort(&mut self, task_tag: u64) -> &mut Self {
        self.ask_abort(task_tag).send(Target, reply(99, 1).with_data(&[0; 4], &[]).encode())
    }

    fn ask_reset(&mut self) -> &mut Self {
        let function = TaskManagement::LOGICAL_UNIT_RESET;
        self.send(Initiator, TaskManagement { tag: 98, function, ..Default::default() }.encode())
    }

    fn end_reset(&mut self, delta: i32) -> &mut Self {
        self.send(Target, reply(98, delta).with_data(&[0; 4], &[]).encode())
    }

    fn on(&mut self, channel: u32) -> &mut Self {
        self.channel = channel;
        self
    }

    /// Four commands, one after another, with no credit but their own.
    fn idle(&mut self) -> &mut Self {
        (0..4).fold(self, |wire, _| wire.command(50).answer(50, 1))
    }

    fn grant(&mut self, delta: i32) -> &mut Self {
        self.send(Target, CreditRequest { tag: 8, delta, ..Default::default() }.encode())
    }

    fn confirm(&mut self) -> &mut Self {
        self.send(Initiator, CreditResponse { tag: 8, ..Default::default() }.encode())
    }

    fn close(&mut self, by: Party) -> &mut Self {
        self.see(EventKind::Closed { by, reset: false })
    }

    /// Who broke which rule, if nothing more were to come.
    fn verdicts(&mut self) -> Vec<(&'static str, Party)> {
        let found =
            self.monitor.take_findings().into_iter().map(|it| (it.rule.id, it.blame.unwrap()));
        found.chain(self.monitor.owed().iter().map(|owed| (owed.rule.id, owed.party))).collect()
    }
}

type Story = fn(&mut Wire) -> &mut Wire;

#[rustfmt::skip]
const BREACHES: &[(&str, Party, Story)] = &[
    ("srp-login-a", Initiator, |w| w.connect(RdmaLoginRequest { kind: 2, ..request() }).put(Target, Message::Reject { private_data: None })),
    ("srp-login-a", Initiator, |w| w.connect(request()).command(1).accept(response()).answer(1, 1)),
    ("srp-login-b", Target, |w| w.connect(request()).accept(LoginResponse { tag: 6, ..response() })),
    ("srp-login-b", Target, |w| w.connect(request()).put(Target, Message::Reject { private_data: Some(vec![0; 148].into()) })),
    ("srp-login-c", Target, |w| w.connect(request()).accept(LoginResponse { max_iu_to_target: 259, ..response() })),
    ("srp-login-e", Target, |w| w.connect(request()).accept(LoginResponse { formats: 2, ..response() })),
    ("srp-login-f", Initiator, |w| w.login().send(Initiator, [read(1, Buffer::None), vec![0; 213]].concat())),
    ("srp-login-f", Target, |w| w.login().command(1).send(Target, reply(1, 1).with_data(&[], &[0; 225]).encode())),
    ("srp-multi-a", Target, |w| w.login().login()),
    ("srp-multi-a", Target, |w| w.connect(request()).accept(LoginResponse { flags: 2, ..response() })),
    ("srp-multi-b", Target, |w| w.connect(RdmaLoginRequest { flags: 1, ..request() }).accept(LoginResponse { flags: 1, ..response() })),
    ("srp-credit-a", Initiator, |w| w.login().command(1).command(2).command(3).command(4)),
    ("srp-credit-b", Initiator, |w| w.login().grant(-2).confirm().command(1).command(2)),
    ("srp-credit-c", Initiator, |w| w.login().grant(1)),
    ("srp-credit-c", Initiator, |w| w.login().confirm()),
    ("srp-credit-d", Target, |w| w.login().command(1).abort(1).idle()),
    ("srp-credit-d", Target, |w| w.login().command(1).ask_reset().end_reset(1).idle()),
    ("srp-cmd-a", Initiator, |w| w.login().command(1).command(1).answer(1, 1).answer(1, 1)),
    ("srp-cmd-a", Initiator, |w| w.login().send(Initiator, vec![0x55; 16])),
    ("srp-cmd-a", Target, |w| w.login().command(1).answer(1, 1).answer(1, 1)),
    ("srp-cmd-b", Target, |w| w.login().command(1).send(Target, Response { flags: 2, sense_length: 18, ..reply(1, 1) }.encode())),
    ("srp-cmd-b", Target, |w| w.login().command(1).send(Target, Response { flags: 0x20, data_in_residual: 513, ..reply(1, 1) }.encode())),
    ("srp-desc-a", Target, |w| w.login().command(1).put(Target, Message::Write(place(0x1001, 512))).answer(1, 1)),
    ("srp-desc-a", Target, |w| w.login().command(1).answer(1, 1).put(Target, Message::Write(place(0x1000, 512)))),
    ("srp-desc-a", Target, |w| w.login().command(1).put(Target, Message::Read(place(0x1000, 512))).answer(1, 1)),
    ("srp-desc-b", Initiator, |w| w.login().send(Initiator, read(1, Buffer::Indirect { table: Descriptor { length: 16, ..BUFFER }, total_length: 513, entries: vec![BUFFER] }))),
    ("srp-desc-c", Initiator, |w| w.login().send(Initiator, Command::default().with_buffers(&Buffer::Immediate(vec![1; 8].into()), &Buffer::None, 80).encode())),
    ("srp-tmf-a", Target, |w| w.login().ask_abort(1).answer(99, 1)),
    ("srp-tmf-a", Target, |w| w.login().ask_abort(1)),
    ("srp-logout-a", Target, |w| w.login().send(Initiator, InitiatorLogout::default().encode())),
    ("srp-logout-b", Initiator, |w| w.login().send(Target, TargetLogout::default().encode())),
    ("srp-logout-b", Initiator, |w| w.login().send(Initiator, InitiatorLogout::default().encode()).command(1)),
    ("progress-login", Target, |w| w.connect(request())),
    ("progress-command", Target, |w| w.login().command(1)),
    ("progress-credit", Target, |w| w.login().command(1).command(2).answer(1, 0).answer(2, 0)),
    ("progress-close", Target, |w| w.login().command(1).close(Initiator)),
];

#[rustfmt::skip]
const ALLOWED: &[(&str, Story)] = &[
    ("a reset ends an open abort", |w| w.login().command(1).ask_abort(1).ask_reset().end_reset(3)),
    ("a command behind a reset is slow", |w| w.login().ask_reset().command(1).end_reset(1).idle().answer(1, 1)),
    ("so is one beside it", |w| w.login().command(1).connect(RdmaLoginRequest { flags: 1, ..request() }).accept(response()).ask_reset().end_reset(1).on(1).idle().answer(1, 1)),
    ("a reset's answer overtakes those of its commands", |w| (1..7).fold((1..7).fold(w.login().grant(5).confirm(), Wire::command).ask_reset().end_reset(1), |w, tag| w.answer(tag, 1))),
    ("a clean life", |w| w.login().command(1).put(Target, Message::Write(place(0x1000, 512))).answer(1, 1).close(Initiator).close(Target)),
    ("the last credit", |w| w.login().command(1).command(2).command(3).answer(3, 0).answer(1, 0).answer(2, 3)),
    ("a stall ended by SRP_CRED_REQ", |w| w.login().command(1).command(2).answer(1, 0).answer(2, 0).grant(2).confirm()),
    ("requests that cross a lower limit", |w| w.login().grant(-3).command(1).confirm().command(2).answer(1, 2).answer(2, 3)),
    ("aborted credit that comes back", |w| (0..9).fold(w.login().command(1).abort(1).command(1).answer(1, 2), |w, _| w.command(2).answer(2, 1))),
    ("a response after the abort", |w| w.login().command(1).abort(1).answer(1, 1)),
    ("a response that crosses a disconnect", |w| w.login().command(1).close(Initiator).answer(1, 1).close(Target)),
    ("a second channel", |w| w.login().connect(RdmaLoginRequest { flags: 1, ..request() }).accept(LoginResponse { flags: 2, ..response() })),
    ("agreed immediate data", |w| w.connect(RdmaLoginRequest { flags: 0x80, ..request() }).accept(LoginResponse { flags: 0x80, ..response() })
        .send(Initiator, Command::default().with_buffers(&Buffer::Immediate(vec![1; 8].into()), &Buffer::None, 80).encode()).answer(0, 1)),
    ("anything after a gap", |w| w.login().see(EventKind::Gap { by: Initiator }).put(Target, Message::Write(place(0, 9))).answer(7, 0)),
];

#[test]
fn each_breach_is_reported_and_the_other_end_is_not_blamed() {
    for (index, &(rule, party, story)) in BREACHES.iter().enumerate() {
        let verdicts = story(&mut Wire::default()).verdicts();
        assert!(verdicts.contains(&(rule, party)), "{index}, {rule}: {verdicts:?}");
        assert!(
            verdicts.iter().all(|&(_, blamed)| blamed == party),
            "{index}, {rule}: {verdicts:?}"
        );
    }
}

#[test]
fn every_rule_that_the_monitor_claims_has_a_breach() {
    for rule in Rule::all().iter().filter(|rule| rule.id.starts_with("srp-")) {
        let is_broken = BREACHES.iter().any(|&(id, ..)| id == rule.id);
        assert_eq!(is_broken, rule.judge == Judge::Monitor, "{}", rule.id);
    }
}

#[test]
fn what_is_allowed_is_not_reported() {
    for (name, story) in ALLOWED {
        assert_eq!(story(&mut Wire::default()).verdicts(), [], "{name}");
    }
}

#[test]
fn a_channel_that_never_came_up_is_owed_no_disconnect() {
    for is_up in [false, true] {
        let mut wire = Wire { is_cut: !is_up, ..Wire::default() };
        wire.login().is_cut = false;
        assert_eq!(wire.login().monitor.awaited()[0].is_owed(), is_up);
    }
}

#[test]
fn the_balance_is_the_sum_of_the_deltas_less_the_requests() {
    let mut wire = Wire::default();
    wire.login().command(1).command(2).answer(1, 5).grant(-1);
    assert_eq!(wire.monitor.credits(ConnectionId(1)), Some(3 - 2 + 5 - 1));
}

#[test]
fn the_transitions_that_are_seen_are_among_those_of_the_specification() {
    let mut wire = Wire::default();
    wire.monitor.record_transitions();
    wire.login().command(1).command(2).answer(1, 1).login().close(Initiator).close(Target);

    let seen = wire.monitor.take_transitions();
    assert!(seen.iter().all(|(_, transition)| Transition::all().contains(transition)));
    let first = seen.iter().filter(|(channel, _)| *channel == 1).map(|(_, it)| it.to_string());
    assert_eq!(
        first.skip(2).collect::<Vec<_>>(),
        [
            "Quiet + Request -> Busy",
            "Busy + Request -> OutOfCredit",
            "OutOfCredit + Response -> Busy",
            "Busy + Replace -> Replaced"
        ]
    );
}
