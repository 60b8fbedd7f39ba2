//! The chips of a machine, where each sits, and the links between them.

use super::{Board, ChipSpec, ChoiceError, Link, LinkChange, LinkEnd};
use std::collections::BTreeSet;
use std::fmt;
use ttsim_base::{ChipId, TileId};

/// How a host knows a chip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Socket {
    /// The ID of its card.
    pub card_id: u64,
    /// What a cluster descriptor calls that card, such as `n300`.
    pub card: String,
    /// Its number on the card.
    pub location: u8,
    /// The ID of the chip itself.
    pub unique_id: u64,
    /// Its PCI bus, from which a host tells a Galaxy's tray and slot.
    pub bus: Option<u16>,
    /// On Wormhole, the x, y, rack and shelf by which a host names it to another chip's firmware.
    pub position: Option<[u8; 4]>,
    /// Whether it is a PCIe device. A host reaches any other chip through one that is.
    pub is_on_pcie: bool,
}

impl Socket {
    /// A chip on PCIe, on the card with this index.
    pub(super) fn new(board: &Board, card: u8, location: u8) -> Self {
        let card_id = board.id(1 + u32::from(card));
        let unique_id = card_id | u64::from(location) << 16;
        Self { card_id, card: board.card.into(), location, unique_id, bus: None, position: None, is_on_pcie: true }
    }

    /// A chip on a card of its own, which has this index.
    pub fn alone(spec: &ChipSpec, card: u8) -> Self {
        Self::new(spec.board.unwrap_or(Board::usual(spec.arch)), card, 0)
    }
}

/// From 1 to 256 chips of one kind, and their links.
#[derive(Clone, Debug)]
pub struct Cluster {
    chips: Vec<ChipSpec>,
    sockets: Vec<Socket>,
    /// In order.
    links: Vec<Link>,
}

impl From<ChipSpec> for Cluster {
    fn from(spec: ChipSpec) -> Self {
        Self { sockets: vec![Socket::alone(&spec, 0)], chips: vec![spec], links: Vec::new() }
    }
}

impl Cluster {
    /// The most chips.
    pub const MOST_CHIPS: usize = 256;

    /// Checks that the parts do not contradict each other. A link may be given twice.
    pub fn new(chips: Vec<(ChipSpec, Socket)>, mut links: Vec<Link>) -> Result<Self, ChoiceError> {
        links.sort_unstable();
        links.dedup();
        let (chips, sockets) = chips.into_iter().unzip();
        let cluster = Self { chips, sockets, links };
        cluster.check_chips().and_then(|()| cluster.check_links()).map_err(ChoiceError::new)?;
        Ok(cluster)
    }

    fn check_chips(&self) -> Result<(), String> {
        if !(1..=Self::MOST_CHIPS).contains(&self.chips.len()) {
            return Err(format!("a machine has 1 to {} chips, not {}", Self::MOST_CHIPS, self.chips.len()));
        }
        let first = self.first().name;
        if let Some((number, other)) = self.chips.iter().enumerate().find(|(_, chip)| chip.name != first) {
            return Err(format!(
                "chip 0 is a {first} and chip {number} a {}; all chips must have the same architecture",
                other.name
            ));
        }
        let place = |socket: &Socket| (socket.card_id, socket.location, socket.bus);
        for (later, socket) in self.sockets.iter().enumerate() {
            for (earlier, other) in self.sockets[..later].iter().enumerate() {
                let is_remote = !(other.is_on_pcie && socket.is_on_pcie) && self.are_linked(earlier, later);
                let shared = match other {
                    _ if other.unique_id == socket.unique_id => "unique ID",
                    _ if place(other) == place(socket) => "board and location",
                    _ if other.position.is_some() && other.position == socket.position && is_remote => "coordinates",
                    _ => continue,
                };
                return Err(format!("chips {earlier} and {later} have the same {shared}"));
            }
        }
        Ok(())
    }

