//! The sequence diagram: one arrow for each message, which opens to show its fields.

use maud::{Markup, html};

use super::definitions;
use crate::report::Exchange;
use crate::report::document::Finding;

pub(super) fn diagram(exchanges: &[Exchange], findings: &[&Finding]) -> Markup {
    html! {
        h3 { "Conversation " small { "choose a message to see its fields" } }
        div.diagram {
            div.ends { b { "initiator" } b { "target" } }
            @for exchange in exchanges { (arrow(exchange, findings)) }
        }
    }
}

fn arrow(exchange: &Exchange, findings: &[&Finding]) -> Markup {
    let Exchange { frame, connection, from, summary, fields, dropped } = exchange;
    let broken = findings.iter().filter(|finding| finding.frame == Some(*frame));
    let broken: Vec<_> = broken.map(|finding| finding.rule.as_str()).collect();
    html! {
        details.message.{ "from-" (from) }.offending[!broken.is_empty()].dropped[*dropped] {
            summary {
                span.frame { (frame) " " (connection) }
                span.arrow {
                    (summary)
                    @if *dropped { " (dropped)" }
                    @if !broken.is_empty() { " " b { "⚠ " (broken.join(", ")) } }
                }
            }
            dl.fields { (definitions(fields.iter().map(|(name, value)| (name, value)))) }
        }
    }
}
