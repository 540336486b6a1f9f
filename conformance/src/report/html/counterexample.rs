//! A counterexample: its steps, and who waits for whom at their end.

use std::fmt::{self, Formatter};

use serde_json::Value;

use crate::report::escape::Html;

const ROW: usize = 76;
const BOX_HEIGHT: usize = 60;
/// The width of one character of the graph's font, rounded up.
const CHARACTER: usize = 8;

fn member<'a>(value: &'a Value, name: &str) -> &'a str {
    value[name].as_str().unwrap_or_default()
}

pub(super) fn steps(
    f: &mut Formatter<'_>,
    trace: &[Value],
    repeats_from: Option<u64>,
) -> fmt::Result {
    if trace.is_empty() {
        return Ok(());
    }
    writeln!(f, "<h3>Steps</h3><table class=\"steps\">")?;
    for (number, step) in (1..).zip(trace) {
        if repeats_from == Some(number - 1) {
            writeln!(
                f,
                "<tr><td></td><th colspan=\"2\">From here the steps repeat for ever</th></tr>"
            )?;
        }
        let mark =
            if step["faulty"] == true { " <strong class=\"fault\">the fault</strong>" } else { "" };
        let actor = Html(member(step, "actor"));
        let action = Html(step.as_str().unwrap_or(member(step, "action")));
        writeln!(
            f,
            "<tr><td>{number}</td><td><code>{actor}</code></td><td>{action}{mark}</td></tr>"
        )?;
    }
    writeln!(f, "</table>")
}

/// One box of the graph.
struct Node<'a> {
    actor: &'a str,
    lines: [String; 3],
    held_by: Option<&'a str>,
    is_cause: bool,
}

fn nodes(waits: &[Value]) -> Vec<Node<'_>> {
    let mut nodes = Vec::new();
    for wait in waits {
        let (actor, is_cause) = (member(wait, "actor"), wait["root_cause"] == true);
        let lines = [
            format!("{actor} ({})", if is_cause { "root cause" } else { "victim" }),
            format!("waits for {}", member(wait, "waits_for")),
            wait["at"].as_str().map(|function| format!("in {function}")).unwrap_or_default(),
        ];
        nodes.push(Node { actor, lines, held_by: wait["held_by"].as_str(), is_cause });
    }
    for actor in waits.iter().filter_map(|wait| wait["held_by"].as_str()) {
        if !nodes.iter().any(|node| node.actor == actor) {
            let lines = [actor.into(), String::new(), String::new()];
            nodes.push(Node { actor, lines, held_by: None, is_cause: false });
        }
    }
    nodes
}

/// Boxes in a column, with an arc on the right from each waiter to the holder.
pub(super) fn wait_graph(f: &mut Formatter<'_>, waits: &[Value]) -> fmt::Result {
    let nodes = nodes(waits);
    let longest = nodes.iter().flat_map(|node| &node.lines).map(|line| line.chars().count()).max();
    let Some(longest) = longest else { return Ok(()) };
    let right = longest * CHARACTER + 24;
    writeln!(
        f,
        "<h3>Who waits for whom <small>an arrow points at the holder</small></h3>\
         <div class=\"wide\"><svg class=\"waits\" role=\"img\" aria-label=\"Wait-for graph\" \
         width=\"{}\" height=\"{}\">",
        right + 60 + 24 * nodes.len(),
        ROW * nodes.len(),
    )?;
    for (row, node) in nodes.iter().enumerate() {
        let (top, class) = (row * ROW + 2, if node.is_cause { "cause" } else { "victim" });
        write!(f, "<rect class=\"{class}\" x=\"1\" y=\"{top}\" rx=\"6\" ")?;
        writeln!(f, "width=\"{right}\" height=\"{BOX_HEIGHT}\"/>")?;
        for (index, line) in node.lines.iter().enumerate() {
            let (y, weight) = (top + 18 + 17 * index, if index == 0 { "bold" } else { "normal" });
            writeln!(f, "<text x=\"12\" y=\"{y}\" font-weight=\"{weight}\">{}</text>", Html(line))?;
        }
        if let Some(holder) = nodes.iter().position(|other| Some(other.actor) == node.held_by) {
            let (from, to) = (top + 46, holder * ROW + 16);
            let (edge, bend) = (right + 2, right + 50 + 24 * row.abs_diff(holder));
            let tail = edge + 10;
            writeln!(f, "<path d=\"M{edge} {from} C{bend} {from} {bend} {to} {tail} {to}\"/>")?;
            writeln!(f, "<polygon points=\"{edge},{to} {tail},{} {tail},{}\"/>", to - 5, to + 5)?;
        }
    }
    writeln!(f, "</svg></div>")
}
