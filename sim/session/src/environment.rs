//! Options as variables, which is how they reach the library inside a host program.

use crate::config::HostConfig;
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use std::collections::BTreeMap;
use std::env;
use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use ttsim_job::{Choice, Cluster, Error, Overrides};

/// Makes an empty variable an unset one, as the shell's `NAME= command` intends.
pub fn ignore_empty_variables(command: Command) -> Command {
    let is_empty = |arg: &Arg| arg.get_env().and_then(env::var_os).is_some_and(|value| value.is_empty());
    command.mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg }).mut_subcommands(ignore_empty_variables)
}

/// The error for bad usage of `command`, or `None` if it only asks for help. A bad value may have come from a
/// variable, so that is named beside the flag.
pub fn usage_error(command: &Command, usage: &clap::Error) -> Option<Error> {
    let bad_value = || {
        let flag = usage.get(ContextKind::InvalidArg)?.to_string();
        let flag = flag.split(' ').next()?;
        let mut args = command.get_subcommands().chain([command]).flat_map(Command::get_arguments);
        let variable = args.find(|arg| arg.get_long() == flag.strip_prefix("--"))?.get_env()?;
        let value = usage.get(ContextKind::InvalidValue)?.to_string();
        Some(format!("{flag} ({}) is {value:?}: {}", variable.display(), usage.source()?))
    };
    let other = || Some(usage.render().to_string().strip_prefix("error: ")?.trim_end().into());
    (usage.kind() == ErrorKind::ValueValidation).then(bad_value).flatten().or_else(other).map(Error::new)
}

fn declaration() -> Command {
    ignore_empty_variables(HostConfig::augment_args(Command::new("ttsim").no_binary_name(true)))
}

fn is_path(arg: &Arg) -> bool {
    matches!(arg.get_value_hint(), ValueHint::AnyPath | ValueHint::DirPath)
}

/// A host program may change its directory.
fn absolute(path: &OsStr) -> Result<OsString, Error> {
    std::path::absolute(path).map(OsString::from).map_err(|error| Error::new(error).within(path.display()))
}

impl HostConfig {
    /// What this process's variables ask for. Relative paths start from the present directory.
    pub fn from_environment() -> Result<Self, Error> {
        let (mut command, mut paths) = (declaration(), Vec::new());
        for arg in command.get_arguments().filter(|arg| is_path(arg)) {
            if let Some((flag, path)) = arg.get_long().zip(arg.get_env().and_then(env::var_os)) {
                paths.extend([format!("--{flag}").into(), absolute(&path)?]);
            }
        }
        let parsed = command.try_get_matches_from_mut(paths).and_then(|matches| Self::from_arg_matches(&matches));
        parsed.map_err(|usage| usage_error(&command, &usage).unwrap_or_else(|| Error::new(usage)))
    }

    /// The variables from which [`Self::from_environment`] makes this configuration again, each `None` if it is to be
    /// unset. `matches` is what it was parsed from, and `cluster` has its chips.
    pub fn variables(
        &self,
        matches: &ArgMatches,
        cluster: &Cluster,
    ) -> Result<BTreeMap<OsString, Option<OsString>>, Error> {
        let Choice { arch, board, harvest } = match cluster.chips() {
            [spec] => spec.choice(),
            _ => Choice { arch: Some(cluster.first().name.into()), ..self.session.chip.choice() },
        };
        let mut variables = BTreeMap::new();
        for arg in HostConfig::augment_args(Command::new("ttsim")).get_arguments() {
            let (id, Some(name)) = (arg.get_id().as_str(), arg.get_env()) else { continue };
            let is_given = matches.value_source(id).is_some_and(|source| source != ValueSource::DefaultValue);
            let delimiter = OsString::from(arg.get_value_delimiter().unwrap_or(',').to_string());
            let given = matches.get_raw(id).filter(|_| is_given).map(|values| Vec::from_iter(values).join(&delimiter));
            let value = match id {
                "arch" => arch.clone().map(OsString::from),
                "board" => board.clone().map(OsString::from),
                "harvest" => harvest.clone().map(OsString::from),
                // The files may be pipes, which have been read. The descriptor beside the library has the chips, and the
                // other values follow.
                "cluster" | "settings" => None,
                _ if !arg.get_action().takes_values() => matches.get_flag(id).then(|| "1".into()),
                _ if is_path(arg) => given.as_deref().map(absolute).transpose()?,
                _ => given,
            };
            variables.insert(name.into(), value);
        }
        let overrides = self.session.what_if.overrides()?.to_string();
        variables.insert(Overrides::SET.into(), (!overrides.is_empty()).then(|| overrides.into()));
        Ok(variables)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_has_the_variable_that_its_flag_suggests_and_a_help_text() {
        for arg in HostConfig::augment_args(Command::new("ttsim")).get_arguments() {
            let flag = arg.get_long().unwrap();
            let variable = format!("TTSIM_{}", flag.to_uppercase().replace('-', "_"));
            // `--set` adds to its variable, and so does not replace it as clap would.
            assert_eq!(arg.get_env().unwrap_or(Overrides::SET.as_ref()), variable.as_str());
            assert!(arg.get_help().is_some(), "{flag}");
        }
    }
}
