//! The distinct faults behind a report's findings, worst first.

mod files;
mod kind;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use files::{FOLDER, bug_report, files};
pub(crate) use kind::Impact;
pub(crate) use words::{with_names, without_numbers};

use super::document::{Blame, Document, Finding};
use super::{Exchange, Verdict};
use kind::Kind;

/// One fault, however many cases show it.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub(crate) struct Cause {
    /// The rule that `source`, `expected`, `got` and the reproducer are about.
    pub rule: String,
    pub blame: Blame,
    /// The fault, in one sentence.
    pub message: String,
    /// The ids of the cases that show it.
    pub cases: Vec<String>,
    /// The script that shows it, from the report's folder. Null if there is none.
    pub reproducer: Option<String>,
    pub verdict: Verdict,
    pub impact: Impact,
    /// Every rule that it breaks.
    pub rules: Vec<String>,
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    pub got: String,
    /// The baseline has all its failures.
    pub known: bool,
    /// Where `--out` puts its bug report, smallest case and reproducer.
    pub folder: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// Its places among the report's findings. The first speaks for all.
    #[serde(skip)]
    pub findings: Vec<usize>,
}

/// A finding, shown again with as little as it takes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub(crate) struct Reproduction {
    /// The text of the smallest case.
    pub case: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub got: Option<String>,
    /// Its messages, and the one that shows the fault.
    pub exchanges: Vec<Exchange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<u64>,
    /// The text of the reproducer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// It was run, and exited 1 against the peer and 0 against the reference target.
    pub confirmed: bool,
    /// How the reproducer was tried, or why there is none.
    pub note: String,
}

/// What the findings of one cause have in common.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
struct Identity<'a> {
    column: &'a Option<String>,
    blame: Blame,
    /// The first rule of its kind.
    rule: &'a str,
    /// The place of its kind, if that is confined to some cases.
    confined: Option<usize>,
    /// What tells two faults under one rule apart.
    mark: String,
}

impl<'a> Identity<'a> {
    fn of(finding: &'a Finding, confined: Option<(usize, &'static Kind)>) -> Self {
        // Exploration and the checker report each fault once, and a kernel names the place of its own.
        let mark = if ["symptom", "trace"].iter().any(|it| finding.extra.contains_key(*it)) {
            finding.case.clone()
        } else if finding.rule.starts_with("host-") {
            // Newer kernels end a warning with the thread that happened to meet it.
            without_numbers(finding.message.split(", CPU#").next().unwrap_or_default())
        } else if finding.rule == "data-fence" {
            // Each kind of answer that comes too early has its own code behind it.
            finding.expected.clone().unwrap_or_default()
        } else {
            String::new()
        };
        let kind = confined.or(Kind::of(&finding.rule));
        let rule = kind.map_or(&*finding.rule, |(_, kind)| kind.rules[0]);
        let confined = confined.map(|(place, _)| place);
        Self { column: &finding.column, blame: finding.blame, rule, confined, mark }
    }
}

fn confinement(finding: &Finding) -> Option<(usize, &'static Kind)> {
    Kind::confined_to(&finding.case, &finding.rule)
}

pub(super) fn of(document: &Document) -> Vec<Cause> {
    // One wrong PDU may come under another rule, for how its limit was agreed.
    let wish = |it: &Finding| {
        Some((it.column.clone(), it.blame, without_numbers(&it.message))).filter(|_| {
            it.requirement.source.starts_with("RFC") && it.message.contains(char::is_numeric)
        })
    };
    let listed = document.findings.iter().filter(|it| Kind::of(&it.rule).is_some());
    let kin = BTreeMap::from_iter(listed.filter_map(|it| Some((wish(it)?, it))));
    // A fault is not confined to some cases if others miss the same thing.
    let lack = |it: &Finding| {
        let expected = without_numbers(it.expected.as_deref().unwrap_or_default());
        (it.column.clone(), it.blame, it.rule.clone(), expected)
    };
    let general = document.findings.iter().filter(|it| confinement(it).is_none());
    let general = BTreeSet::from_iter(general.map(lack));

    // A target that has crashed serves nobody, and that is no second fault.
    let is_crash = |it: &&Finding| ["host-unhealthy", "host-kernel-warning"].contains(&&*it.rule);
    let crashes = document.findings.iter().filter(is_crash).map(|it| ((&it.column, &it.case), it));
    let crashes = BTreeMap::from_iter(crashes);

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (place, finding) in document.findings.iter().enumerate() {
        let kin =
            wish(finding).and_then(|it| kin.get(&it)).filter(|_| Kind::of(&finding.rule).is_none());
        let crash = crashes
            .get(&(&finding.column, &finding.case))
            .filter(|_| finding.rule == "progress-isolation");
        let finding = crash.or(kin).unwrap_or(&finding);
        let confined = confinement(finding).filter(|_| !general.contains(&lack(finding)));
        groups.entry(Identity::of(finding, confined)).or_default().push(place);
    }
    let mut causes = Vec::from_iter(groups.into_values().map(|it| Cause::of(document, it)));
    causes.sort_by_key(|cause| {
        let place = Kind::of(&cause.rule).map_or(usize::MAX, |(place, _)| place);
        (cause.impact, Reverse(cause.verdict), place, cause.findings[0])
    });

    let mut uses = BTreeMap::<String, usize>::new();
    for cause in &mut causes {
        let name = files::name_for(&cause.rule);
        cause.folder = match *uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => format!("{FOLDER}/{name}"),
            number => format!("{FOLDER}/{name}_{number}"),
        };
        let script = cause.reproduction(document).and_then(|it| it.script.as_deref());
        cause.reproducer = script.map(|it| format!("{}/{}", cause.folder, files::script_name(it)));
    }
    causes
}

