//! Runs seeded Tensix programs on two `libttsim.so` files and compares what they leave in L1.

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use ttsim_isa::Arch;
use ttsim_suite::differential::{GENERATORS, Generator, Simulator, Verdict, compare, serve_if_worker};

/// How many failures, and how many kinds of refusal, are described for each unit.
const DESCRIBED: usize = 5;

/// Runs seeded Tensix programs on two simulators and compares their results.
///
/// Exits with 1 if a case differs, or if no case of a unit could be compared.
#[derive(Parser)]
struct Options {
    /// The libttsim.so under test.
    ours: PathBuf,
    /// The libttsim.so that gives the right values.
    theirs: PathBuf,
    /// The chip. Wormhole has cases for the FPU and the SFPU only.
    #[arg(long, default_value = "blackhole", value_parser = arch())]
    arch: Arch,
    /// Runs THEIRS with TTSIM_PLAIN=1, to compare this project's library with its own reference mode.
    #[arg(long)]
    plain: bool,
    /// The seed of the first case; each further case takes the next.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Cases for each unit.
    #[arg(long, default_value_t = 100)]
    cases: u64,
    /// Only this unit's cases. May be repeated.
    #[arg(long, value_parser = PossibleValuesParser::new(GENERATORS.iter().map(|generator| generator.unit)))]
    unit: Vec<String>,
    /// Lists the instructions of each case that is described as failed.
    #[arg(long)]
    listing: bool,
}

fn arch() -> impl TypedValueParser<Value = Arch> {
    PossibleValuesParser::new(Arch::ALL.map(Arch::name))
        .try_map(|name| Arch::ALL.into_iter().find(|arch| arch.name() == name).ok_or("no such chip"))
}

fn main() -> ExitCode {
    match serve_if_worker().unwrap_or_else(|| run(&Options::parse())) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("differential: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(options: &Options) -> io::Result<bool> {
    let (mut ours, mut theirs) = (
        Simulator::new(options.arch, &options.ours, false),
        Simulator::new(options.arch, &options.theirs, options.plain),
    );
    let mut passed = true;
    for generator in GENERATORS {
        let named = options.unit.iter().any(|unit| unit == generator.unit);
        if !generator.chips.contains(&options.arch) {
            if named {
                return Err(io::Error::other(format!("{} has no cases for {}", generator.unit, options.arch.name())));
            }
        } else if named || options.unit.is_empty() {
            passed &= run_unit(options, generator, &mut ours, &mut theirs)?;
        }
    }
    Ok(passed)
}

fn run_unit(
    options: &Options,
    generator: &Generator,
    ours: &mut Simulator,
    theirs: &mut Simulator,
) -> io::Result<bool> {
    let (mut equal, mut blank, mut different, mut refusals) = (0, 0, 0, BTreeMap::<String, u64>::new());
    for seed in (0..options.cases).map(|index| options.seed.wrapping_add(index)) {
        let case = generator.case(options.arch, seed);
        match compare(&case, ours, theirs)? {
            Verdict::Equal => equal += 1,
            Verdict::Blank => blank += 1,
            Verdict::Refused(why) => *refusals.entry(why).or_default() += 1,
            Verdict::Different(how) => {
                different += 1;
                if different <= DESCRIBED {
                    println!("--unit {} --seed {seed} --cases 1: {}\n{how}", generator.unit, case.summary());
                    if options.listing {
                        println!("{}", case.listing());
                    }
                }
            }
        }
    }
    let refused: u64 = refusals.values().sum();
    println!("{}: {equal} equal, {blank} equal but blank, {different} different, {refused} refused", generator.unit);
    let mut refusals = Vec::from_iter(refusals);
    refusals.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (why, count) in refusals.iter().take(DESCRIBED) {
        println!("  {count:5} refused: {why}");
    }
    Ok(different == 0 && equal > 0)
}
