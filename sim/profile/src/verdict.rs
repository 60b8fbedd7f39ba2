//! What limits a launch.
//!
//! Each suspect is the worst of its kind on the chip, with the share of the launch that it accounts for. A resource
//! that is nearly always busy is the limit. Failing that, the time goes to waiting, and the wait that causes the others
//! is named.

use crate::shares::share;
use ttsim_reports::table::{grouped, percent, size};
use ttsim_reports::{
    Bottleneck, Cause, ChannelStats, CoreStats, EthernetLink, LinkPort, LinkStats, TileStats, Verdict,
};
use ttsim_traces::Noc0Coord;

/// No work is spread so evenly over a launch, with its start and its end, that a limit is always busy.
const SATURATED: f64 = 0.7;
/// A share that is the limit if nothing is saturated.
const DOMINANT: f64 = 0.5;
/// The least share worth a verdict.
const NOTABLE: f64 = 0.3;
/// If both ends of a buffer wait on it for this share, they take turns.
const TAKING_TURNS: f64 = 0.15;
/// A core that issues fewer NoC commands, or works longer for each, is mostly doing something else.
const LEAST_COMMANDS: u64 = 8;
const MOST_ISSUE_CYCLES: u64 = 400;

struct Suspect {
    kind: Bottleneck,
    share: f64,
    text: String,
    /// The place among the tiles of the one that shows it.
    tile: Option<usize>,
}

pub(crate) struct Evidence<'a> {
    pub(crate) cycles: u64,
    pub(crate) clock_mhz: u32,
    pub(crate) tiles: &'a [TileStats],
    pub(crate) links: &'a [LinkStats],
    /// An entry for each controller. The `channels` have equally many.
    pub(crate) dram: &'a [ChannelStats],
    pub(crate) channels: usize,
    pub(crate) ethernet: &'a [EthernetLink],
}

fn cycles_of(core: &CoreStats, causes: &[Cause]) -> u64 {
    causes.iter().filter_map(|cause| core.causes.get(cause)).sum()
}

/// The first of the greatest.
fn most<T>(items: impl DoubleEndedIterator<Item = T>, measure: impl Fn(&T) -> u64) -> Option<T> {
    items.rev().max_by_key(measure)
}

fn worst<'a>(suspects: impl IntoIterator<Item = &'a Option<Suspect>>) -> Option<&'a Suspect> {
    suspects.into_iter().flatten().reduce(|worst, next| if next.share > worst.share { next } else { worst })
}

