//! One search, for `bench/check.sh` to time: `search ours|unreduced|stateright MODEL [BOUND=N | FAULT]...`.
//! It prints the number of states, and whether anything is broken.

use fabricheck_model::check::Search;
use fabricheck_model::linux::Fault;
use fabricheck_model::models::{Entry, Setup};

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1));
    let [checker, model, options @ ..] = &words[..] else { panic!("name a checker and a model") };
    let entry = Entry::find(model).expect("a model of that name");
    let setup = options.iter().fold(Setup::new(entry), |setup, option| {
        let changed = match option.split_once('=') {
            Some((name, value)) => {
                let range = entry.bounds.iter().find(|it| it.bound.to_string() == name);
                setup.with_bound(range.expect("a bound").bound, value.parse().expect("a number"))
            }
            None => setup.with_fault(Fault::find(option).expect("a fault of that name")),
        };
        changed.expect("an option that suits the model")
    });
    let (states, is_broken) = if checker == "stateright" {
        (setup.second_opinion().expect("a model with invariants"), false)
    } else {
        let verification =
            setup.check(&mut Search { uses_symmetry: checker == "ours", ..Search::default() });
        (verification.status.states, !verification.is_verified())
    };
    println!("{states} {}", u8::from(is_broken));
}
