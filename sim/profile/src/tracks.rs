//! The tracks of the Perfetto trace: the launches, DRAM, and for each tile its cores, units and circular buffers.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::Range;
use ttsim_base::CoreKind;
use ttsim_chip::{Chip, Speed};
use ttsim_reports::perfetto::{Trace, Track};
use ttsim_reports::{Cause, Report, Spool, Summary, Totals};
use ttsim_traces::{Cycle, LogicalCoord, Noc0Coord};

const CHIP: Track = Track(1);
const FIRST_LANE: u32 = 2;
const DRAM: Track = Track(0xFF);
const UNITS: [&str; 4] = ["unpack", "FPU", "SFPU", "pack"];
/// A tile's tracks, after its own: five cores, four units, and the buffers.
const FIRST_CORE: u32 = 1;
const FIRST_UNIT: u32 = 6;
const FIRST_BUFFER: u32 = 10;
const DRAM_SAMPLE_CYCLES: u32 = 512;

fn track(place: Noc0Coord, nth: u32) -> Track {
    Track((u32::from(place.y) + 1) << 16 | u32::from(place.x) << 8 | nth)
}

struct Writer {
    trace: Trace<Spool>,
    declared: HashSet<Track>,
    /// Each counter's value.
    values: HashMap<Track, u64>,
    /// The last sample of the bytes that DRAM has moved.
    dram: (Cycle, u64),
    /// The chip's switches of speed until then.
    speed_changes: u64,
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
}

/// Takes events, and drops them if no trace is wanted or it has failed.
#[derive(Default)]
pub(crate) struct Tracks(Option<io::Result<Writer>>);

impl Report for Tracks {
    fn write(&mut self, _: &Totals, earlier: Option<&mut dyn io::BufRead>, to: &mut dyn io::Write) -> io::Result<()> {
        earlier.map(|earlier| io::copy(earlier, to)).transpose()?;
        self.0.take().map_or(Ok(()), |writer| writer?.trace.output().copy_to(to))
    }
}

impl Tracks {
    pub(crate) fn new(spool: Spool, clock_mhz: u32, chip: &str, opening: u32) -> Self {
        let (mut trace, declared, values) = (Trace::new(spool, clock_mhz, opening), HashSet::new(), HashMap::new());
        let chip = if opening == 0 { chip.into() } else { format!("{chip}, opening {opening}") };
        Self(Some(trace.declare(CHIP, None, chip, None).map(|()| Writer {
            trace,
            declared,
            values,
            dram: (Cycle::ZERO, 0),
            speed_changes: 0,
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
    pub(crate) fn launch(&mut self, lane: u32, origin: Cycle, launch: &Summary) {
        self.write(|writer| {
            let id = Track((FIRST_LANE + lane).min(DRAM.0 - 1));
            writer.declare(id, CHIP, || "launches".into())?;
            let (name, op) = (launch.name(), launch.op.as_ref());
            let regions = Vec::from_iter(launch.regions.iter().map(|region| region.name.as_str())).join(" / ");
            let mut remarks = vec![("launch", launch.index.to_string())];
            remarks.extend(op.iter().flat_map(|op| [("kernels", launch.kernels.join(" ")), ("inputs", op.shapes())]));
            remarks.extend(op.and_then(|op| op.call_site()).map(|site| ("line", site.to_string())));
            remarks.extend((!regions.is_empty()).then_some(("regions", regions)));
            let mut remarks = Vec::from_iter(remarks.iter().map(|(key, text)| (*key, text.as_str())));
            let Some(measured) = &launch.measured else {
                remarks.push(("speed", "instant, so the time around it is nominal"));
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
        (place, logical): (Noc0Coord, LogicalCoord),
        core: CoreKind,
        at: Cycle,
        name: &str,
    ) {
        self.write(|writer| {
            let id = track(place, FIRST_CORE + core.index() as u32);
            writer.declare(track(place, 0), CHIP, || format!("tile {logical}"))?;
            writer.declare(id, track(place, 0), || core.to_string())?;
            writer.trace.begin(id, at, name, &[])
        });
    }

    pub(crate) fn end_kernel(&mut self, place: Noc0Coord, core: CoreKind, at: Cycle) {
        self.write(|writer| writer.trace.end(track(place, FIRST_CORE + core.index() as u32), at));
    }

    pub(crate) fn wait(&mut self, place: Noc0Coord, core: CoreKind, during: Range<Cycle>, cause: Cause) {
        self.write(|writer| {
            let id = track(place, FIRST_CORE + core.index() as u32);
            writer.trace.begin(id, during.start, cause, &[]).and_then(|()| writer.trace.end(id, during.end))
        });
    }

    pub(crate) fn buffer(&mut self, place: Noc0Coord, index: u8, at: Cycle, pages: u32) {
        self.write(|writer| {
            let ids = [track(place, FIRST_BUFFER + u32::from(index)), track(place, 0)];
            writer.count(ids, || format!("circular buffer {index}"), "pages", at, pages.into())
        });
    }

    pub(crate) fn units(&mut self, place: Noc0Coord, at: Cycle, percentages: [u16; 4]) {
        self.write(|writer| {
            (FIRST_UNIT..).zip(UNITS).zip(percentages).try_for_each(|((nth, name), busy)| {
                writer.count([track(place, nth), track(place, 0)], || name.into(), "%", at, busy.into())
            })
        });
    }

    pub(crate) fn sample_dram(&mut self, chip: &Chip, now: Cycle) {
        self.write(|writer| {
            let (then, before) = writer.dram;
            let has_switched =
                std::mem::replace(&mut writer.speed_changes, chip.speed_changes()) != chip.speed_changes();
            if !has_switched && (now < then + DRAM_SAMPLE_CYCLES || chip.speed() == Speed::Instant) {
                return Ok(());
            }
            writer.dram = (now, chip.dram_loads().map(|load| load.read_bytes + load.written_bytes).sum());
            // There is no rate over nominal time.
            let per_cycle = if has_switched { 0.0 } else { (writer.dram.1 - before) as f64 / (now - then) as f64 };
            let rate = per_cycle * f64::from(chip.spec().clock_mhz) / 1e3;
            writer.count([DRAM, CHIP], || "DRAM".into(), "GB/s", then, rate as u64)
        });
    }
}
