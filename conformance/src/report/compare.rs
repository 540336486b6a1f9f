//! Reports side by side, as tables that the terminal, Markdown and HTML all show.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::iter::once;

use super::document::{Column, Document, Finding};
use super::{Verdict, escape, text};

pub(super) struct Comparison<'a> {
    document: &'a Document,
    /// A report that stands alone is one column.
    columns: Vec<(Option<String>, Column)>,
}

pub(super) struct Table {
    pub title: &'static str,
    pub head: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// It has a row for each of many things, so a filter applies.
    pub is_long: bool,
}

pub(super) struct Cell {
    pub text: String,
    pub verdict: Option<Verdict>,
}

impl Cell {
    fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), verdict: None }
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn of(document: &'a Document) -> Self {
        let labelled = |column: &Column| (Some(column.label.clone()), column.clone());
        let mut columns: Vec<_> = document.columns.iter().map(labelled).collect();
        if columns.is_empty() {
            let (about, summary) = (document.about.clone(), document.summary);
            columns.push((None, Column { label: "Result".into(), about, summary }));
        }
        Self { document, columns }
    }

    pub(super) fn tables(&self) -> Vec<Table> {
        let tables = [self.totals(), self.rules(), self.cases()];
        tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }

    pub(super) fn markdown(&self) -> String {
        let mut out = String::new();
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        for table in self.tables() {
            out += &format!("## {}\n\n", table.title);
            out += &line(table.head.iter().map(|head| escape::markdown(head)).collect());
            out += &format!("|{}\n", "---|".repeat(table.head.len()));
            for row in &table.rows {
                let cell = |cell: &Cell| match cell.verdict {
                    Some(Verdict::Failed) => format!("**{}**", escape::markdown(&cell.text)),
                    _ => escape::markdown(&cell.text),
                };
                out += &line(row.iter().map(cell).collect());
            }
            out.push('\n');
        }
        out.trim_end().into()
    }

    pub(super) fn terminal(&self) -> String {
        let mut out = String::new();
        for table in self.tables() {
            let head: Vec<_> = table.head.iter().map(Cell::plain).collect();
            let rows = || once(&head).chain(&table.rows);
            let width =
                |at: usize| rows().map(|row| escape::line(&row[at].text).chars().count()).max();
            let mut widths: Vec<_> = (0..head.len() - 1).filter_map(width).collect();
            widths.push(0);
            out += &format!("{}\n", table.title);
            for row in rows() {
                for (cell, &width) in row.iter().zip(&widths) {
                    let style = cell.verdict.map(text::style).unwrap_or_default();
                    let _ = write!(out, "  {style}{:<width$}{style:#}", escape::line(&cell.text));
                }
                out.push('\n');
            }
            out.push('\n');
        }
        out.trim_end().into()
    }

    fn head(&self, first: &str) -> Vec<String> {
        once(first.into())
            .chain(self.columns.iter().map(|(_, column)| column.label.clone()))
            .collect()
    }

    fn row(&self, name: &str, cell: impl Fn(&Option<String>, &Column) -> Cell) -> Vec<Cell> {
        let cells = self.columns.iter().map(|(label, column)| cell(label, column));
        once(Cell::plain(name)).chain(cells).collect()
    }

    fn totals(&self) -> Table {
        let keys: BTreeSet<_> =
            self.columns.iter().flat_map(|(_, column)| column.about.keys()).collect();
        let about = keys.into_iter().map(|key| {
            self.row(key, |_, column| {
                Cell::plain(column.about.get(key).cloned().unwrap_or_default())
            })
        });
        let counts =
            self.document.summary.counts().into_iter().enumerate().map(|(at, (verdict, _))| {
                self.row(&verdict.to_string(), |_, column| {
                    let count = column.summary.counts()[at].1;
                    Cell { text: count.to_string(), verdict: (count > 0).then_some(verdict) }
                })
            });
        Table {
            title: "Totals",
            head: self.head(""),
            rows: about.chain(counts).collect(),
            is_long: false,
        }
    }

    fn rules(&self) -> Table {
        let mut by_rule = BTreeMap::<_, Vec<&Finding>>::new();
        for finding in &self.document.findings {
            by_rule.entry(&finding.rule).or_default().push(finding);
        }
        let mut by_rule = Vec::from_iter(by_rule);
        by_rule
            .sort_by_key(|(_, all)| std::cmp::Reverse(all.iter().map(|found| found.verdict).max()));
        let rows = by_rule.into_iter().map(|(rule, findings)| {
            let mut row = self.row(rule, |label, _| {
                let own = || findings.iter().filter(|finding| finding.column == *label);
                let verdict = own().map(|finding| finding.verdict).max();
                let worst = own().filter(|finding| Some(finding.verdict) == verdict);
                let cases = worst.map(|finding| &finding.case).collect::<BTreeSet<_>>().len();
                Cell {
                    text: verdict
                        .map(|verdict| format!("{verdict} in {cases}"))
                        .unwrap_or_default(),
                    verdict,
                }
            });
            let requirement = &findings[0].requirement;
            let dagger = if requirement.interpreted { "†" } else { "" };
            row.push(Cell::plain(format!(
                "{}{dagger}: {}",
                requirement.level, requirement.wording
            )));
            row
        });
        let head = [self.head("Rule"), vec!["Requirement".into()]].concat();
        Table {
            title: "Broken rules, and in how many cases",
            head,
            rows: rows.collect(),
            is_long: true,
        }
    }

    fn cases(&self) -> Table {
        let mut by_id = BTreeMap::<_, BTreeMap<_, _>>::new();
        for case in &self.document.cases {
            by_id.entry(&case.id).or_default().insert(&case.column, case.verdict);
        }
        by_id.retain(|_, verdicts| verdicts.values().any(|&verdict| verdict > Verdict::Skipped));
        let rows = by_id.into_iter().map(|(id, verdicts)| {
            self.row(id, |label, _| {
                let verdict = verdicts.get(label).copied();
                Cell {
                    text: verdict.map_or("not run".into(), |verdict| verdict.to_string()),
                    verdict,
                }
            })
        });
        let title = "Cases that failed, warned or were inconclusive";
        Table { title, head: self.head("Case"), rows: rows.collect(), is_long: true }
    }
}
