//! A report as one HTML page that loads nothing else.

mod conversation;
mod counterexample;

use std::fmt::{self, Display, Formatter};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::compare::Comparison;
use super::document::{Case, Document, Finding};
use super::escape::Html;
use super::{Ledger, Verdict};

const IN_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-');

pub(super) struct Page<'a>(pub &'a Document, pub &'a Ledger);

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let document = self.0;
        let (command, version) = (Html(&document.command), Html(&document.version));
        writeln!(f, "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">")?;
        writeln!(f, "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">")?;
        writeln!(f, "<link rel=\"icon\" href=\"data:,\"><title>fabricheck {command}</title>")?;
        writeln!(f, "<style>\n{}</style>", include_str!("page.css"))?;
        writeln!(f, "<h1>fabricheck {command} <small>version {version}</small></h1>")?;
        definitions(f, "about", &document.about)?;
        for shortfall in document.all_shortfalls() {
            writeln!(f, "<p class=\"inconclusive\"><b>Incomplete:</b> {}</p>", Html(shortfall))?;
        }
        controls(f, document)?;
        if !document.columns.is_empty() {
            comparison(f, document)?;
        }

        let mut results = document.results();
        results.sort_by_key(|(case, _)| std::cmp::Reverse(case.verdict));
        writeln!(f, "<h2>Cases</h2><p id=\"nothing\" hidden>No case matches the filter.</p>")?;
        for (index, (result, findings)) in results.iter().enumerate() {
            case(f, result, findings, index < 3 && result.verdict == Verdict::Failed)?;
        }
        ledger(f, document, self.1)?;
        writeln!(f, "<script>\n{}</script></html>", include_str!("page.js"))
    }
}

fn definitions(
    f: &mut Formatter<'_>,
    class: &str,
    rows: impl IntoIterator<Item = (impl Display, impl Display)>,
) -> fmt::Result {
    write!(f, "<dl class=\"{class}\">")?;
    for (term, text) in rows {
        write!(f, "<dt>{}</dt><dd>{}</dd>", Html(term), Html(text))?;
    }
    writeln!(f, "</dl>")
}

/// The totals, each of which shows or hides its cases, and the filter.
fn controls(f: &mut Formatter<'_>, document: &Document) -> fmt::Result {
    writeln!(f, "<nav>")?;
    let mut counts = document.summary.counts();
    counts.sort_by_key(|&(verdict, _)| std::cmp::Reverse(verdict));
    for (verdict, count) in counts {
        let class = if count == 0 { "none".into() } else { verdict.to_string() };
        let switch = format!("<input type=\"checkbox\" value=\"{verdict}\" checked>");
        writeln!(f, "<label class=\"total {class}\">{switch}<b>{count}</b> {verdict}</label>")?;
    }
    let hint = "Filter by case, rule or text";
    writeln!(
        f,
        "<input id=\"filter\" type=\"search\" placeholder=\"{hint}\" aria-label=\"{hint}\">"
    )?;
    writeln!(f, "</nav>")
}

fn comparison(f: &mut Formatter<'_>, document: &Document) -> fmt::Result {
    for table in Comparison::of(document).tables() {
        writeln!(f, "<h2>{}</h2><div class=\"wide\"><table><thead><tr>", table.title)?;
        table.head.iter().try_for_each(|head| write!(f, "<th>{}</th>", Html(head)))?;
        writeln!(f, "</tr></thead><tbody>")?;
        for row in &table.rows {
            write!(f, "<tr{}>", if table.is_long { " data-filtered" } else { "" })?;
            for cell in row {
                let class = cell.verdict.map(|verdict| verdict.to_string()).unwrap_or_default();
                write!(f, "<td class=\"{class}\">{}</td>", Html(&cell.text))?;
            }
            writeln!(f, "</tr>")?;
        }
        writeln!(f, "</tbody></table></div>")?;
    }
    Ok(())
}

fn case(f: &mut Formatter<'_>, case: &Case, findings: &[&Finding], open: bool) -> fmt::Result {
    let (verdict, open) = (case.verdict, if open { " open" } else { "" });
    writeln!(f, "<details class=\"case\" data-filtered data-verdict=\"{verdict}\"{open}>")?;
    writeln!(
        f,
        "<summary><span class=\"mark {verdict}\">{verdict}</span> <code>{}</code> \
         <span class=\"title\">{}</span> <span class=\"time\">{:.2} s</span></summary>",
        Html(case.name()),
        Html(case.reason.as_ref().unwrap_or(&case.title)),
        case.seconds,
    )?;
    if case.reason.is_some() {
        writeln!(f, "<p>{}</p>", Html(&case.title))?;
    }
    findings.iter().try_for_each(|found| finding(f, found))?;
    conversation::render(f, &case.exchanges, findings)?;
    if let Some(command) = &case.rerun {
        writeln!(f, "<h3>Run it alone</h3><pre class=\"command\">{}</pre>", Html(command))?;
    }
    writeln!(f, "</details>")
}

fn finding(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    definitions(f, &format!("finding {}", finding.verdict), finding.rows())?;
    let repeats_from = finding.extra.get("repeats_from").and_then(serde_json::Value::as_u64);
    counterexample::steps(f, finding.list("trace"), repeats_from)?;
    counterexample::wait_graph(f, finding.list("waits"))?;
    if let Some(details) = finding.details() {
        writeln!(f, "<pre>{}</pre>", Html(details))?;
    }
    for file in finding.list("files").iter().filter_map(|file| file.as_str()) {
        let link = utf8_percent_encode(file, IN_LINK);
        writeln!(f, "<a class=\"file\" href=\"./{link}\">{}</a>", Html(file))?;
    }
    Ok(())
}

fn ledger(f: &mut Formatter<'_>, document: &Document, ledger: &Ledger) -> fmt::Result {
    writeln!(f, "<h2>Rules</h2><details id=\"ledger\"><summary>The ledger of all")?;
    writeln!(f, "{} rules; † marks a level that is our reading</summary>", ledger.entries().len())?;
    writeln!(
        f,
        "<div class=\"wide\"><table><thead><tr><th>Rule</th><th>Level</th><th>Wording</th>"
    )?;
    writeln!(f, "<th>Judged by</th><th>Cases</th><th>Findings here</th></tr></thead><tbody>")?;
    for entry in ledger.entries() {
        let found = || document.findings.iter().filter(|finding| finding.rule == entry.id);
        let worst = found().map(|finding| finding.verdict).max();
        writeln!(
            f,
            "<tr data-filtered><td><code>{}</code></td><td>{}</td><td>{}</td><td>{}</td><td>{}</td>\
             <td class=\"{}\">{}</td></tr>",
            entry.id,
            entry.marked_level(),
            Html(entry.wording),
            Html(&entry.judge),
            Html(entry.cases.join(", ")),
            worst.map(|verdict| verdict.to_string()).unwrap_or_default(),
            worst.map(|_| found().count().to_string()).unwrap_or_default(),
        )?;
    }
    writeln!(f, "</tbody></table></div></details>")
}
