//! The options that `run` and `exec` share. Each is also a variable, which is how the library receives it.

use crate::debuggers::Debugging;
use crate::overrides::WhatIf;
use crate::profiling::Profiling;
use std::ffi::OsString;
use std::path::PathBuf;
use ttsim_debug::Suppression;
use ttsim_job::{ChipSpec, Choice, Error, Folder, Options, Overrides};
use ttsim_traces::typed;

pub const ARCH: &str = "TTSIM_ARCH";
const BOARD: &str = "TTSIM_BOARD";
const HARVEST: &str = "TTSIM_HARVEST";
pub const MAX_CYCLES: &str = "TTSIM_MAX_CYCLES";
pub const THREADS: &str = "TTSIM_THREADS";
const PLAIN: &str = "TTSIM_PLAIN";
const JITTER: &str = "TTSIM_JITTER";
const INSTANT: &str = "TTSIM_INSTANT";
const CHECK: &str = "TTSIM_CHECK";
const SUPPRESS: &str = "TTSIM_SUPPRESS";
const CHECK_LOG: &str = "TTSIM_CHECK_LOG";

#[derive(clap::Args)]
pub struct ChipChoice {
    /// The chip: blackhole or wormhole [default: the board's, or blackhole]
    #[arg(long, env = ARCH, value_name = "CHIP")]
    arch: Option<String>,
    /// The board: p100, p150 or n150 [default: a chip with all its Tensix tiles and DRAM]
    #[arg(long, env = BOARD)]
    board: Option<String>,
    /// What is fused off: a Tensix mask such as 0xc0, or lists such as columns=7,10,dram=3 or rows=3,11
    #[arg(long, env = HARVEST, value_name = "TILES")]
    harvest: Option<String>,
}

impl ChipChoice {
    pub fn choice(&self) -> Choice {
        Choice { arch: self.arch.clone(), board: self.board.clone(), harvest: self.harvest.clone() }
    }

    pub fn spec(&self) -> Result<ChipSpec, Error> {
        self.choice().spec().map_err(Error::new)
    }
}

#[derive(clap::Args)]
pub struct Simulation {
    #[command(flatten)]
    pub chip: ChipChoice,
    /// Stop with status 124 after this many cycles
    #[arg(long, env = MAX_CYCLES, value_name = "N", value_parser = typed::number::<u64>)]
    pub max_cycles: Option<u64>,
    /// Host threads to use; results do not depend on it
    #[arg(long, env = THREADS, value_name = "N", value_parser = typed::threads)]
    threads: Option<usize>,
    /// Step every cycle, with scalar arithmetic: slow, and with the same results
    #[arg(long, env = PLAIN, value_parser = typed::switch)]
    plain: bool,
    /// Let the coprocessor's units finish at once, which tells a bug in values from one in timing
    #[arg(long, env = INSTANT, value_parser = typed::switch)]
    instant: bool,
    /// Look for races, misused circular buffers and bad addresses
    #[arg(long, env = CHECK, value_parser = typed::switch)]
    pub check: bool,
    /// Findings to leave out: KIND, FILE, FILE:LINE, FUNCTION(), or KIND@ and one of those places
    #[arg(long, env = SUPPRESS, value_name = "LIST", value_delimiter = ',')]
    pub suppress: Vec<Suppression>,
    /// Append findings to this file as well
    #[arg(long, env = CHECK_LOG, value_name = "FILE")]
    pub check_log: Option<PathBuf>,
    /// Delay NoC and DRAM traffic at random, within what the hardware allows; a seed always gives the same run
    #[arg(long, env = JITTER, value_name = "SEED", value_parser = typed::number::<u64>)]
    jitter: Option<u64>,
    /// Let the guest read and write the files in this folder, by semihosting
    #[arg(long, env = Folder::VARIABLE, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    files: Option<PathBuf>,
    #[command(flatten)]
    pub profiling: Profiling,
    #[command(flatten)]
    pub what_if: WhatIf,
    #[command(flatten)]
    pub debugging: Debugging,
}

impl Simulation {
    /// The chosen chip, with the overrides.
    pub fn spec(&self) -> Result<ChipSpec, Error> {
        self.what_if.overrides()?.apply(self.chip.spec()?)
    }

    /// How to simulate it.
    pub fn chip_options(&self) -> Result<Options, Error> {
        let threads = self.threads.unwrap_or(Options::default().threads);
        let files = self.files.as_deref().map(Folder::allow).transpose()?;
        Ok(Options { plain: self.plain, instant: self.instant, jitter: self.jitter, threads, files })
    }

    /// The options as variables, each in its one spelling, or `None` if it is to be unset.
    pub fn variables(&self) -> Result<Vec<(&'static str, Option<OsString>)>, Error> {
        let suppress = self.suppress.iter().map(Suppression::to_string).reduce(|all, next| all + "," + &next);
        let Choice { arch, board, harvest } = self.spec()?.choice();
        let mut variables = vec![
            (ARCH, arch.map(OsString::from)),
            (BOARD, board.map(OsString::from)),
            (HARVEST, harvest.map(OsString::from)),
            (MAX_CYCLES, self.max_cycles.map(|cycles| cycles.to_string().into())),
            (THREADS, self.threads.map(|threads| threads.to_string().into())),
            (PLAIN, self.plain.then(|| "1".into())),
            (INSTANT, self.instant.then(|| "1".into())),
            (CHECK, self.check.then(|| "1".into())),
            (SUPPRESS, suppress.map(OsString::from)),
            (CHECK_LOG, anchored(&self.check_log)?),
            (Folder::VARIABLE, anchored(&self.files)?),
            (JITTER, self.jitter.map(|seed| seed.to_string().into())),
            (
                Overrides::SET,
                Some(self.what_if.overrides()?.to_string().into()).filter(|list: &OsString| !list.is_empty()),
            ),
            (Overrides::SETTINGS, None),
        ];
        variables.extend(self.profiling.outputs().variables());
        variables.extend(self.debugging.variables()?);
        Ok(variables)
    }
}

/// A path as the value of a variable, which holds though the host program may change its directory.
pub fn anchored(path: &Option<PathBuf>) -> Result<Option<OsString>, Error> {
    path.as_ref().map(|path| std::path::absolute(path).map(OsString::from)).transpose().map_err(Error::new)
}