    fn are_linked(&self, a: usize, b: usize) -> bool {
        self.links.iter().any(|link| link.ends.map(|end| end.chip.index()) == [a, b])
    }

    fn check_links(&self) -> Result<(), String> {
        let mut used = BTreeSet::new();
        for link in &self.links {
            let [a, b] = link.ends;
            for end @ LinkEnd { chip: ChipId(chip), channel } in link.ends {
                let why = match self.chips.get(end.chip.index()).map(|spec| spec.layout.ethernet.len()) {
                    None => format!("there is no chip {chip}"),
                    Some(count) if count <= channel.into() => format!("chip {chip} has {count} Ethernet channels"),
                    _ if a.chip == b.chip => "a link from a chip to itself is not modelled".into(),
                    _ if !used.insert(end) => {
                        format!("channel {channel} of chip {chip} is already used by another link")
                    }
                    _ => continue,
                };
                return Err(format!("the link from {a} to {b} (chip:channel) is invalid: {why}"));
            }
        }
        Ok(())
    }

    /// The chips, by their numbers.
    pub fn chips(&self) -> &[ChipSpec] {
        &self.chips
    }

    /// The first chip. The others differ from it only in what is fused off.
    pub fn first(&self) -> &ChipSpec {
        &self.chips[0]
    }

    /// How a host knows each chip.
    pub fn sockets(&self) -> &[Socket] {
        &self.sockets
    }

    /// The links, in the order of their ends.
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// The tile at the end of one of the links.
    pub fn tile(&self, end: LinkEnd) -> TileId {
        end.chip.tile(self.chips[end.chip.index()].layout.ethernet[usize::from(end.channel)])
    }

    /// The same with each chip changed in one way, which leaves its Ethernet tiles as they are.
    pub fn try_map<E>(self, change: impl FnMut(ChipSpec) -> Result<ChipSpec, E>) -> Result<Self, E> {
        Ok(Self { chips: self.chips.into_iter().map(change).collect::<Result<_, _>>()?, ..self })
    }

    /// Makes some links slow, or takes them down.
    pub fn change_links(&mut self, change: &LinkChange) -> Result<(), ChoiceError> {
        if self.links.iter_mut().fold(false, |any, link| change.apply(link) | any) {
            return Ok(());
        }
        let hint =
            if self.links.is_empty() { "choose a board with several chips" } else { "`ttsim info` lists the links" };
        Err(ChoiceError::new(format!("--link {change} matches no link; {hint}")))
    }

    /// What [`Self::change_links`] has done.
    pub fn link_changes(&self) -> Vec<LinkChange> {
        self.links.iter().filter_map(Link::change).collect()
    }

    /// Makes each chip a PCIe device. If any was not, every chip becomes a card of its own, as a host then expects.
    pub fn put_all_on_pcie(&mut self) {
        if self.sockets.iter().all(|socket| socket.is_on_pcie) {
            return;
        }
        for (socket, serial) in self.sockets.iter_mut().zip(1..) {
            (socket.card_id, socket.location, socket.is_on_pcie) = (socket.card_id & !0xFFFF_FFFF | serial, 0, true);
        }
    }

    /// Takes from `other` how a host knows the chips, if it has the same chips and wiring. Tells whether it has.
    pub fn adopt_sockets(&mut self, other: &Self) -> bool {
        let is_alike = self.wiring() == other.wiring();
        if is_alike {
            self.sockets.clone_from(&other.sockets);
        }
        is_alike
    }

    /// Each chip with all that it lacks, and the ends of each link. It is the same for two clusters that behave alike.
    pub fn wiring(&self) -> (Vec<String>, Vec<[LinkEnd; 2]>) {
        (self.chips.iter().map(ChipSpec::to_string).collect(), self.links.iter().map(|link| link.ends).collect())
    }
}

/// One chip is shown as itself.
impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.chips.as_slice() {
            [chip] => chip.fmt(f),
            chips => write!(f, "{} {} chips with {} links", chips.len(), self.first().name, self.links.len()),
        }
    }
}
