//! `ttsim exec`.

mod driver;
mod progress;
mod python;
mod staging;
mod status_line;
mod supervisor;
pub mod watchdog;

use crate::library::Library;
use crate::terminal::{self, Status};
use clap::ArgMatches;
use driver::Driver;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use supervisor::Supervisor;
use ttsim_debug::{LOG_BUFFERS, LOG_OPS, OWNS_BUFFER_LOG, OWNS_OP_LOG};
use ttsim_job::Error;
use ttsim_session::{HostConfig, SharedRun, Signal, variables};
use ttsim_traces::parse;

/// TT-Metalium gives its routers 15 seconds of the host's time to start, which many simulated chips can exceed.
const ROUTER_TIMEOUT: &str = "TT_METAL_FABRIC_ROUTER_SYNC_TIMEOUT_MS";
const ROUTER_TIMEOUT_MS: &str = "300000";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    library: Library,
    /// Emulate the kernel driver's /dev/tenstorrent, for tt-smi, JAX and other programs that do not use
    /// TT_METAL_SIMULATOR
    #[arg(long, env = "TTSIM_DRIVER", value_parser = parse::switch)]
    driver: bool,
    /// Do not show progress
    #[arg(short, long, env = variables::QUIET, value_parser = parse::switch)]
    quiet: bool,
    /// The host program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    config: HostConfig,
}

/// Runs the host program, and ends as it does unless only `--check` has failed. `matches` gave the `arguments`.
pub fn main(arguments: &Arguments, matches: &ArgMatches) -> Result<Status, Error> {
    let (library, config) = (arguments.library.find()?, &arguments.config);
    // The library would find these mistakes too, but only after the host has started up.
    let mut cluster = config.session.cluster()?;
    let driver = arguments.driver.then(|| Driver::find(&library, &arguments.command[0])).transpose()?;
    // Under a simulator TT-Metalium has no host memory for a remote chip's command queue.
    if driver.is_none() && std::env::var_os("TT_METAL_SLOW_DISPATCH_MODE").is_none() {
        cluster.put_all_on_pcie();
    }
    config.session.chip_options()?;
    config.file_roles(&arguments.command).input("the simulator's library", [&library]).check().map_err(Error::new)?;
    config.check(&cluster)?;

    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]);
    python::supply(&mut command)?;
    if std::env::var_os(LOG_OPS).is_none() {
        command.envs([(LOG_OPS, "1"), (OWNS_OP_LOG, "1")]);
    }
    // A recording may be checked later.
    if (config.session.checking.is_on() || config.record.is_some()) && std::env::var_os(LOG_BUFFERS).is_none() {
        command.envs([(LOG_BUFFERS, "1"), (OWNS_BUFFER_LOG, "1")]);
    }
    if !cluster.links().is_empty() && std::env::var_os(ROUTER_TIMEOUT).is_none() {
        command.env(ROUTER_TIMEOUT, ROUTER_TIMEOUT_MS);
    }
    for (name, value) in config.variables(matches, &cluster)? {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let supervisor =
        Supervisor::new().map_err(|error| Error::new(error).within("cannot supervise the host program"))?;
    let (run, messages) = SharedRun::supervise()?;
    match driver.zip(run.folder()) {
        Some((driver, folder)) => driver.present(&library, &cluster, folder, &mut command)?,
        None => _ = command.env("TT_METAL_SIMULATOR", staging::stage(&library, &cluster)?),
    }
    let ended = supervisor::relay_messages(messages, || {
        let supervise = || supervisor.run(command.envs(run.variable()));
        // Progress would only distract from a debugger's messages.
        let ended = match arguments.quiet || config.session.debugging.gdb.is_some() {
            true => supervise(),
            false => progress::show_during(&run, cluster.first().clock_mhz, supervise),
        };
        if ended.as_ref().is_ok_and(|ended| ended.signal() == Some(Signal::Terminate.number())) {
            run.terminate();
        }
        ended
    });
    let errors = run.errors();
    run.end_supervision();
    match ended {
        Ok(ended) if ended.success() && errors > 0 => Ok(SharedRun::fail_for_errors(errors)),
        Ok(ended) => Ok(ended.signal().map_or(Status(ended.code().unwrap_or(0) as u8), supervisor::die_of)),
        Err(failure) => {
            terminal::error(format_args!("cannot run {}: {failure}", arguments.command[0].display()));
            Ok(if failure.kind() == io::ErrorKind::NotFound { Status::NOT_FOUND } else { Status::CANNOT_EXECUTE })
        }
    }
}
