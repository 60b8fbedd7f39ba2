//! Other values for a chip's constants: `key=value` lists, settings files, and grids of them.

use crate::error::{Error, Result, bail, ensure};
use crate::text::{self, at_line};
use crate::{RetiredKey, names};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::str::FromStr;
use toml::de::{DeTable, DeValue};
use ttsim_chip::{Arch, ChipSpec, Cluster};
use ttsim_traces::{Parameter, Parameters, parse};

const LIMIT_MIB: u64 = 1;

/// Values to simulate in the place of a chip's own. Each lies in its row's range.
///
/// ```
/// # use ttsim_job::{ChipSpec, Overrides};
/// let overrides: Overrides = "noc.hop_cycles=5, chip.clock_mhz=1_000".parse()?;
/// assert_eq!(overrides.apply(ChipSpec::named("blackhole")?)?.clock_mhz, 1000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    values: BTreeMap<&'static str, u32>,
    retired: BTreeSet<RetiredKey>,
}

impl Overrides {
    /// The variable that holds a list of `key=value`.
    pub const SET: &str = "TTSIM_SET";
    /// The variable that names a settings file.
    pub const SETTINGS: &str = "TTSIM_SETTINGS";

    /// Sets a key, such as `noc.hop_cycles`.
    pub fn set(&mut self, key: &str, value: u32) -> Result<()> {
        let row = row(key)?;
        self.values.insert(row.name, possible(&row, value.into())?);
        Ok(())
    }

    /// Parses the `key=value` list of a stored file, in which a retired key is no error.
    pub(crate) fn from_stored(list: &str) -> Result<Self> {
        let retired = |item: &str| RetiredKey::find(item.split_once('=')?.0);
        let current: Vec<_> = list.split(',').filter(|item| retired(item).is_none()).collect();
        Ok(Self { retired: list.split(',').filter_map(retired).collect(), ..current.join(",").parse()? })
    }

    /// The retired keys that a stored file named, which are ignored.
    pub fn retired(&self) -> impl Iterator<Item = RetiredKey> {
        self.retired.iter().copied()
    }

    /// These, and then `later`, which win.
    #[must_use]
    pub fn then(mut self, later: &Self) -> Self {
        self.values.extend(&later.values);
        self.retired.extend(&later.retired);
        self
    }

    /// Reads a settings file.
    pub fn read(path: &Path) -> Result<Self> {
        let (axes, retired) = read_axes(path, false)?;
        Ok(Self { values: axes.into_iter().map(|axis| (axis.key, axis.values[0])).collect(), retired })
    }

    /// Those of a settings file, if one is named, and then those of [`Self::SET`].
    pub fn of_environment(file: Option<&Path>) -> Result<Self> {
        let list = std::env::var_os(Self::SET).unwrap_or_default();
        let listed = list.to_string_lossy().parse().map_err(|error: Error| error.within(Self::SET))?;
        Ok(file.map(Self::read).transpose()?.unwrap_or_default().then(&listed))
    }

    /// The chip with these values, unless they contradict each other or the chip's others.
    pub fn apply(&self, mut spec: ChipSpec) -> Result<ChipSpec> {
        spec.visit(&mut |row, value| *value = self.values.get(row.name).copied().unwrap_or(*value));
        match spec.contradiction() {
            Some(contradiction) => bail!("{contradiction}"),
            None => Ok(spec),
        }
    }

    /// The same for each chip of a cluster.
    pub fn apply_to_all(&self, cluster: Cluster) -> Result<Cluster> {
        cluster.try_map(|spec| self.apply(spec))
    }
}

impl FromStr for Overrides {
    type Err = Error;

    /// Takes `key=value`, or several with commas between them.
    fn from_str(list: &str) -> Result<Self> {
        let mut overrides = Self::default();
        for item in list.split(',').filter(|item| !item.trim().is_empty()) {
            let (row, value) = assignment(item)?;
            overrides.values.insert(row.name, number(&row, value)?);
        }
        Ok(overrides)
    }
}

impl fmt::Display for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.values.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
    }
}

/// The values that one key takes in a sweep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The key.
    pub key: &'static str,
    /// One value or more, each in the key's range.
    pub values: Vec<u32>,
}

impl Axis {
    /// Reads a settings file in which a key may have an array of values. Retired keys are returned apart.
    pub fn read_all(path: &Path) -> Result<(Vec<Self>, BTreeSet<RetiredKey>)> {
        read_axes(path, true)
    }
}

impl FromStr for Axis {
    type Err = Error;