impl Evidence<'_> {
    fn share(&self, cycles: u64) -> f64 {
        share(cycles, self.cycles, 1)
    }

    fn tile_name(&self, tile: usize) -> String {
        format!("tile {}", self.tiles[tile].tile)
    }

    fn dram(&self) -> Option<Suspect> {
        let (number, channel) = most(self.dram.iter().enumerate(), |it| it.1.busy_cycles)?;
        let busy = self.share(channel.busy_cycles);
        let mean = share(self.dram.iter().map(|it| it.busy_cycles).sum(), self.cycles, self.dram.len());
        let text = if mean >= busy * 2.0 / 3.0 {
            let rate: f64 = self.dram.iter().map(|it| it.gb_per_s).sum();
            format!(
                "DRAM-bound: the {} channels move {rate:.0} GB/s, and are busy for {} of the launch",
                self.channels,
                percent(mean)
            )
        } else {
            let (rate, busy, mean) = (channel.gb_per_s, percent(busy), percent(mean));
            let name = match self.dram.len() / self.channels {
                1 => format!("channel {number}"),
                each => format!("controller {} of channel {}", number % each, number / each),
            };
            format!(
                "DRAM-bound on {name}: it moves {rate:.0} GB/s and is busy for {busy} of the launch, against a DRAM \
                 average of {mean}"
            )
        };
        Some(Suspect { kind: Bottleneck::Dram, share: busy, text, tile: None })
    }

    fn link(&self) -> Option<Suspect> {
        // Along a full path, flits queue where it begins.
        let link =
            self.links.iter().rev().max_by_key(|link| (link.flits * 50 / self.cycles.max(1), link.stalled_cycles))?;
        let (LinkStats { noc, place: Noc0Coord { x, y }, .. }, busy) = (link, self.share(link.flits));
        let which = match link.port {
            LinkPort::X => "along the row from",
            LinkPort::Y => "along the column from",
            LinkPort::Ejection => "into the tile at",
            LinkPort::Injection => "out of the tile at",
        };
        let alike = self.links.iter().filter(|other| other.flits * 10 >= link.flits * 9).count() - 1;
        let text = format!(
            "Link-bound: NoC {noc}'s link {which} ({x},{y}) carries a flit in {} of the cycles, and flits waited {} \
             cycles for it; {} about as busy",
            percent(busy),
            grouped(link.stalled_cycles),
            match alike {
                0 => "no other link is".into(),
                1 => "1 other link is".into(),
                _ => format!("{alike} other links are"),
            }
        );
        let tile = self.tiles.iter().position(|tile| tile.place == link.place);
        Some(Suspect { kind: Bottleneck::Link, share: busy, text, tile })
    }

    /// The busiest direction of an Ethernet link.
    fn ethernet_link(&self) -> Option<Suspect> {
        let flows = self.ethernet.iter().flat_map(|link| [(link, "to", link.sent), (link, "from", link.received)]);
        let (EthernetLink { channel, peer, .. }, direction, flow) = most(flows, |it| it.2.busy_cycles)?;
        let busy = self.share(flow.busy_cycles);
        let rate = flow.bytes as f64 / self.cycles.max(1) as f64 * f64::from(self.clock_mhz) / 1e3;
        let text = format!(
            "Ethernet-bound: channel {channel} carries {} {direction} chip {peer} at {rate:.2} GB/s, and is busy for {} of \
             the launch",
            size(flow.bytes),
            percent(busy)
        );
        Some(Suspect { kind: Bottleneck::Ethernet, share: busy, text, tile: None })
    }

    /// The core that waits longest for linked Ethernet tiles. `link` is the load of the busiest link.
    fn ethernet_wait(&self, link: f64) -> Option<Suspect> {
        let (tile, core) = most(self.cores(), |it| it.1.ethernet_wait_cycles.unwrap_or(0))?;
        let share = self.share(core.ethernet_wait_cycles?);
        let text = format!(
            "Bound by waits for other chips: {} waits for Ethernet tiles for {} of the launch, while the busiest \
             Ethernet link is {} busy",
            self.core_name(tile, core),
            percent(share),
            percent(link)
        );
        Some(Suspect { kind: Bottleneck::Ethernet, share, text, tile: Some(tile) })
    }

    /// A link that has lost packets, which explains a launch that never ends.
    fn lost_link(&self) -> Option<Suspect> {
        let EthernetLink { channel, peer, .. } = self.ethernet.iter().find(|link| link.lost_packets > 0)?;
        let text = format!("An Ethernet link is down: data that channel {channel} sends to chip {peer} never arrives");
        Some(Suspect { kind: Bottleneck::Ethernet, share: 1.0, text, tile: None })
    }

    fn core_name(&self, tile: usize, core: &CoreStats) -> String {
        format!("{} of {} ({})", core.core.to_uppercase(), self.tile_name(tile), core.kernel)
    }

    fn unit(&self, kind: Bottleneck, busy: fn(&TileStats) -> u64) -> Option<Suspect> {
        let (index, tile) = most(self.tiles.iter().enumerate(), |it| busy(it.1))?;
        let (name, own) = (self.tile_name(index), percent(self.share(busy(tile))));
        let mut text = match kind {
            Bottleneck::Unpack => format!("Unpack-bound: the unpackers of {name} are busy for {own} of the launch"),
            Bottleneck::Pack => format!("Pack-bound: the packers of {name} are busy for {own} of the launch"),
            _ => {
                let [fpu, sfpu] = [tile.busy.fpu, tile.busy.sfpu].map(|cycles| percent(self.share(cycles)));
                format!("Math-bound: on {name} the FPU is busy for {fpu} of the launch and the SFPU for {sfpu}")
            }
        };
        if self.tiles.len() > 1 {
            let mean = share(self.tiles.iter().map(busy).sum(), self.cycles, self.tiles.len());
            text += &format!("; the mean over the {} tiles is {}", self.tiles.len(), percent(mean));
        }
        Some(Suspect { kind, share: self.share(busy(tile)), text, tile: Some(index) })
    }

    fn cores(&self) -> impl DoubleEndedIterator<Item = (usize, &CoreStats)> {
        self.tiles.iter().enumerate().flat_map(|(index, tile)| tile.cores.iter().map(move |core| (index, core)))
    }

    /// The core that spends most on some causes. `judge` is given it, its name and its share.
    fn core(
        &self,
        causes: &[Cause],
        judge: impl Fn(&CoreStats, String, String) -> (Bottleneck, String),
    ) -> Option<Suspect> {
        let (tile, core) = most(self.cores(), |it| cycles_of(it.1, causes))?;
        let share = self.share(cycles_of(core, causes));
        let (kind, text) = judge(core, self.core_name(tile, core), percent(share));
        Some(Suspect { kind, share, text, tile: Some(tile) })
    }

    fn busy_core(&self) -> Option<Suspect> {
        let working = [Cause::Running, Cause::CacheMiss, Cause::L1Conflict];
        self.core(&working, |core, name, busy| {
            let stalls = [(Cause::CacheMiss, "instruction-cache misses"), (Cause::L1Conflict, "conflicts in L1")];
            let stalls = stalls.map(|(cause, what)| (self.share(cycles_of(core, &[cause])), what));
            let stalls = stalls.iter().filter(|stall| stall.0 >= 0.1);
            let stalls: String = stalls.map(|(share, what)| format!("; {what} take {}", percent(*share))).collect();
            match cycles_of(core, &working)
                .checked_div(core.noc_commands)
                .filter(|&each| each <= MOST_ISSUE_CYCLES && core.noc_commands >= LEAST_COMMANDS)
            {
                Some(each) => {
                    let (count, bytes) = (grouped(core.noc_commands), grouped(core.noc_bytes / core.noc_commands));
                    let commands = format!("{each} cycles on each of {count} NoC commands of {bytes} bytes");
                    (
                        Bottleneck::Issue,
                        format!("Issue-bound: {name} is busy for {busy} of the launch, spending {commands}{stalls}"),
                    )
                }
                None => {
                    (Bottleneck::Core, format!("Core-bound: {name} runs its own code for {busy} of the launch{stalls}"))
                }
            }
        })
    }

    fn buffer(&self) -> Option<Suspect> {
        let waits = self.tiles.iter().enumerate().flat_map(|(index, tile)| {
            tile.buffers.iter().filter_map(move |buffer| {
                let waiter = |cause| most(tile.cores.iter().map(|it| (it.core, cycles_of(it, &[cause]))), |it| it.1);
                Some((index, buffer, waiter(Cause::Space(buffer.index))?, waiter(Cause::Data(buffer.index))?))
            })
        });
        let (tile, buffer, (producer, room), (consumer, data)) = most(waits, |it| it.2.1.min(it.3.1))?;
        let text = format!(
            "Circular buffer too shallow: buffer {} of {} holds {} page{}, so its producer and consumer take turns; {} \
             waits for room for {} of the launch, and {} waits for data for {}",
            buffer.index,
            self.tile_name(tile),
            buffer.pages,
            if buffer.pages == 1 { "" } else { "s" },
            producer.to_uppercase(),
            percent(self.share(room)),
            consumer.to_uppercase(),
            percent(self.share(data)),
        );
        Some(Suspect { kind: Bottleneck::Buffer, share: self.share(room.min(data)), text, tile: Some(tile) })
    }

    /// The verdict, and the tile that shows it or else the one that ends last.
    pub(crate) fn verdict(&self, finished: bool) -> (Verdict, usize) {
        let traffic = [self.dram(), self.link()];
        let units = [
            self.unit(Bottleneck::Math, |tile| tile.busy.fpu + tile.busy.sfpu),
            self.unit(Bottleneck::Unpack, |tile| tile.busy.unpack),
            self.unit(Bottleneck::Pack, |tile| tile.busy.pack),
        ];
        let [dram, link] = traffic.each_ref().map(|it| percent(it.as_ref().map_or(0.0, |it| it.share)));
        let unit = percent(worst(&units).map_or(0.0, |it| it.share));
        let latency = self.core(&[Cause::NocBarrier, Cause::NocIssue], |_, name, share| {
            let idle = format!("while the busiest DRAM channel is {dram} busy and the busiest link {link}");
            (Bottleneck::Latency, format!("Latency-bound: {name} waits on the NoC for {share} of the launch, {idle}"))
        });
        let coprocessor = self.core(&[Cause::TensixFifo, Cause::TensixSync], |_, name, share| {
            let text = format!(
                "{name} waits for the coprocessor for {share} of the launch, though no unit is more than {unit} busy"
            );
            (Bottleneck::Coprocessor, format!("Bound by hand-overs in the coprocessor: {text}"))
        });
        let semaphore = self.core(&[Cause::Semaphore], |_, name, share| {
            (
                Bottleneck::Semaphore,
                format!("Bound by synchronisation: {name} waits on semaphores for {share} of the launch"),
            )
        });
        let (ethernet, lost) = (self.ethernet_link(), self.lost_link().filter(|_| !finished));
        let other_chips = self.ethernet_wait(ethernet.as_ref().map_or(0.0, |it| it.share));
        let hardware = worst(traffic.iter().chain(&units).chain([&ethernet]));
        let (buffer, core) = (self.buffer(), self.busy_core());
        // A TRISC also waits for its thread while that has no input, and a semaphore while its peer is held up.
        let ranking = [
            (lost.as_ref(), SATURATED),
            (hardware, SATURATED),
            // Other chips hold up both ends of a buffer, and a kernel that forwards to a link polls in code of its own.
            (hardware.filter(|_| other_chips.as_ref().is_some_and(|it| it.share >= DOMINANT)), DOMINANT),
            (other_chips.as_ref(), DOMINANT),
            (core.as_ref(), SATURATED),
            (buffer.as_ref(), TAKING_TURNS),
            (hardware, DOMINANT),
            (worst([&core, &latency]), DOMINANT),
            (coprocessor.as_ref().filter(|_| worst(&units).is_some_and(|it| it.share >= NOTABLE)), DOMINANT),
            (worst([&core, &latency]), NOTABLE),
            (worst([&coprocessor, &semaphore]), DOMINANT),
        ];
        let found = ranking.into_iter().find_map(|(suspect, least)| suspect.filter(|it| it.share >= least));
        let mixed = || {
            format!(
                "No single bottleneck: the busiest DRAM channel is {dram} busy, the busiest link {link} and the \
                 busiest unit {unit}"
            )
        };
        let (kind, text) = found.map_or_else(|| (Bottleneck::Mixed, mixed()), |it| (it.kind, it.text.clone()));
        let text = text + if finished { "." } else { ". The launch was cut short." };
        let last = || most(self.cores(), |(_, core)| core.start + core.cycles).map_or(0, |it| it.0);
        (Verdict { kind, text }, found.and_then(|it| it.tile).unwrap_or_else(last))
    }
}
