//! The `ttsim` command.

mod checkpoint;
mod debug;
mod diff;
mod disasm;
mod doctor;
mod exec;
mod help;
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

/// A cycle-level simulator of Tenstorrent's Tensix chips
#[derive(Parser)]
#[command(name = "ttsim", version)]
enum Command {
    /// Run RISC-V programs on the simulated chip: one ELF, one ELF per core, or a job's TOML manifest
    #[command(after_help = help::RUN)]
    Run(Box<run::Arguments>),
    /// Run a host program, such as a TT-NN script, with the simulator in place of a card
    #[command(after_help = help::EXEC)]
    Exec(Box<exec::Arguments>),
    /// Watch the signals of `ttsim exec`, as its child
    #[command(hide = true, name = exec::watchdog::SUBCOMMAND)]
    ExecWatchdog,
    /// Replay a recording made by `ttsim exec --record`, without the host program
    #[command(after_help = help::REPLAY)]
    Replay(Box<replay::Arguments>),
    /// Debug an ELF, a manifest, a recording or a host program's kernels in GDB
    #[command(after_help = help::DEBUG)]
    Debug(debug::Arguments),
    /// Run an ELF, a manifest or a recording with every combination of some settings, and write a CSV file
    #[command(after_help = help::SWEEP)]
    Sweep(Box<sweep::Arguments>),
    /// Run one point of a sweep, as a Slurm task
    #[command(hide = true)]
    SweepPoint(sweep::Task),
    /// Compare the statistics of two runs by region, op and launch
    #[command(after_help = help::DIFF)]
    Diff(diff::Arguments),
    /// Draw the grid of a chip or board, with each tile's kind and coordinates
    #[command(after_help = help::INFO)]
    Info(info::Arguments),
    /// Disassemble the RISC-V and Tensix instructions in an ELF, or single instruction words
    #[command(after_help = help::DISASM)]
    Disasm(disasm::Arguments),
    /// List the chip's constants (latencies, widths and queue depths) and the source of each
    #[command(after_help = help::TIMINGS)]
    Timings(timings::Arguments),
    /// Create a kernel project with the C runtime and example kernels
    #[command(after_help = help::NEW)]
    New(new::Arguments),
    /// Check that the RISC-V compiler, libttsim.so, TT-NN and SFPI are installed, and say how to get them
    Doctor(doctor::Arguments),
    /// Print a tab-completion script for a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// Shell to print the script for
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Simulate one NoC with synthetic traffic, and show its latency at each load
    #[command(after_help = help::NOC)]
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
