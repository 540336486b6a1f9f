//! The exchange of Hello and HelloReply that may open full feature phase.

use fabricheck_codec::iser::{Header, Hello, HelloReply};

use super::login::HelloTerms;
use crate::judge::Party;
use crate::judge::verdicts::{Breach, Moment, require};

#[derive(Debug, Default)]
pub(super) struct Greeting {
    /// For each party, whether it has sent anything since the login.
    has_spoken: [bool; 2],
    /// The Hello that has had no reply.
    hello: Option<(Hello, Moment)>,
}

impl Greeting {
    /// Whether the message is in its place. If it is not, and the Hello was required, its receiver must close.
    pub(super) fn check_order(
        &mut self,
        now: Moment,
        by: Party,
        header: &Header,
        terms: HelloTerms,
    ) -> Result<(), Breach> {
        let is_first = !std::mem::replace(&mut self.has_spoken[by as usize], true);
        let is_due = is_first && terms == HelloTerms::Required;
        match (by, header) {
            (Party::Initiator, Header::Hello(hello)) => {
                self.hello = Some((hello.clone(), now)).filter(|_| is_first);
                require!(is_first, "7145-5.1.3-a", "a Hello only as the first message"; "a later one");
                require!(terms != HelloTerms::Forbidden, "7145-5.1.3-a",
                    "no Hello, since iSERHelloRequired=No"; "one");
            }
            (Party::Initiator, _) => {
                require!(!is_due, "7145-5.1.3-a", "a Hello first, since iSERHelloRequired=Yes"; "another message");
            }
            (Party::Target, Header::HelloReply(_)) => {
                require!(self.hello.is_some() || terms == HelloTerms::Unknown, "7145-5.1.3-b",
                    "a HelloReply only to a Hello"; "one to none");
            }
            (Party::Target, _) => {
                // An initiator that left out its Hello has no reply coming.
                let was_skipped =
                    self.has_spoken[Party::Initiator as usize] && self.hello.is_none();
                require!(!is_due || was_skipped, "7145-5.1.3-b",
                    "a HelloReply first, since iSERHelloRequired=Yes"; "another message");
            }
        }
        Ok(())
    }

    pub(super) fn check_reply(&mut self, reply: &HelloReply) -> Result<(), Breach> {
        let Some((hello, _)) = self.hello.take() else { return Ok(()) };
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

    /// The Hello that the target must still answer.
    pub(super) fn unanswered(&self, terms: HelloTerms) -> Option<Moment> {
        let binds = matches!(terms, HelloTerms::Required | HelloTerms::NotMentioned);
        self.hello.as_ref().filter(|_| binds).map(|&(_, sent)| sent)
    }
}
