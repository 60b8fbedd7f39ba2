//! The tracks of the Perfetto trace: for each chip its launches, DRAM and Ethernet links, and for each tile its cores,
//! units and circular buffers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::ops::Range;
use ttsim_base::{ChipId, CoreKind, TileId};
use ttsim_chip::{Chip, Cluster, LinkEnd, Speed};
use ttsim_reports::perfetto::{Trace, Track};
use ttsim_reports::{Cause, Report, Spool, Summary, Totals};
use ttsim_traces::{Cycle, LogicalCoord};

/// A chip's own track, and its first children.
const CHIP: u32 = 1;
const FIRST_LANE: u32 = 2;
const DRAM: u32 = 0xFF;
const UNITS: [&str; 4] = ["unpack", "FPU", "SFPU", "pack"];
/// A tile's tracks, after its own: five cores, four units, and the buffers.
const FIRST_CORE: u32 = 1;
const FIRST_UNIT: u32 = 6;
const FIRST_BUFFER: u32 = 10;
const DRAM_SAMPLE_CYCLES: u32 = 512;
const LINK_SAMPLE_CYCLES: u64 = 512;

fn chip_track(chip: ChipId, nth: u32) -> Track {
    Track(u32::from(chip.0) << 24 | nth)
}

fn track(TileId { chip, place }: TileId, nth: u32) -> Track {
    chip_track(chip, (u32::from(place.y) + 1) << 16 | u32::from(place.x) << 8 | nth)
}

/// The last sample of a chip's DRAM.
#[derive(Clone, Copy, Default)]
struct DramSample {
    at: Cycle,
    /// The bytes that it has moved.
    bytes: u64,
    /// The chip's switches of speed until then.
    speed_changes: u64,
}

/// What a link has brought to an Ethernet tile in one period of [`LINK_SAMPLE_CYCLES`].
#[derive(Clone, Copy)]
struct LinkSample {
    /// The tile's own end, and the other.
    ends: [LinkEnd; 2],
    period: u64,
    bytes: u64,
}

struct Writer {
    trace: Trace<Spool>,
    declared: HashSet<Track>,
    /// Each counter's value.
    values: HashMap<Track, u64>,
    /// By chip.
    dram: Vec<DramSample>,
    links: BTreeMap<TileId, LinkSample>,
    clock_mhz: u32,
}

impl Writer {
    /// Declares a track of slices, unless that has been done.
    fn declare(&mut self, id: Track, parent: Track, name: impl FnOnce() -> String) -> io::Result<()> {
        if self.declared.insert(id) { self.trace.declare(id, Some(parent), name(), None) } else { Ok(()) }
    }

    fn count(
        &mut self,
        [id, parent]: [Track; 2],
        name: impl FnOnce() -> String,
        unit: &str,
        at: Cycle,
        value: u64,
    ) -> io::Result<()> {
        match self.values.insert(id, value) {
            Some(before) if before == value => return Ok(()),
            Some(_) => {}
            None => self.trace.declare(id, Some(parent), name(), Some(unit))?,
        }
        self.trace.count(id, at, value)
    }

    /// Writes a link's rate in a period that is over. It is idle from then on, unless the `next` period follows at once.
    fn count_link(&mut self, tile: TileId, sample: LinkSample, next: Option<u64>) -> io::Result<()> {
        let LinkSample { ends: [own, peer], period, bytes } = sample;
        let name = || format!("Ethernet channel {}, from chip {}", own.channel, peer.chip.0);
        let (ids, start) = ([track(tile, 0), chip_track(tile.chip, CHIP)], period * LINK_SAMPLE_CYCLES);
        self.count(ids, name, "MB/s", Cycle(start), bytes * u64::from(self.clock_mhz) / LINK_SAMPLE_CYCLES)?;
        if next == Some(period + 1) {
            Ok(())
        } else {
            self.count(ids, name, "MB/s", Cycle(start + LINK_SAMPLE_CYCLES), 0)
        }
    }
}

/// Takes events, and drops them if no trace is wanted or it has failed.
#[derive(Default)]
pub(crate) struct Tracks(Option<io::Result<Writer>>);

impl Report for Tracks {
    fn write(&mut self, _: &Totals, earlier: Option<&mut dyn io::BufRead>, to: &mut dyn io::Write) -> io::Result<()> {
        Tracks::write(self, |writer| {
            std::mem::take(&mut writer.links)
                .into_iter()
                .try_for_each(|(tile, last)| writer.count_link(tile, last, None))
        });
        earlier.map(|earlier| io::copy(earlier, to)).transpose()?;
        self.0.take().map_or(Ok(()), |writer| writer?.trace.output().copy_to(to))
    }
}

impl Tracks {
    pub(crate) fn new(spool: Spool, cluster: &Cluster, opening: u32) -> Self {
        let (spec, count) = (cluster.first(), cluster.chips().len());
        let mut trace = Trace::new(spool, spec.clock_mhz, opening);
        let declared = (0..=u8::MAX).take(count).try_for_each(|chip| {
            // Perfetto sorts these by name.
            let digits = (count - 1).to_string().len();
            let name = if count == 1 { spec.name.into() } else { format!("{}, chip {chip:0digits$}", spec.name) };
            let name = if opening == 0 { name } else { format!("{name}, device session {opening}") };
            trace.declare(chip_track(ChipId(chip), CHIP), None, name, None)
        });
        Self(Some(declared.map(|()| Writer {
            trace,
            declared: HashSet::new(),
            values: HashMap::new(),
            dram: vec![DramSample::default(); count],
            links: BTreeMap::new(),
            clock_mhz: spec.clock_mhz,
        })))
    }