impl Cause {
    fn of(document: &Document, mut places: Vec<usize>) -> Self {
        let mut cases = Vec::from_iter(places.iter().map(|&it| document.findings[it].case.clone()));
        cases.dedup();
        places.sort_by_key(|&place| {
            let it = &document.findings[place];
            let shown = it.reproduction.as_ref().map(|it| (it.confirmed, it.script.is_some()));
            let rank = Kind::of(&it.rule)
                .and_then(|(_, kind)| kind.rules.iter().position(|rule| *rule == it.rule));
            let is_aside = (it.is_known(), rank.is_none(), confinement(it).is_some());
            (Reverse(it.verdict), is_aside, Reverse(shown), rank, it.frame)
        });
        let all = || places.iter().map(|&place| &document.findings[place]);
        let (first, mut rules) = (&document.findings[places[0]], Vec::new());
        for finding in all() {
            if !rules.contains(&finding.rule) {
                rules.push(finding.rule.clone());
            }
        }

        let peer = if first.blame == Blame::Unknown {
            "One end".into()
        } else {
            format!("The {}", first.blame)
        };
        let confined = confinement(first)
            .filter(|_| all().all(|it| confinement(it).is_some() || Kind::of(&it.rule).is_none()));
        let (impact, message) = match confined.or(Kind::of(&first.rule)) {
            Some((_, kind)) => (kind.impact, format!("{peer} {}", kind.deed)),
            None => {
                (Impact::Letter, format!("{peer} breaks this rule: {}", first.requirement.wording))
            }
        };
        let (expected, got) = plain_words(document, first);
        Self {
            rule: first.rule.clone(),
            blame: first.blame,
            message,
            cases,
            reproducer: None,
            verdict: first.verdict,
            impact,
            rules,
            source: first.requirement.source.clone(),
            expected,
            got,
            known: first.is_known(),
            folder: String::new(),
            column: first.column.clone(),
            findings: places,
        }
    }

    /// The finding that speaks for all.
    pub(super) fn finding<'a>(&self, document: &'a Document) -> &'a Finding {
        &document.findings[self.findings[0]]
    }

    pub(super) fn reproduction<'a>(&self, document: &'a Document) -> Option<&'a Reproduction> {
        self.finding(document).reproduction.as_ref()
    }

    /// The rules and the section, such as `7143-11.15.1-a, RFC 7143 §11.15.1 (also 7143-11.15.1-b)`.
    pub(super) fn citation(&self) -> String {
        let also = match &self.rules[1..] {
            [] => String::new(),
            others => format!(" (also {})", others.join(", ")),
        };
        format!("{}, {}{also}", self.rule, self.source)
    }
}

/// The messages that lead up to a finding, in its smallest case if it has one, and the frame that shows it.
pub(super) fn conversation<'a>(
    document: &'a Document,
    finding: &'a Finding,
) -> (&'a [Exchange], Option<u64>) {
    match &finding.reproduction {
        Some(shown) => (&shown.exchanges, shown.frame),
        None => (document.case_of(finding).map_or(&[], |case| &case.exchanges), finding.frame),
    }
}

fn plain_words(document: &Document, finding: &Finding) -> (Option<String>, String) {
    let words = match &finding.reproduction {
        Some(shown) => (&shown.expected, &shown.got),
        None => (&finding.expected, &finding.got),
    };
    let (Some(expected), Some(got)) = words else { return (None, finding.message.clone()) };
    let (exchanges, frame) = conversation(document, finding);
    let shown_by = exchanges.iter().find(|it| Some(it.frame) == frame);
    let (expected, got) = words::plain(expected, got, shown_by.map_or("", |it| &it.summary));
    (Some(expected), got)
}
