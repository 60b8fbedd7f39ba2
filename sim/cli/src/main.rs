//! The `ttsim` command.

mod checkpoint;
mod debuggers;
mod diff;
mod disasm;
mod doctor;
mod exec;
mod file_roles;
mod info;
mod library;
mod new;
mod noc;
mod options;
mod overrides;
mod profiling;
mod progress;
mod replay;
mod run;
mod session;
mod summary;
mod sweep;
mod terminal;
mod timings;

use clap::{CommandFactory, FromArgMatches, Parser};
use std::process::ExitCode;
use terminal::Status;

/// A cycle-level simulator of Tensix chips
#[derive(Parser)]
#[command(name = "ttsim", version)]
enum Command {
    /// Run an ELF, an ELF for each core, or a job's TOML manifest
    Run(Box<run::Arguments>),
    /// Run a host program, such as a TT-NN script, with the simulator in place of a card
    Exec(Box<exec::Arguments>),
    /// Repeat a run that `ttsim exec --record` has saved, with no host program
    Replay(Box<replay::Arguments>),
    /// Run an ELF, a manifest or a recording over a grid of settings, into one CSV file
    Sweep(Box<sweep::Arguments>),
    /// Run one point of a sweep, as a task of Slurm's does
    #[command(hide = true)]
    SweepPoint(sweep::Task),
    /// Compare the statistics of two runs, launch by launch
    Diff(diff::Arguments),
    /// Draw the grid of a chip or board, with each tile's kind and coordinates
    Info(options::ChipChoice),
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

fn parse() -> Result<Command, clap::Error> {
    // An empty variable is an unset one, as the shell's `NAME= command` intends.
    let is_empty = |name| std::env::var_os(name).is_some_and(|value| value.is_empty());
    let forget_if_empty =
        move |it: clap::Arg| if it.get_env().map(ToOwned::to_owned).is_some_and(is_empty) { it.env(None) } else { it };
    let command = Command::command().mut_subcommands(|command| command.mut_args(forget_if_empty));
    Command::from_arg_matches(&command.try_get_matches()?)
}

fn completions(shell: clap_complete::Shell) -> Result<Status, ttsim_job::Error> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "ttsim", &mut script);
    terminal::output(|out| out.write_all(&script))
}

fn main() -> ExitCode {
    terminal::survive_file_size_limit();
    let outcome = match parse() {
        Ok(Command::Run(arguments)) => run::main(&arguments),
        Ok(Command::Exec(arguments)) => exec::main(&arguments),
        Ok(Command::Replay(arguments)) => replay::main(&arguments),
        Ok(Command::Sweep(arguments)) => sweep::main(&arguments),
        Ok(Command::SweepPoint(task)) => task.main(),
        Ok(Command::Diff(arguments)) => diff::main(&arguments),
        Ok(Command::Info(chip)) => info::main(&chip),
        Ok(Command::Noc(arguments)) => noc::main(&arguments),
        Ok(Command::Disasm(arguments)) => disasm::main(&arguments),
        Ok(Command::Timings(arguments)) => timings::main(&arguments),
        Ok(Command::New(arguments)) => new::main(&arguments),
        Ok(Command::Doctor(arguments)) => doctor::main(&arguments),
        Ok(Command::Completions { shell }) => completions(shell),
        Err(usage) => match usage.render().to_string().strip_prefix("error: ") {
            Some(cause) => Err(ttsim_job::Error::new(cause.trim_end())),
            None => usage.exit(),
        },
    };
    let status = outcome.unwrap_or_else(|error| {
        terminal::error(error);
        Status::BAD_INPUT
    });
    ExitCode::from(status.0)
}
