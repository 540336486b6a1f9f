//! A counterexample: its steps, and who waits for whom at their end.

use maud::{Markup, html};
use serde_json::Value;

const ROW: usize = 76;
const BOX_HEIGHT: usize = 60;
/// The width of one character of the graph's font, rounded up.
const CHARACTER: usize = 8;

fn member<'a>(value: &'a Value, name: &str) -> &'a str {
    value[name].as_str().unwrap_or_default()
}

pub(super) fn steps(trace: &[Value], repeats_from: Option<u64>) -> Markup {
    html! {
        h3 { "Steps" }
        table.steps { @for (number, step) in (1..).zip(trace) {
            @if repeats_from == Some(number - 1) {
                tr { td {} th colspan="2" { "From here the steps repeat for ever" } }
            }
            tr {
                td { (number) }
                td { code { (member(step, "actor")) } }
                td {
                    (step.as_str().unwrap_or(member(step, "action")))
                    @if step["faulty"] == true { " " strong.fault { "the fault" } }
                }
            }
        } }
    }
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
pub(super) fn wait_graph(waits: &[Value]) -> Markup {
    let nodes = nodes(waits);
    let longest = nodes.iter().flat_map(|node| &node.lines).map(|line| line.chars().count()).max();
    let right = longest.unwrap_or(0) * CHARACTER + 24;
    let (width, height) = (right + 60 + 24 * nodes.len(), ROW * nodes.len());
    html! {
        h3 { "Who waits for whom " small { "an arrow points at the holder" } }
        div.wide { svg.waits role="img" aria-label="Wait-for graph" width=(width) height=(height) {
            @for (row, node) in nodes.iter().enumerate() {
                @let top = row * ROW + 2;
                @let class = if node.is_cause { "cause" } else { "victim" };
                rect class=(class) x="1" y=(top) rx="6" width=(right) height=(BOX_HEIGHT) {}
                @for (index, line) in node.lines.iter().enumerate() {
                    @let weight = if index == 0 { "bold" } else { "normal" };
                    text x="12" y=(top + 18 + 17 * index) font-weight=(weight) { (line) }
                }
                @if let Some(holder) = nodes.iter().position(|it| Some(it.actor) == node.held_by) {
                    (arc(row, holder, right + 2))
                }
            }
        } }
    }
}

/// An arrow between two rows, from and to the right `edge` of their boxes.
fn arc(waiter: usize, holder: usize, edge: usize) -> Markup {
    let (from, to) = (waiter * ROW + 48, holder * ROW + 16);
    let (tail, bend) = (edge + 10, edge + 48 + 24 * waiter.abs_diff(holder));
    html! {
        path d=(format!("M{edge} {from} C{bend} {from} {bend} {to} {tail} {to}")) {}
        polygon points=(format!("{edge},{to} {tail},{} {tail},{}", to - 5, to + 5)) {}
    }
}
