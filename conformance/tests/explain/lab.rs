//! The stacks of the hangs that the lab has found in stock Linux 6.1, each in `lab/FAULT.txt`.

use fabricheck_model::check::Search;
use fabricheck_model::linux::Fault;
use fabricheck_model::models::Setup;

use super::{explain, findings_page, names};

#[test]
fn each_hang_of_the_findings_page_has_its_fault_among_the_first_three() {
    let mut hangs = 0;
    for fault in findings_page::all_faults_of("6.1") {
        let verification =
            Setup::of_fault(Fault::find(fault).unwrap()).check(&mut Search::default());
        let found = verification.counterexamples().next().unwrap();
        // A late write, a leak or a loop of iscsid leaves no thread asleep in the kernel.
        if found.waits.iter().all(|wait| wait.at.is_none()) {
            continue;
        }
        let path = format!("{}/tests/explain/lab/{fault}.txt", env!("CARGO_MANIFEST_DIR"));
        let (status, report, text) = explain(std::fs::read(&path).expect(&path));
        let first = Vec::from_iter(names(&report["explanations"]).into_iter().take(3));
        assert!(status == 1 && first.contains(&fault), "{fault} is not in {first:?}\n{text}");
        hangs += 1;
    }
    assert!(hangs > 10);
}
