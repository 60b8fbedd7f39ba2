//! `ttsim timings`.

use crate::terminal::{self, Status};
use serde_json::{Value, json};
use std::io::{self, Write};
use ttsim_chip::Constant;
use ttsim_job::Error;
use ttsim_session::{ChipChoice, WhatIf};

#[derive(clap::Args)]
pub struct Arguments {
    /// List only the constants whose key contains this text, such as `dram.`
    filter: Option<String>,
    #[command(flatten)]
    chip: ChipChoice,
    /// Print JSON, which also includes a description of each constant
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    what_if: WhatIf,
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let spec = arguments.what_if.overrides()?.apply(arguments.chip.spec()?)?;
    let (mut constants, filter) = (spec.constants(), arguments.filter.as_deref().unwrap_or_default());
    constants.retain(|constant| constant.parameter.name.contains(&filter.to_lowercase()));
    if constants.is_empty() {
        return Err(Error::new(format_args!("no key contains `{filter}`")));
    }
    terminal::output(|out| {
        if !arguments.json {
            return write_table(out, &constants);
        }
        let constants: Vec<_> = constants.iter().map(as_json).collect();
        writeln!(out, "{:#}", json!({ "version": 2, "arch": spec.name, "constants": constants }))
    })
}

fn as_json(constant: &Constant) -> Value {
    let Constant { parameter, evidence, value } = constant;
    json!({
        "key": parameter.name,
        "value": value,
        "default": evidence.value,
        "kind": evidence.basis.name(),
        "fitted_to": evidence.basis.fitted_to().map(|rows| json!({ "table": rows.table, "group": rows.group })),
        "source": evidence.source,
        "meaning": parameter.meaning,
        "least": parameter.range.start(),
        "most": parameter.range.end(),
        "power_of_two": parameter.power_of_two,
    })
}

fn write_table(out: &mut dyn Write, constants: &[Constant]) -> io::Result<()> {
    let cells = |constant: &Constant| {
        let Constant { parameter, evidence, value } = constant;
        let steps = if parameter.power_of_two { " (2^n)" } else { "" };
        let range = format!("{}-{}{steps}", parameter.range.start(), parameter.range.end());
        let (kind, source) = if *value == evidence.value {
            let rows = evidence.basis.fitted_to().map(|rows| format!("{}, {}: ", rows.path(), rows.group));
            (evidence.basis.name().into(), rows.unwrap_or_default() + evidence.source)
        } else {
            ("set".into(), format!("instead of {}", evidence.value))
        };
        [parameter.name.into(), value.to_string(), range, kind, source]
    };
    let heading = ["key", "value", "range", "kind", "source"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(constants.iter().map(cells)).collect();
    let [a, b, c, d] = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter().try_for_each(|[key, value, range, kind, source]| {
        writeln!(out, "{key:a$}  {value:>b$}  {range:c$}  {kind:d$}  {source}")
    })
}
