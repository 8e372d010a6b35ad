//! Random well-typed programs, each of which must give one result on every device and at every level of optimization.
//! See CONTRIBUTING.md for the variables that ask for a longer run.

mod arrays;
mod choices;
mod irregular;
mod scalars;
mod scope;
mod statements;
mod verdict;

use std::env;
use std::ops::Range;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

use self::choices::Choices;
use self::statements::program;
use self::verdict::{Judge, Verdict};

const SEEDS: Range<u64> = 0..40;
const SHRINKING_TRIES: usize = 600;

fn main() -> ExitCode {
    let seeds = env::var("SHIMMER_SEEDS").map_or(SEEDS, |range| {
        let ends = range.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
        ends.expect("SHIMMER_SEEDS is a range such as 0..1000")
    });
    let arguments = Arguments::from_args();
    let shows = arguments.nocapture;
    let trials = seeds.map(|seed| Trial::test(format!("random::{seed}"), move || try_seed(seed, shows)));
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

fn try_seed(seed: u64, shows: bool) -> Result<(), Failed> {
    let (mut judge, mut choices) = (Judge::new(), Choices::random(seed));
    let whole = program(&mut choices);
    if shows {
        println!("{whole}");
    }
    let Err(verdict) = judge.judge(&whole) else { return Ok(()) };
    judge.keep_to(&verdict);
    let mut seen = std::collections::HashSet::new();
    let fails_alike = |choices: &mut Choices| {
        let program = program(choices);
        seen.insert(program.clone()) && judge.judge(&program).is_err_and(|found| found.is_like(&verdict))
    };
    let tries = if verdict.is_slow() { 0 } else { SHRINKING_TRIES };
    let small = program(&mut Choices::replay(choices.shrink(tries, fails_alike)));
    let Verdict { way, what, detail } = judge.judge(&small).err().unwrap_or(verdict);
    Err(format!("{way}: {what}\n{detail}\n{small}").into())
}
