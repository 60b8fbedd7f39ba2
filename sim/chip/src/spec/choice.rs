//! The names by which users choose a chip, a board and what is fused off.

use super::board::{BOARDS, Board};
use super::{ChipSpec, Cluster, Harvesting, Layout};
use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;
use ttsim_isa::Arch;

/// A choice that describes no chip.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ChoiceError(String);

impl ChoiceError {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}

/// A chip in the words of `--arch`, `--board` and `--harvest`. With none of them it is Blackhole.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Choice {
    /// `blackhole` or `wormhole`.
    pub arch: Option<String>,
    /// A card or a system, such as `p150`, `n300` or `t3k`.
    pub board: Option<String>,
    /// What is fused off, where that differs from the board: a mask of Tensix columns or rows as in [`Harvesting`], or
    /// lists of physical columns, rows and channels such as `columns=7,10,dram=3`. It holds for every chip.
    pub harvest: Option<String>,
}

impl Choice {
    /// What to tell the user of a file to which [`Self::in_version_1`] applies.
    pub const VERSION_1_NOTE: &str = "this file has format version 1, where p150 means 140 Tensix tiles, so the run \
        uses 140; `--board p150` otherwise has 120";

    /// The chips and their boards, as the end of an error message.
    pub fn all() -> String {
        let chip = |arch: Arch| {
            let boards: Vec<_> = BOARDS.iter().filter(|board| board.arch == arch).map(|board| board.name).collect();
            format!("{} ({})", arch.name(), boards.join(", "))
        };
        format!("the choices are: {}", Arch::ALL.map(chip).join(", "))
    }

    /// The chip that it names, itself or by its board.
    pub fn named_arch(&self) -> Result<Option<Arch>, ChoiceError> {
        let arch = self.arch.as_deref().map(arch_named).transpose()?;
        match (arch, self.board.as_deref().map(board_named).transpose()?) {
            (Some(arch), Some(board)) if arch != board.arch => Err(ChoiceError(format!(
                "the board {} has a {} chip, not {}; {}",
                board.name,
                board.arch.name(),
                arch.name(),
                Self::all()
            ))),
            (arch, board) => Ok(arch.or(board.map(|board| board.arch))),
        }
    }

    /// This choice, with what it leaves open taken from `base`, unless that is for another chip or board.
    pub fn or(&self, base: &Self) -> Result<Self, ChoiceError> {
        let (arch, base_arch) = (self.named_arch()?, base.named_arch()?.unwrap_or(DEFAULT_ARCH));
        if self.board.is_some() || arch.is_some_and(|arch| arch != base_arch) {
            return Ok(self.clone());
        }
        Ok(Self { harvest: self.harvest.clone().or_else(|| base.harvest.clone()), ..base.clone() })
    }

    /// The chip that these words meant in version 1 of the file formats, if they now mean another. A p150 then had all
    /// its columns, unless `harvest` said otherwise.
    pub fn in_version_1(&self) -> Option<Self> {
        let now = self.spec().ok()?;
        let board = now.board.filter(|board| board.name == "p150")?;
        let mut then = now.clone();
        then.set_harvesting(Harvesting { tensix: 0, ..board.harvesting }).ok()?;
        self.harvest.iter().try_for_each(|text| then.harvest(text)).ok()?;
        (then.layout.harvesting != now.layout.harvesting).then(|| then.choice())
    }

    /// The description of the chip, or of a board's first one.
    pub fn spec(&self) -> Result<ChipSpec, ChoiceError> {
        let mut spec = ChipSpec::of(self.named_arch()?.unwrap_or(DEFAULT_ARCH));
        spec.board = self.board.as_deref().map(board_named).transpose()?;
        if let Some(board) = spec.board {
            spec.set_harvesting(board.harvesting)?;
        }
        self.harvest.iter().try_for_each(|text| spec.harvest(text))?;
        Ok(spec)
    }

    /// All the chips, and their links.
    pub fn cluster(&self) -> Result<Cluster, ChoiceError> {
        let first = self.spec()?;
        let Some((board, system)) = first.board.and_then(|board| Some((board, board.system?))) else {
            return Ok(first.into());
        };
        let chip = |number: u8| {
            let mut spec = first.clone();
            spec.set_harvesting(system.harvesting(number, board.harvesting))?;
            self.harvest.iter().try_for_each(|text| spec.harvest(text))?;
            Ok((spec, system.socket(board, number)))
        };
        Cluster::new((0..system.chips()).map(chip).collect::<Result<_, _>>()?, system.links())
    }
}

const DEFAULT_ARCH: Arch = Arch::Blackhole;

fn arch_named(name: &str) -> Result<Arch, ChoiceError> {
    match name.trim().to_lowercase().as_str() {
        "blackhole" | "blackhole_a0" => Ok(Arch::Blackhole),
        "wormhole" | "wormhole_b0" => Ok(Arch::Wormhole),
        _ => Err(ChoiceError(format!("unknown chip {name:?}; {}", Choice::all()))),
    }
}

fn board_named(name: &str) -> Result<&'static Board, ChoiceError> {
    Board::named(name).ok_or_else(|| ChoiceError(format!("unknown board {name:?}; {}", Choice::all())))
}

impl ChipSpec {
    /// The chip called `arch`, in any letter case, with all its Tensix tiles and DRAM channels.
    pub fn named(arch: &str) -> Result<Self, ChoiceError> {
        arch_named(arch).map(Self::of)
    }

    /// The first chip of the board called `board`.
    pub fn on_board(board: &str) -> Result<Self, ChoiceError> {
        Choice { board: Some(board.into()), ..Choice::default() }.spec()
    }

    /// Applies the text of [`Choice::harvest`]. What it does not mention stays as it is.
    pub(super) fn harvest(&mut self, text: &str) -> Result<(), ChoiceError> {
        let plan = self.layout.floorplan;
        let harvesting = self.layout.harvesting.changed(plan, text).and_then(|new| new.check(plan).map(|()| new));
        let wrong = |why| ChoiceError(format!("{} cannot be harvested as {text:?}: {why}", self.name));
        self.layout = Layout::new(plan, harvesting.map_err(wrong)?);
        Ok(())
    }

    /// Replaces all that is fused off.
    pub fn set_harvesting(&mut self, harvesting: Harvesting) -> Result<(), ChoiceError> {
        let plan = self.layout.floorplan;
        harvesting.check(plan).map_err(|why| ChoiceError(format!("{} has invalid harvesting: {why}", self.name)))?;
        self.layout = Layout::new(plan, harvesting);
        Ok(())
    }

    /// The choice that gives this chip, but for its timings.
    pub fn choice(&self) -> Choice {
        let usual = self.board.map_or(Self::of(self.arch).layout.harvesting, |board| board.harvesting);
        Choice {
            arch: Some(self.name.into()),
            board: self.board.map(|board| board.name.into()),
            harvest: self.layout.harvesting.difference(self.layout.floorplan, usual),
        }
    }

    /// The ID of its board, or of the chip's most complete one.
    pub fn board_id(&self) -> u64 {
        self.board.unwrap_or(Board::usual(self.arch)).id(1)
    }
}

/// The chip and all that it lacks, which is the same for two chips if they behave alike.
impl fmt::Display for ChipSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let harvesting = Harvesting { pcie: self.layout.harvesting.pcie & 1, ..self.layout.harvesting };
        match harvesting.difference(self.layout.floorplan, Harvesting::default()) {
            Some(fused) => write!(f, "{} with {fused} fused off", self.name),
            None => write!(f, "{} with nothing fused off", self.name),
        }
    }
}
