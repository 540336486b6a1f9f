//! A counterexample: its steps, and who is left waiting for what.

use std::fmt;

use serde::Serialize;

use super::Outside;

/// A run that breaks a property.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Counterexample {
    /// The id of the broken rule.
    pub rule: &'static str,
    /// The broken property, in words.
    pub property: &'static str,
    /// Whether the run goes on for ever with an obligation open, rather than reaching a bad state.
    pub is_hang: bool,
    /// No shorter run reaches a bad state, a dead end or a fair loop.
    #[serde(rename = "trace")]
    pub steps: Vec<Step>,
    /// The steps from this index on repeat for ever.
    pub repeats_from: Option<usize>,
    /// Who is blocked at the end, root causes first.
    pub waits: Vec<Wait>,
    /// Where the last step crashes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crash: Option<&'static Place>,
    /// The name of its cause, where a model has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'static str>,
}

impl Counterexample {
    /// The steps that happen once.
    pub fn lead_up(&self) -> &[Step] {
        &self.steps[..self.repeats_from.unwrap_or(self.steps.len())]
    }
}

/// One move, told in words.
#[derive(Clone, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Step {
    /// The thread or party that moves.
    pub actor: String,
    /// What it does.
    pub action: String,
    /// The kernel function that does it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<&'static str>,
    /// Who receives what the step sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// Whether the step shows the fault at work.
    pub faulty: bool,
    /// What this step is, seen from outside the host under test.
    #[serde(skip)]
    pub outside: Option<Outside>,
    /// The model's own name for the move, by which a saved trace is replayed.
    #[serde(rename = "move")]
    pub name: String,
}

impl Step {
    /// `action` continues a sentence that begins with the actor.
    pub fn new(actor: impl Into<String>, action: impl Into<String>) -> Self {
        Self { actor: actor.into(), action: action.into(), ..Self::default() }
    }

    /// Names the kernel function.
    pub fn at(self, function: &'static str) -> Self {
        Self { function: Some(function), ..self }
    }

    /// Names the receiver.
    pub fn to(self, receiver: impl Into<String>) -> Self {
        Self { to: Some(receiver.into()), ..self }
    }

    /// Marks the step as the fault's doing.
    pub fn faulty(self) -> Self {
        Self { faulty: true, ..self }
    }

    /// Says how the step looks from outside.
    pub fn outside(self, outside: Outside) -> Self {
        Self { outside: Some(outside), ..self }
    }
}

/// A place in the kernel where a thread sleeps or crashes, as a stack shows it.
#[derive(Debug, Eq, PartialEq)]
pub struct Place {
    /// The function, under its present name first and then its older ones.
    pub functions: &'static [&'static str],
    /// One of these is further out on the stack, unless the list is empty.
    pub called_from: &'static [&'static str],
    /// A thread with one of these on its stack plays this part, wherever it is now.
    pub role: &'static [&'static str],
    /// What a thread here waits for, whatever the cause; or what it does wrong, if it crashes here.
    pub meaning: &'static str,
    /// What becomes of a thread here.
    pub stay: Stay,
}

/// How a thread is held at a [`Place`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Stay {
    /// In D state.
    Blocked,
    /// In D state too, and on a lock.
    Locked,
    /// In a sleep that shows in no hung-task report and in no list of D-state tasks.
    Interruptible,
    /// It has crashed.
    Crashed,
}

impl Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.functions[0])
    }
}

/// An actor that cannot go on.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Wait {
    /// Who waits.
    pub actor: String,
    /// Where, if a stack would show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<&'static Place>,
    /// For what.
    pub waits_for: String,
    /// Who would have to provide it. Nobody, if its owner is gone.
    pub held_by: Option<String>,
    /// True unless it waits behind another actor whose own wait does not lead back to it.
    pub root_cause: bool,
}

impl Wait {
    /// A wait for something that nobody holds.
    pub fn new(actor: impl Into<String>, waits_for: impl Into<String>) -> Self {
        let (actor, waits_for) = (actor.into(), waits_for.into());
        Self { actor, at: None, waits_for, held_by: None, root_cause: false }
    }

    /// Names the place.
    pub fn at(self, place: &'static Place) -> Self {
        Self { at: Some(place), ..self }
    }

    /// Names the holder.
    pub fn held_by(self, holder: impl Into<String>) -> Self {
        Self { held_by: Some(holder.into()), ..self }
    }

    /// The waits that this one is queued behind, nearest first.
    pub fn behind<'a>(&'a self, all: &'a [Wait]) -> impl Iterator<Item = &'a Wait> {
        let holder = |wait: &Wait| all.iter().find(|it| Some(&it.actor) == wait.held_by.as_ref());
        std::iter::successors(holder(self), move |wait| holder(wait)).take(all.len())
    }

    /// Tells root causes from victims, and orders the waits from the cause outwards.
    pub(super) fn ranked(waits: Vec<Wait>) -> Vec<Wait> {
        let rank = |wait: &Wait| {
            let mut chain: Vec<_> = wait.behind(&waits).map(|it| &it.actor).collect();
            let root_cause = chain.is_empty() || chain.contains(&&wait.actor);
            chain.sort();
            chain.dedup();
            (if root_cause { 0 } else { chain.len() }, Wait { root_cause, ..wait.clone() })
        };
        let mut ranked: Vec<_> = waits.iter().map(rank).collect();
        ranked.sort_by_key(|(distance, _)| *distance);
        ranked.into_iter().map(|(_, wait)| wait).collect()
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} waits", self.actor)?;
        if let Some(place) = self.at {
            write!(f, " in {}", place.functions[0])?;
        }
        write!(f, " for {}", self.waits_for)?;
        match &self.held_by {
            Some(holder) if *holder == self.actor => write!(f, ", which only it can handle"),
            Some(holder) => write!(f, ", held up by {holder}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_the_root_cause_and_those_behind_it_are_victims_in_order() {
        let waits = [("peer", "portal"), ("portal", "a"), ("a", "b"), ("b", "a")]
            .map(|(actor, holder)| Wait::new(actor, "it").held_by(holder));
        let ranked = Wait::ranked(waits.to_vec());
        let order: Vec<_> = ranked.iter().map(|it| (it.actor.as_str(), it.root_cause)).collect();
        assert_eq!(order, [("a", true), ("b", true), ("portal", false), ("peer", false)]);
    }
}
