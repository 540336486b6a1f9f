//! A report as JUnit XML, for CI systems.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::document::{Case, Document, Finding, all_known};
use super::text::FullResult;
use super::{Verdict, escape};

pub(super) fn render(document: &Document) -> anyhow::Result<String> {
    let mut suite = TestSuite::new(format!("fabricheck {}", escape::line(&document.command)));
    let about = document.about.iter().map(|(key, value)| (escape::line(key), escape::line(value)));
    suite.add_properties(about);
    suite.add_test_cases(document.results().iter().map(|(case, found)| test_case(case, found)));
    suite.add_test_cases(document.all_shortfalls().iter().map(|shortfall| {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(escape::line(shortfall));
        TestCase::new("all that was asked for was judged", status)
    }));
    let mut report = quick_junit::Report::new("fabricheck");
    report.add_test_suite(suite);
    Ok(report.to_string()?)
}

/// JUnit has no warning, so a warned case passes with its account as output. A failure that the
/// baseline has must not turn CI red, nor count as a pass, so it is a skip.
fn test_case(case: &Case, findings: &[&Finding]) -> TestCase {
    let account = anstream::adapter::strip_str(&FullResult(case, findings).to_string()).to_string();
    let worst = findings.iter().rev().max_by_key(|finding| (finding.verdict, !finding.is_known()));
    let cause = worst.map(|finding| format!("{}: {}", finding.rule, finding.message));
    let mut message = escape::line(case.reason.as_ref().or(cause.as_ref()).unwrap_or(&case.title));
    let mut status = match case.verdict {
        Verdict::Passed | Verdict::Warned => TestCaseStatus::success(),
        Verdict::Skipped => TestCaseStatus::skipped(),
        Verdict::Failed if all_known(findings) => {
            message.insert_str(0, "known failure: ");
            TestCaseStatus::skipped()
        }
        Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(message);
    if case.verdict > Verdict::Warned {
        status.set_description(&account);
    }

    let name = escape::line(&case.name());
    let mut test = TestCase::new(&name, status);
    test.set_classname(name.split_once('/').map_or("fabricheck", |(group, _)| group));
    test.set_time(Duration::try_from_secs_f64(case.seconds).unwrap_or_default());
    if case.verdict == Verdict::Warned {
        test.set_system_out(account);
    }
    test
}
