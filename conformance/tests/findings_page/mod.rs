//! The faults that `check --linux` finds, as the manual lists them.

const PAGE: &str = include_str!("../../../docs/findings.md");

/// The headings of the tables, and the transports of their faults.
pub const TABLES: [(&str, &str); 3] =
    [("Linux's iSER target", "iser"), ("Linux over TCP", "tcp"), ("Linux's SRP target", "srp")];

fn faults_of(release: &str, heading: &str) -> Vec<&'static str> {
    let section = PAGE.split("\n## ").find(|it| it.starts_with(heading)).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `"));
    let rows = rows.map(|row| row.split_once("` | ").unwrap());
    let has_it = |rest: &str| rest.split(" | ").next().unwrap().split(", ").any(|it| it == release);
    let faults = Vec::from_iter(rows.filter(|(_, rest)| has_it(rest)).map(|(fault, _)| fault));
    assert!(!faults.is_empty(), "{heading} lists no fault of {release}");
    faults
}

/// Those of all tables.
pub fn all_faults_of(release: &str) -> Vec<&'static str> {
    TABLES.iter().flat_map(|(heading, _)| faults_of(release, heading)).collect()
}
