//! CmdSN, its window, and StatSN (RFC 7143 §4.2.2).

use fabricheck_codec::SerialNumber;

use super::Moment;
use super::connection::{Debt, Payment};
use super::scene::Scene;
use super::session::Task;
use crate::iscsi::spec::TaskState;
use crate::judge::Demand;

const RECOVERY_OF_A_GAP: Demand =
    Demand::of("7143-7.8-d", "a SNACK or a logout, as a StatSN was skipped").lenient();
/// How many skipped StatSNs are remembered.
const LONGEST_GAP: u32 = 64;

/// More numbers than this past a gap are not followed.
const MAX_AHEAD: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct CommandNumbers {
    /// The highest values that the target has given.
    pub window: Option<Window>,
    /// One past the highest CmdSN sent within the window.
    next: SerialNumber,
    /// The lowest CmdSN that the target cannot have received, and the higher ones that it can.
    missing: SerialNumber,
    ahead: Vec<SerialNumber>,
    /// The CmdSN of a rejected command, until it is used again.
    pub rejected: Option<SerialNumber>,
    pub closed_since: Option<Moment>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Window {
    pub expected: SerialNumber,
    pub max: SerialNumber,
}

impl CommandNumbers {
    pub fn start(&mut self, first: SerialNumber) {
        (self.next, self.missing) = (first, first);
    }

    /// Takes in what the login of a further connection said.
    pub fn join(&mut self, joined: &Self) {
        if let (Some(own), Some(other)) = (&mut self.window, joined.window) {
            own.max = own.max.later(other.max);
            own.expected = own.expected.later(other.expected);
            self.missing = self.missing.later(own.expected);
            self.next = self.next.later(own.expected);
            self.closed_since = None;
        }
    }

    pub fn is_missing(&self, number: SerialNumber) -> bool {
        !number.is_before(self.missing) && !self.ahead.contains(&number)
    }

    /// The first number below this one that the window has room for, and that has not been sent.
    pub fn due_before(&self, number: SerialNumber) -> Option<SerialNumber> {
        let is_due = self.missing.is_before(number) && !self.missing.is_after(self.window?.max);
        is_due.then_some(self.missing)
    }

    pub fn receive(&mut self, number: SerialNumber) {
        self.rejected.take_if(|rejected| *rejected == number);
        if number == self.missing {
            self.skip_to(number + 1);
        } else if self.is_missing(number) {
            self.ahead.push(number);
        }
    }

    /// Counts every number below this one as received.
    pub fn skip_to(&mut self, number: SerialNumber) {
        self.missing = self.missing.later(number);
        while self.ahead.contains(&self.missing) {
            self.missing += 1;
        }
        let missing = self.missing;
        self.ahead.retain(|ahead| ahead.is_after(missing));
        self.rejected.take_if(|rejected| rejected.is_before(missing));
    }

    pub fn reject(&mut self, number: SerialNumber) {
        let after = self.missing.ahead_of(number);
        if (1..MAX_AHEAD as i32).contains(&after) {
            self.ahead.extend((1..after as u32).map(|step| number + step));
            self.missing = number;
        }
        self.ahead.retain(|&ahead| ahead != number);
        self.rejected.get_or_insert(number);
    }
}

impl Scene<'_> {
    /// The CmdSN of a new request.
    pub fn number_request(&mut self, task: &mut Task, immediate: bool, number: SerialNumber) {
        task.cmd_sn = (!immediate).then_some(number);
        self.session.whole &= self.session.numbers.ahead.len() < MAX_AHEAD;
        let numbers = &mut self.session.numbers;
        let Some(window) = numbers.window else { return };
        if !self.session.whole {
            // Nobody can be blamed for its number, but one outside the window is owed no answer.
            let is_outside = number.is_before(window.expected) || number.is_after(window.max);
            self.broken_by[self.by] |= !immediate && is_outside;
            return;
        }
        let (next, in_order) = (numbers.next, self.session.single);

        if immediate {
            // A higher number may only mean that commands are queued behind this one.
            if in_order
                && number.is_before(next)
                && !numbers.is_missing(number)
                && numbers.rejected.is_none()
            {
                self.breach(
                    "7143-4.2.2.1-a",
                    format_args!("the current CmdSN {next} in an immediate request"),
                    self.pdu,
                );
            }
        } else if number.is_before(window.expected) {
            task.state = TaskState::Ended;
            task.silence = Demand::of(
                "7143-4.2.2.1-c",
                "no reply to a request whose CmdSN was already acknowledged",
            );
            // Otherwise it may be a retry that crossed its answer.
            if self.connection.all_acknowledged() {
                self.breach("7143-4.2.2.1-a", format_args!("CmdSN {next}"), self.pdu);
            }
        } else {
            let (fills_gap, rejected) = (numbers.is_missing(number), numbers.rejected);
            numbers.receive(number);
            task.beyond_window = number.is_after(window.max);

            if task.beyond_window {
                numbers.next += u32::from(number == next);
                let expected = format!("CmdSN {} at most (MaxCmdSN)", window.max);
                // An initiator is to ignore a lower MaxCmdSN, and may carry that over into a reinstatement.
                if self.session.inherited_max.is_some_and(|max| !number.is_after(max)) {
                    self.doubt("7143-4.2.2.1-g", expected, self.pdu);
                } else {
                    self.breach("7143-4.2.2.1-g", expected, self.pdu);
                }
            } else {
                numbers.next = next.later(number + 1);
                if in_order
                    && (number.is_after(next) || !fills_gap && !self.session.terms.may_retransmit())
                {
                    self.breach("7143-4.2.2.1-a", format_args!("CmdSN {next}"), self.pdu);
                    // Which of two requests with one number the target takes is its own affair.
                    self.broken_by[self.by] |= !fills_gap;
                }
            }
            self.pay(|payment| payment == Payment::GapFilled(number));
            if let Some(gap) =
                rejected.filter(|&gap| number.is_after(gap) && self.connection.all_acknowledged())
            {
                self.owe_gap(gap);
            }
        }
    }

    fn owe_gap(&mut self, gap: SerialNumber) {
        let demand = Demand::of(
            "7143-7.3-c",
            "the rejected command's CmdSN to be used again, or the command aborted",
        );
        let (party, since, payment) = (self.by, self.monitor.now, Payment::GapFilled(gap));
        self.connection.owe(Debt {
            party,
            payment,
            demand,
            since,
            on_delivery: false,
            allowed: None,
        });
    }

    /// ExpCmdSN and MaxCmdSN of a target's PDU.
    pub fn window(&mut self, expected: SerialNumber, max: SerialNumber) {
        if max.is_before(expected - 1) {
            return self.breach("7143-4.2.2.1-d", "MaxCmdSN no less than ExpCmdSN - 1", self.pdu);
        }
        let numbers = &mut self.session.numbers;
        let (missing, rejected) = (numbers.missing, numbers.rejected);
        let before = numbers.window.unwrap_or(Window { expected, max });
        let window =
            Window { expected: before.expected.later(expected), max: before.max.later(max) };
        let is_first = numbers.window.replace(window).is_none();
        numbers.closed_since = window
            .max
            .is_before(window.expected)
            .then(|| numbers.closed_since.unwrap_or(self.monitor.now));

        if expected.is_after(missing) || is_first {
            numbers.skip_to(expected);
            numbers.next = numbers.next.later(expected);
            self.connection.debts.retain(|debt| !matches!(debt.payment, Payment::GapFilled(_)));
            if self.session.whole && !is_first {
                let (rule, why) = if rejected == Some(missing) {
                    ("7143-7.3-b", "was rejected")
                } else {
                    ("7143-4.2.2.1-b", "has not been sent")
                };
                let demand = format!("ExpCmdSN {missing} at most, as that command {why}");
                // What provoked the rejection or the gap is no excuse.
                self.monitor.file(
                    self.connection.id,
                    self.by,
                    rule,
                    demand,
                    self.pdu.to_string(),
                    false,
                );
            }
        }
    }

    /// The StatSN of a target's PDU. Returns false if the PDU is one that is being sent again.
    pub fn number_status(&mut self, number: SerialNumber, advances: bool) -> bool {
        let next = self.connection.next_stat_sn.unwrap_or(number);
        if advances
            && number.is_before(next)
            && self.session.terms.may_retransmit()
            && self.status_again(number)
        {
            return false;
        }
        if advances && self.fills_a_gap(number) {
            return true;
        }
        if number != next {
            // The summary of a PDU leaves out the fields that are zero.
            let got = format!("{}{}", self.pdu, if number.0 == 0 { " stat_sn=0" } else { "" });
            self.breach("7143-11.4.9-a", format_args!("StatSN {next}"), got);
            if advances && number.is_after(next) {
                self.connection.arm(Some(number), RECOVERY_OF_A_GAP, false);
                let gap = (0..LONGEST_GAP).map(|it| next + it).take_while(|&it| it != number);
                self.connection.skipped.extend(gap);
                self.connection.skipped.truncate(LONGEST_GAP as usize);
            }
        }
        // One that only shows the next number moves nothing, right or wrong.
        if advances {
            self.connection.next_stat_sn = Some(number + 1);
        }
        true
    }

    /// Two statuses that swap places are one breach, and leave the initiator nothing to recover.
    fn fills_a_gap(&mut self, number: SerialNumber) -> bool {
        let connection = &mut *self.connection;
        let Some(place) = connection.skipped.iter().position(|&it| it == number) else {
            return false;
        };
        connection.skipped.remove(place);
        if connection.skipped.is_empty() {
            connection.tripwires.retain(|wire| wire.demand != RECOVERY_OF_A_GAP);
        }
        true
    }
}