    /// Takes `key=value,value`.
    fn from_str(text: &str) -> Result<Self> {
        let (row, values) = assignment(text)?;
        Ok(Self { key: row.name, values: values.split(',').map(|value| number(&row, value)).collect::<Result<_>>()? })
    }
}

/// Every chip has the same rows.
fn row(key: &str) -> Result<Parameter> {
    let constants = ChipSpec::of(Arch::Blackhole).constants();
    if let Some(constant) = constants.iter().find(|constant| constant.parameter.name.eq_ignore_ascii_case(key)) {
        return Ok(constant.parameter.clone());
    }
    if let Some(RetiredKey { key, successor }) = RetiredKey::find(key) {
        bail!("the key {key} is retired; it was replaced by {successor}");
    }
    let keys: Vec<_> = constants.iter().map(|constant| constant.parameter.name).collect();
    // People leave out the unit, or guess the wrong one.
    let field = |key: &str| key.rsplit('.').next().unwrap_or(key).to_lowercase();
    let same_name: Vec<_> = keys.iter().copied().filter(|known| field(known) == field(key)).collect();
    let nearest = names::nearest(key, if same_name.is_empty() { &keys } else { &same_name }).unwrap_or_default();
    bail!("unknown key `{key}`; the nearest is `{nearest}` (`ttsim timings` lists them all)")
}

fn assignment(text: &str) -> Result<(Parameter, &str)> {
    let Some((key, value)) = text.split_once('=') else { bail!("`{}` is not of the form key=value", text.trim()) };
    Ok((row(key.trim())?, value))
}

fn number(row: &Parameter, text: &str) -> Result<u32> {
    let value: u64 = parse::number(text).map_err(|_| impossible(row, format_args!("`{}`", text.trim())))?;
    possible(row, value.into())
}

fn possible(row: &Parameter, value: i128) -> Result<u32> {
    let fits = |value: &u32| row.range.contains(value) && (!row.power_of_two || value.is_power_of_two());
    u32::try_from(value).ok().filter(fits).ok_or_else(|| impossible(row, value))
}

fn impossible(row: &Parameter, value: impl fmt::Display) -> Error {
    let kind = if row.power_of_two { "a power of two" } else { "a whole number" };
    let (name, least, most) = (row.name, row.range.start(), row.range.end());
    Error::new(format_args!("{name} cannot be {value}: it must be {kind} from {least} to {most}"))
}

fn read_axes(path: &Path, arrays: bool) -> Result<(Vec<Axis>, BTreeSet<RetiredKey>)> {
    text::read(path, LIMIT_MIB, |text| {
        let mut file = SettingsFile { text, arrays, axes: Vec::new(), retired: BTreeSet::new() };
        let table = text::parse_toml(text)?;
        file.add_table("", table.get_ref())?;
        file.axes.sort_by_key(|(offset, _)| *offset);
        Ok((file.axes.into_iter().map(|(_, axis)| axis).collect(), file.retired))
    })
}

struct SettingsFile<'a> {
    text: &'a str,
    /// Whether a key may have several values.
    arrays: bool,
    /// Each with its place in the text.
    axes: Vec<(usize, Axis)>,
    retired: BTreeSet<RetiredKey>,
}

impl SettingsFile<'_> {
    fn add_table(&mut self, prefix: &str, table: &DeTable) -> Result<()> {
        for (name, value) in table {
            let (key, offset) = (format!("{prefix}{}", name.get_ref()), name.span().start);
            match (value.get_ref(), RetiredKey::find(&key)) {
                (DeValue::Table(inner), _) => self.add_table(&(key + "."), inner)?,
                (_, Some(retired)) => self.retired.extend([retired]),
                (_, None) => {
                    let axis = self.axis(&key, value).map_err(|error| at_line(error, self.text, offset))?;
                    self.axes.push((offset, axis));
                }
            }
        }
        Ok(())
    }

    fn axis(&self, key: &str, value: &toml::Spanned<DeValue>) -> Result<Axis> {
        let row = row(key)?;
        ensure!(self.axes.iter().all(|(_, axis)| axis.key != row.name), "{} is set twice", row.name);
        let one = |value: &toml::Spanned<DeValue>| {
            let integer =
                value.get_ref().as_integer().and_then(|it| i128::from_str_radix(it.as_str(), it.radix()).ok());
            let written = self.text.get(value.span()).unwrap_or_default();
            possible(&row, integer.ok_or_else(|| impossible(&row, format_args!("`{written}`")))?)
        };
        let values = match value.get_ref() {
            DeValue::Array(values) if self.arrays && !values.is_empty() => values.iter().map(one).collect(),
            _ => one(value).map(|value| vec![value]),
        };
        Ok(Axis { key: row.name, values: values? })
    }
}