    #[inline]
    fn write(&mut self, events: impl FnOnce(&mut Writer) -> io::Result<()>) {
        if let Some(Ok(writer)) = &mut self.0
            && let Err(error) = events(writer)
        {
            self.0 = Some(Err(error));
        }
    }

    /// A launch that was not timed is only a mark, at the nominal cycle in which it was first heard of.
    pub(crate) fn launch(&mut self, chip: ChipId, lane: u32, origin: Cycle, launch: &Summary) {
        self.write(|writer| {
            let id = chip_track(chip, (FIRST_LANE + lane).min(DRAM - 1));
            writer.declare(id, chip_track(chip, CHIP), || "launches".into())?;
            let (name, op) = (launch.name(), launch.op.as_ref());
            let regions = Vec::from_iter(launch.regions.iter().map(|region| region.name.as_str())).join(" / ");
            let mut remarks = vec![("launch", launch.index.to_string())];
            remarks.extend(op.iter().flat_map(|op| [("kernels", launch.kernels.join(" ")), ("inputs", op.shapes())]));
            remarks.extend(op.and_then(|op| op.call_site()).map(|site| ("line", site.to_string())));
            remarks.extend((!regions.is_empty()).then_some(("regions", regions)));
            let mut remarks = Vec::from_iter(remarks.iter().map(|(key, text)| (*key, text.as_str())));
            let Some(measured) = &launch.measured else {
                remarks.push(("speed", "instant mode, so the time around this launch is nominal"));
                return writer.trace.mark(id, origin, format_args!("{name} (instant)"), &remarks);
            };
            let cycles = measured.cycles.to_string();
            remarks.extend([("cycles", &*cycles), ("verdict", &measured.verdict.text)]);
            writer.trace.begin(id, Cycle(measured.start), name, &remarks)?;
            writer.trace.end(id, Cycle(measured.start + measured.cycles))
        });
    }

    pub(crate) fn begin_kernel(
        &mut self,
        (tile, logical): (TileId, LogicalCoord),
        core: CoreKind,
        at: Cycle,
        name: &str,
    ) {
        self.write(|writer| {
            let id = track(tile, FIRST_CORE + core.index() as u32);
            writer.declare(track(tile, 0), chip_track(tile.chip, CHIP), || format!("tile {logical}"))?;
            writer.declare(id, track(tile, 0), || core.to_string())?;
            writer.trace.begin(id, at, name, &[])
        });
    }

    pub(crate) fn end_kernel(&mut self, tile: TileId, core: CoreKind, at: Cycle) {
        self.write(|writer| writer.trace.end(track(tile, FIRST_CORE + core.index() as u32), at));
    }

    pub(crate) fn wait(&mut self, tile: TileId, core: CoreKind, during: Range<Cycle>, cause: Cause) {
        self.write(|writer| {
            let id = track(tile, FIRST_CORE + core.index() as u32);
            writer.trace.begin(id, during.start, cause, &[]).and_then(|()| writer.trace.end(id, during.end))
        });
    }

    pub(crate) fn buffer(&mut self, tile: TileId, index: u8, at: Cycle, pages: u32) {
        self.write(|writer| {
            let ids = [track(tile, FIRST_BUFFER + u32::from(index)), track(tile, 0)];
            writer.count(ids, || format!("circular buffer {index}"), "pages", at, pages.into())
        });
    }

    pub(crate) fn units(&mut self, tile: TileId, at: Cycle, percentages: [u16; 4]) {
        self.write(|writer| {
            (FIRST_UNIT..).zip(UNITS).zip(percentages).try_for_each(|((nth, name), busy)| {
                writer.count([track(tile, nth), track(tile, 0)], || name.into(), "%", at, busy.into())
            })
        });
    }

    /// Bytes have arrived at an Ethernet tile. `ends` are its own end of the link, and the other.
    pub(crate) fn received(&mut self, tile: TileId, ends: [LinkEnd; 2], at: Cycle, bytes: u64) {
        self.write(|writer| {
            let new = LinkSample { ends, period: at.0 / LINK_SAMPLE_CYCLES, bytes: 0 };
            let sample = writer.links.entry(tile).or_insert(new);
            let over = (sample.period < new.period).then(|| std::mem::replace(sample, new));
            sample.bytes += bytes;
            over.map_or(Ok(()), |over| writer.count_link(tile, over, Some(new.period)))
        });
    }

    pub(crate) fn sample_dram(&mut self, chip: &Chip, now: Cycle) {
        self.write(|writer| {
            let sample = &mut writer.dram[chip.id().index()];
            let (then, before) = (sample.at, sample.bytes);
            let has_switched =
                std::mem::replace(&mut sample.speed_changes, chip.speed_changes()) != chip.speed_changes();
            if !has_switched && (now < then + DRAM_SAMPLE_CYCLES || chip.speed() == Speed::Instant) {
                return Ok(());
            }
            (sample.at, sample.bytes) = (now, chip.dram_loads().map(|load| load.read_bytes + load.written_bytes).sum());
            // There is no rate over nominal time.
            let per_cycle = if has_switched { 0.0 } else { (sample.bytes - before) as f64 / (now - then) as f64 };
            let rate = per_cycle * f64::from(chip.spec().clock_mhz) / 1e3;
            writer.count(
                [DRAM, CHIP].map(|nth| chip_track(chip.id(), nth)),
                || "DRAM".into(),
                "GB/s",
                then,
                rate as u64,
            )
        });
    }
}
