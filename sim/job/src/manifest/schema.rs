//! The keys of a manifest, as `docs/manifest.md` lists them.

use crate::error::{Error, Result, ensure};
use crate::tensor::Random;
use crate::{ChipRange, EthernetTile, Format, Layout, TileRange, names, text};
use serde::Deserialize;
use serde::de::{self, Deserializer};
use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;
use toml::Spanned;
use toml::de::DeValue;
use ttsim_base::{ChipId, CoreKind};
use ttsim_chip::{ChipSpec, Cluster};
use ttsim_traces::parse;

/// Version 2 lacks the keys for several chips. Version 1 also differs in that its p150 has all 140 tiles.
const VERSION: i64 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    pub version: Option<i64>,
    pub arch: Option<Spanned<String>>,
    pub board: Option<Spanned<String>>,
    pub harvest: Option<Spanned<String>>,
    pub ring: Option<Spanned<Vec<u8>>>,
    #[serde(default)]
    pub kernel: Vec<Spanned<KernelTable>>,
    #[serde(default)]
    pub tensor: Vec<Spanned<TensorTable>>,
    #[serde(default)]
    pub semaphore: Vec<Spanned<SemaphoreTable>>,
    #[serde(default)]
    pub cb: Vec<Spanned<CbTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[kernel]] table")]
pub(super) struct KernelTable {
    elf: String,
    pub core: Option<Parsed<Core>>,
    pub chips: Option<Parsed<ChipRange>>,
    pub tiles: Option<Parsed<TileRange>>,
    pub ethernet: Option<Ethernet>,
    #[serde(default)]
    pub args: Vec<Argument>,
    #[serde(default)]
    pub chip_args: Vec<Vec<Argument>>,
    #[serde(default)]
    pub tile_args: Vec<Vec<Argument>>,
}

impl KernelTable {
    /// Its `elf`, with the chip's name filled in.
    pub fn elf_for(&self, spec: &ChipSpec) -> String {
        self.elf.replace("{arch}", spec.arch.name())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[semaphore]] table")]
pub(super) struct SemaphoreTable {
    pub name: String,
    #[serde(default)]
    pub value: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[cb]] table")]
pub(super) struct CbTable {
    pub index: usize,
    pub format: Option<Parsed<Format>>,
    pub pages: Option<u32>,
    pub page_bytes: Option<u32>,
    pub chips: Option<Parsed<ChipRange>>,
    pub tiles: Option<Parsed<TileRange>>,
    pub tensor: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[tensor]] table")]
pub(super) struct TensorTable {
    pub name: String,
    pub format: Parsed<Format>,
    shape: Option<Vec<Size>>,
    #[serde(default)]
    pub layout: Parsed<Layout>,
    pub chips: Option<Parsed<ChipRange>>,
    pub split: Option<usize>,
    pub shard: Option<ShardTable>,
    output: Option<PathBuf>,
    pub expect: Option<ExpectTable>,
    pub input: Option<PathBuf>,
    pub values: Option<Vec<f64>>,
    pub fill: Option<f64>,
    pub random: Option<Random>,
    pub tile_mask_of: Option<String>,
}

/// What a tensor's shape may grow with: its chips, and the columns and rows of workers that each of them has.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub chips: usize,
    grid: (u8, u8),
}

impl TensorTable {
    pub fn chips(&self) -> ChipRange {
        self.chips.unwrap_or_default().0
    }

    pub fn extent(&self, cluster: &Cluster) -> Result<Extent> {
        self.chips().on(cluster).map(|chips| Extent { chips: chips.count(), grid: chips.grid(cluster) })
    }

    /// Its `shape`, with the sizes that grow filled in.
    pub fn shape_on(&self, extent: Extent) -> Option<Vec<usize>> {
        self.shape.as_ref().map(|sizes| sizes.iter().map(|size| size.on(extent)).collect())
    }

