//! The one step language of written cases, generated walks and counterexamples.

/// Declares a struct of options: each may be left out, is not saved at its default, and a misspelt
/// one is an error.
macro_rules! options {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {$(
            $(#[$field_meta])*
            #[serde(default, skip_serializing_if = "crate::case::is_default")]
            pub $field: $type,
        )*}
    };
}

/// Declares an enum whose variants are written in kebab-case, as a word or as `word: payload`.
macro_rules! choices {
    ($(#[$meta:meta])* $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub(crate) enum $name { $($variants)* }
    };
}

mod cdb_form;
mod check;
mod data;
mod expect;
pub(crate) mod fault;
mod intent;
mod load;
mod login;
mod needs;
mod raw;
pub(crate) mod rdma;
mod reservation;
mod rule;
mod select;
pub(crate) mod serving;
mod stand;
mod step;
mod transport;
mod value;
mod variation;

use serde::{Deserialize, Serialize};

pub(crate) use data::*;
pub(crate) use expect::*;
pub(crate) use intent::*;
pub(crate) use load::{Instance, parse_yaml, read_text};
pub(crate) use login::*;
pub(crate) use raw::*;
pub(crate) use reservation::*;
pub(crate) use rule::RuleId;
pub(crate) use select::{built_in, each_once, select, select_apart};
pub(crate) use stand::*;
pub(crate) use step::*;
pub(crate) use transport::*;
pub(crate) use value::*;
pub(crate) use variation::*;

/// A conversation, and the rules that it is about.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    /// The behaviour that the case looks for, in one line.
    pub title: String,
    /// The rules that the case provokes. A failed `expect` breaks the first, unless it names another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: Vec<RuleId>,
    /// Whose built-in suite the case is part of. A file named on the command line runs under any command.
    #[serde(default, skip_serializing_if = "is_default")]
    pub against: Against,
    /// Where the case makes sense: `[tcp, iser]` if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transports: Vec<Transport>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<Need>,
    /// The case runs once for each combination of values on these axes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vary: Vec<Axis>,
    /// Fixed values on the same axes, for each step that does not choose its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub with: Setting,
    /// The case runs once for each named row, with the row's values in place of each `$name`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Ordered<Ordered<serde_json::Value>>")]
    pub each: Rows,
    /// Go on past a step that the peer turns down or has made impossible, as a generated walk does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_going: bool,
    pub steps: Vec<Step>,
}

choices! {
    /// What a case puts to the test.
    #[derive(Copy, Default, Eq)]
    Against {
        /// A target, by `run`.
        #[default]
        Target,
        /// An initiator, by `serve`.
        Initiator,
        /// Both, by `pair`.
        Pair,
    }
}

choices! {
    /// What a case cannot run without.
    #[derive(Copy, Eq)]
    Need {
        /// It changes data on the LUN.
        Writes,
        /// It resets or reserves a LUN, or may block a portal or crash a target. It runs alone.
        Disruptive,
        /// It waits out one of the peer's timers.
        Slow,
        /// CHAP credentials for the initiator.
        Chap,
        /// CHAP credentials for the target too.
        MutualChap,
        /// A target that admits more than one initiator name.
        OtherInitiators,
        /// The lab's cable.
        Cable,
    }
}

impl Need {
    pub const ALL: [Self; 7] = {
        use Need::*;
        [Writes, Disruptive, Slow, Chap, MutualChap, OtherInitiators, Cable]
    };
}

impl Case {
    pub fn runs_over(&self, transport: Transport) -> bool {
        match self.transports.as_slice() {
            [] => transport != Transport::Srp,
            listed => listed.contains(&transport),
        }
    }

    /// Whether it would load from a file.
    pub fn is_well_formed(&self) -> bool {
        check::check(self).is_ok()
    }

    /// The text of a file that loads as this case, one step a line.
    pub fn to_yaml(&self) -> String {
        let head = Self { steps: Vec::new(), ..self.clone() };
        let head = serde_yaml::to_string(&head).expect("a case has only string keys");
        let mut text = head.strip_suffix(" []\n").expect("the steps come last").to_owned() + "\n";
        text.extend(self.steps.iter().map(|step| format!("  - {step}\n")));
        text
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `value` in YAML's one-line form. A choice with no payload is the word that a case has for it.
pub(crate) fn spelling(value: &impl Serialize) -> String {
    fn flow(value: &serde_yaml::Value) -> String {
        use serde_yaml::Value;
        match value {
            Value::Sequence(items) => {
                format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
            }
            Value::Mapping(entries) => {
                let entry = |(key, value)| format!("{}: {}", flow(key), flow(value));
                format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
            }
            Value::String(word) if is_plain(word) => word.clone(),
            scalar => serde_json::to_string(scalar).expect("a scalar is JSON too"),
        }
    }
    fn is_plain(word: &str) -> bool {
        word.starts_with(|first: char| first.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
            && !["null", "true", "false"].iter().any(|other| word.eq_ignore_ascii_case(other))
    }
    let serializer = serde_yaml::value::Serializer;
    let value = serde_yaml::with::singleton_map_recursive::serialize(value, serializer);
    flow(&value.expect("cases are made of what YAML can hold"))
}
