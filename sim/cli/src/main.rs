//! The `ttsim` command.

mod checkpoint;
mod debug;
mod diff;
mod disasm;
mod doctor;
mod exec;
mod info;
mod library;
mod new;
mod noc;
mod progress;
mod replay;
mod run;
mod run_loop;
mod summary;
mod sweep;
mod terminal;
mod timings;
mod workload;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use std::process::ExitCode;
use terminal::Status;
use ttsim_job::Error;

/// A cycle-level simulator of Tensix chips
#[derive(Parser)]
#[command(name = "ttsim", version)]
enum Command {
    /// Run an ELF, an ELF for each core, or a job's TOML manifest
    Run(Box<run::Arguments>),
    /// Run a host program, such as a TT-NN script, with the simulator in place of a card
    Exec(Box<exec::Arguments>),
    /// Watch the signals of `ttsim exec`, as its child
    #[command(hide = true, name = exec::watchdog::SUBCOMMAND)]
    ExecWatchdog,
    /// Repeat a run that `ttsim exec --record` has saved, with no host program
    Replay(Box<replay::Arguments>),
    /// Start GDB on an ELF, a manifest, a recording, or the kernels of a host program
    Debug(debug::Arguments),
    /// Run an ELF, a manifest or a recording over a grid of settings, into one CSV file
    Sweep(Box<sweep::Arguments>),
    /// Run one point of a sweep, as a task of Slurm's does
    #[command(hide = true)]
    SweepPoint(sweep::Task),
    /// Compare the statistics of two runs, by region, by op and launch by launch
    Diff(diff::Arguments),
    /// Draw the grid of a chip or board, with each tile's kind and coordinates
    Info(info::Arguments),
    /// Show the RISC-V and Tensix instructions of an ELF or of single words
    Disasm(disasm::Arguments),
    /// List every latency, width and depth of a chip, with its source
    Timings(timings::Arguments),
    /// Write a small kernel project, with the C runtime and the examples
    New(new::Arguments),
    /// Check for the compiler, the library, TT-NN and SFPI, and say what to install
    Doctor(doctor::Arguments),
    /// Print a shell's completions
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Drive one NoC alone with synthetic traffic, and show its latency against load
    Noc(Box<noc::Arguments>),
}

fn completions(shell: clap_complete::Shell) -> Result<Status, Error> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "ttsim", &mut script);
    terminal::output(|out| out.write_all(&script))
}

fn dispatch(command: Command, matches: &ArgMatches) -> Result<Status, Error> {
    match command {
        Command::Run(arguments) => run::main(&arguments),
        Command::Exec(arguments) => exec::main(&arguments, matches.subcommand().map_or(matches, |(_, own)| own)),
        Command::ExecWatchdog => exec::watchdog::main(),
        Command::Replay(arguments) => replay::main(*arguments),
        Command::Debug(_) => debug::main(),
        Command::Sweep(arguments) => sweep::main(&arguments),
        Command::SweepPoint(task) => task.main(),
        Command::Diff(arguments) => diff::main(&arguments),
        Command::Info(arguments) => info::main(&arguments),
        Command::Noc(arguments) => noc::main(&arguments),
        Command::Disasm(arguments) => disasm::main(&arguments),
        Command::Timings(arguments) => timings::main(&arguments),
        Command::New(arguments) => new::main(&arguments),
        Command::Doctor(arguments) => doctor::main(&arguments),
        Command::Completions { shell } => completions(shell),
    }
}

fn main() -> ExitCode {
    terminal::survive_file_size_limit();
    let mut parser = ttsim_session::ignore_empty_variables(Command::command());
    let matches = parser.try_get_matches_from_mut(std::env::args_os());
    let outcome = match matches.and_then(|matches| Ok((Command::from_arg_matches(&matches)?, matches))) {
        Ok((command, matches)) => dispatch(command, &matches),
        Err(usage) => Err(ttsim_session::usage_error(&parser, &usage).unwrap_or_else(|| usage.exit())),
    };
    let status = outcome.unwrap_or_else(|error| {
        terminal::error(error);
        Status::BAD_INPUT
    });
    ExitCode::from(status.0)
}
