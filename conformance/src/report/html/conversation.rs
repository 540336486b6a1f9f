//! The sequence diagram: one arrow for each message, which opens to show its fields.

use std::fmt::{self, Formatter};

use super::definitions;
use crate::report::Exchange;
use crate::report::document::Finding;
use crate::report::escape::Html;

pub(super) fn render(
    f: &mut Formatter<'_>,
    exchanges: &[Exchange],
    findings: &[&Finding],
) -> fmt::Result {
    if exchanges.is_empty() {
        return Ok(());
    }
    writeln!(f, "<h3>Conversation <small>choose a message to see its fields</small></h3>")?;
    writeln!(f, "<div class=\"diagram\"><div class=\"ends\"><b>initiator</b><b>target</b></div>")?;
    for exchange in exchanges {
        let Exchange { frame, connection, from, summary, fields, dropped } = exchange;
        let broken = findings.iter().filter(|finding| finding.frame == Some(*frame));
        let broken: Vec<_> = broken.map(|finding| finding.rule.as_str()).collect();
        write!(
            f,
            "<details class=\"message from-{from}{}{}\"><summary><span class=\"frame\">{frame} {}\
             </span><span class=\"arrow\">{}{}",
            if broken.is_empty() { "" } else { " offending" },
            if *dropped { " dropped" } else { "" },
            Html(connection),
            Html(summary),
            if *dropped { " (dropped)" } else { "" },
        )?;
        if !broken.is_empty() {
            write!(f, " <b>⚠ {}</b>", Html(broken.join(", ")))?;
        }
        write!(f, "</span></summary>")?;
        definitions(f, "fields", fields.iter().map(|(name, value)| (name, value)))?;
        writeln!(f, "</details>")?;
    }
    writeln!(f, "</div>")
}