    /// The files of its `output`: one for the whole tensor or, if the name has `{chip}`, one for each chip.
    pub fn outputs(&self, cluster: &Cluster) -> Vec<(Option<ChipId>, PathBuf)> {
        let pattern = self.output.as_ref().and_then(|it| it.to_str()).filter(|it| it.contains("{chip}"));
        match (pattern, self.chips.and_then(|chips| chips.0.on(cluster).ok())) {
            (Some(pattern), Some(chips)) => {
                chips.iter().map(|chip| (Some(chip), pattern.replace("{chip}", &chip.0.to_string()).into())).collect()
            }
            _ => self.output.iter().map(|path| (None, path.clone())).collect(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { tiles = \"0-3,0\", shape = [32, 64] }")]
pub(super) struct ShardTable {
    pub tiles: Parsed<TileRange>,
    pub shape: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { file = \"want.npy\", atol = 0.01 }")]
pub(super) struct ExpectTable {
    pub file: PathBuf,
    #[serde(default)]
    pub atol: f64,
    #[serde(default)]
    pub rtol: f64,
}

/// A value that is written as a string.
#[derive(Clone, Copy, Default)]
pub(super) struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err = Error>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_str(ParsingVisitor(PhantomData)).map(Self)
    }
}

/// Parses while the deserialiser still knows the string's line.
struct ParsingVisitor<T>(PhantomData<T>);

impl<T: FromStr<Err = Error>> de::Visitor<'_> for ParsingVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Core(pub CoreKind);

impl FromStr for Core {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let ([a, b, c, d, e], [f, g]) = (CoreKind::ALL, CoreKind::ETHERNET);
        names::choose("core", name, [a, b, c, d, e, f, g].map(|core| (core.name(), Self(core))))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ethernet(pub EthernetTile);

impl<'de> Deserialize<'de> for Ethernet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(EthernetVisitor).map(Self)
    }
}

struct EthernetVisitor;

impl de::Visitor<'_> for EthernetVisitor {
    type Value = EthernetTile;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"next\", \"previous\", or the number of a channel")
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> std::result::Result<EthernetTile, E> {
        let channel = u8::try_from(value).map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self));
        channel.map(EthernetTile::Channel)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<EthernetTile, E> {
        match text.trim().to_ascii_lowercase().as_str() {
            "next" => Ok(EthernetTile::Next),
            "previous" => Ok(EthernetTile::Previous),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }
}

/// A dimension of a tensor, which may grow with the grid of workers or with the chips.
#[derive(Clone, Copy)]
enum Size {
    Fixed(usize),
    PerColumn(usize),
    PerRow(usize),
    PerChip(usize),
}

impl Size {
    fn on(self, Extent { chips, grid: (columns, rows) }: Extent) -> usize {
        match self {
            Self::Fixed(size) => size,
            Self::PerColumn(size) => size.saturating_mul(columns.into()),
            Self::PerRow(size) => size.saturating_mul(rows.into()),
            Self::PerChip(size) => size.saturating_mul(chips),
        }
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(SizeVisitor)
    }
}

struct SizeVisitor;

impl de::Visitor<'_> for SizeVisitor {
    type Value = Size;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number, or a number per row, column or chip, such as \"128 per row\"")
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> std::result::Result<Size, E> {
        usize::try_from(value).map(Size::Fixed).map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<Size, E> {
        let size = match text.to_ascii_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
            [size, "per", "column"] => parse::number(size).ok().map(Size::PerColumn),
            [size, "per", "row"] => parse::number(size).ok().map(Size::PerRow),
            [size, "per", "chip"] => parse::number(size).ok().map(Size::PerChip),
            _ => None,
        };
        size.ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

pub(super) enum Argument {
    Word(u32),
    Name(String),
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(ArgumentVisitor)
    }
}

struct ArgumentVisitor;

impl de::Visitor<'_> for ArgumentVisitor {
    type Value = Argument;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a 32-bit integer, a float, or the name of a tensor or semaphore")
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> std::result::Result<Argument, E> {
        let word = u32::try_from(value).or(i32::try_from(value).map(i32::cast_unsigned));
        word.map(Argument::Word).map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> std::result::Result<Argument, E> {
        Format::Fp32.check(value).map(|()| Argument::Word((value as f32).to_bits())).map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> std::result::Result<Argument, E> {
        Ok(Argument::Name(name.into()))
    }
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let table = text::parse_toml(text)?;
        // It is read first, since another version may have other keys.
        let version = table.get_ref().get("version").map(|it| text::deserialize(it.clone(), text)).transpose()?;
        let version = version.unwrap_or(VERSION);
        ensure!(
            (1..=VERSION).contains(&version),
            "the manifest has format version {version}, and this ttsim reads versions 1 to {VERSION}"
        );
        let document: Self = text::deserialize(Spanned::new(table.span(), DeValue::Table(table.into_inner())), text)?;
        ensure!(document.version.is_some(), "the manifest must start with `version = {VERSION}`");
        ensure!(
            version == VERSION || !document.names_chips(),
            "`chips`, `chip_args`, `ethernet`, `ring` and `split` need `version = {VERSION}`"
        );
        Ok(document)
    }

    fn names_chips(&self) -> bool {
        let of_kernel = |it: &KernelTable| it.chips.is_some() || it.ethernet.is_some() || !it.chip_args.is_empty();
        self.ring.is_some()
            || self.kernel.iter().any(|it| of_kernel(it.get_ref()))
            || self.tensor.iter().any(|it| it.get_ref().chips.is_some() || it.get_ref().split.is_some())
            || self.cb.iter().any(|it| it.get_ref().chips.is_some())
    }
}
