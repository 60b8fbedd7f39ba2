//! The `ttsim run` or `ttsim replay` that all points of a sweep share.

use clap::parser::ValueSource;
use clap::{Arg, CommandFactory, FromArgMatches};
use std::env;
use std::ffi::OsString;
use ttsim_job::{Descriptor, Error};
use ttsim_traces::FileRoles;

/// The options that name one file or port, which the points would take from each other.
const FOR_ONE_RUN: [&str; 10] = [
    "stats",
    "stats-csv",
    "ops-csv",
    "visualizer",
    "profile",
    "perfetto",
    "noc-trace",
    "trace-file",
    "checkpoint",
    "gdb",
];

/// What the points will do.
pub struct Work {
    /// Of the programs and their inputs, or of the recording.
    pub checksum: u32,
    /// The chips and their links, which a file may describe.
    pub wiring: Option<String>,
    pub files: FileRoles,
    /// The caller's variables that stand for options, apart from those that the sweep turns into flags.
    pub variables: Vec<(OsString, OsString)>,
}

/// Loads what the command would, so that a mistake is reported once and not by every point.
pub fn load(command: &[OsString]) -> Result<Work, Error> {
    let whole = crate::Command::command();
    let options_of =
        |verb| Vec::from_iter(whole.find_subcommand(verb).into_iter().flat_map(clap::Command::get_arguments));
    let (options, own) = (options_of(command[0].as_os_str()), options_of("sweep".as_ref()));
    let names = options.iter().filter_map(|option| option.get_env());
    let names = names.filter(|&name| own.iter().all(|option| option.get_env() != Some(name)));
    let variables = names.filter_map(|name| Some((name.into(), env::var_os(name).filter(|value| !value.is_empty())?)));
    let variables: Vec<(OsString, OsString)> = variables.collect();

    let is_passed = |option: &Arg| variables.iter().any(|(name, _)| option.get_env() == Some(name));
    let parser = whole.clone().mut_subcommands(|it| it.mut_args(|it| if is_passed(&it) { it } else { it.env(None) }));
    let matches = parser.try_get_matches_from(["ttsim".into()].iter().chain(command)).map_err(usage_error)?;
    for option in options.iter().filter(|option| option.get_long().is_some_and(|long| FOR_ONE_RUN.contains(&long))) {
        let name = match matches.subcommand().and_then(|(_, given)| given.value_source(option.get_id().as_str())) {
            Some(ValueSource::EnvVariable) => option.get_env().unwrap_or_default().display().to_string(),
            Some(_) => format!("--{}", option.get_long().unwrap_or_default()),
            None => continue,
        };
        return Err(Error::new(format_args!(
            "{name} applies to a single run and cannot be used in a sweep; leave it out, or run one \
             point alone with --set"
        )));
    }

    let (checksum, machine, files) = match crate::Command::from_arg_matches(&matches).map_err(usage_error)? {
        crate::Command::Run(arguments) => arguments.start().map(|it| (it.run.checksum(), it.run.chip, it.files))?,
        crate::Command::Replay(arguments) => {
            arguments.open().map(|it| (it.checksum(), it.chip, arguments.file_roles()))?
        }
        _ => unreachable!("the command starts with run or replay"),
    };
    Ok(Work { checksum, wiring: Descriptor::Cluster.text(machine.cluster()), files, variables })
}

fn usage_error(usage: clap::Error) -> Error {
    let text = usage.render().to_string();
    let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
    Error::new(cause).within("in the options after -- or their environment variables")
}
