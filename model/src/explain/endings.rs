//! Every way in which each fault can leave a model's threads.
//!
//! Finding them takes the checker seconds, so `endings.tsv` keeps the moves of each run, and they are
//! made again in the model. A test holds the file to the checker, and a fault that it lacks is searched.

use crate::check::{Counterexample, Search};
use crate::linux::Fault;
use crate::models::{Bound, Entry, Setup};

/// A line for each ending: the model, the fault, the processors, the broken property and the moves.
const SAVED: &str = include_str!("endings.tsv");

/// Connections share a completion queue with one, and each has its own with three.
const PROCESSORS: [u8; 2] = [3, 1];

pub(super) fn endings(model: &'static Entry, fault: Fault) -> Vec<Counterexample> {
    let endings = |setup| saved(&setup).unwrap_or_else(|| search(&setup));
    setups(model, fault).into_iter().flat_map(endings).collect()
}

fn search(setup: &Setup) -> Vec<Counterexample> {
    let search = &mut Search::default();
    match setup.fault().and_then(Fault::rests_on) {
        // Its further endings would be those of the fault that it rests on.
        Some(_) => setup.check(search).counterexamples().take(1).cloned().collect(),
        None => setup.endings(search),
    }
}

fn setups(model: &'static Entry, fault: Fault) -> Vec<Setup> {
    let Ok(setup) = Setup::new(model).with_fault(fault) else { return Vec::new() };
    let with = |processors| setup.clone().with_bound(Bound::Processors, processors).ok();
    let all: Option<Vec<_>> = PROCESSORS.into_iter().map(with).collect();
    all.unwrap_or_else(|| vec![setup])
}

fn start_of_lines(setup: &Setup) -> String {
    let processors = setup.bounds().get(&Bound::Processors).unwrap_or(&1);
    format!("{}\t{}\t{processors}\t", setup.entry().name, setup.fault().map_or("", Fault::name))
}

fn saved(setup: &Setup) -> Option<Vec<Counterexample>> {
    let start = start_of_lines(setup);
    let ending = |line: &str| {
        let (property, moves) = line.split_once('\t')?;
        setup.retrace(property, &moves.split('\t').map(str::to_owned).collect::<Vec<_>>())
    };
    let lines = SAVED.lines().filter_map(|line| line.strip_prefix(&start));
    lines.map(ending).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_saved_endings_are_those_that_the_checker_finds() {
        let (mut file, mut are_equal) = (String::new(), true);
        for model in Entry::all().iter().filter(|model| !model.places.is_empty()) {
            for setup in model.faults.iter().flat_map(|&fault| setups(model, fault)) {
                let found = search(&setup);
                for ending in &found {
                    let moves = ending.steps.iter().map(|step| step.name.as_str());
                    let line = Vec::from_iter([ending.property].into_iter().chain(moves));
                    file += &format!("{}{}\n", start_of_lines(&setup), line.join("\t"));
                }
                are_equal &= saved(&setup) == Some(found);
            }
        }
        if file != SAVED {
            let path = std::env::temp_dir().join("endings.tsv");
            std::fs::write(&path, file).unwrap();
            panic!("run: cp {} model/src/explain/", path.display());
        }
        assert!(are_equal, "a saved run does not end as the checker's did");
    }
}
