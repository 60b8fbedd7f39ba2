//! The order in which the parts of the chips run: in windows of time, within which no tile can affect another.

mod agents;
mod group;
mod instant;
mod pool;
mod strided;
mod timed;

use borsh::{BorshDeserialize, BorshSerialize};
use instant::Instant;
use pool::Pool;
use timed::Timed;
use ttsim_base::{ChipId, Fault};
use ttsim_chip::{Chip, DecodeCache, HostMemory, NoHost, Speed, Window};
use ttsim_traces::Cycle;

/// A tile with cores, by its place in its chip's list. Wherever the order of tiles matters, it is that of these numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(crate) struct TileNumber {
    pub(crate) chip: ChipId,
    pub(crate) index: usize,
}

impl TileNumber {
    pub(crate) fn all(chips: &[Chip]) -> Vec<Self> {
        chips.iter().flat_map(|chip| (0..chip.tiles.len()).map(|index| Self { chip: chip.id(), index })).collect()
    }
}

/// The host threads, with what each keeps from window to window.
struct Workers {
    pool: Pool,
    caches: Vec<DecodeCache>,
}

enum Windows {
    Timed(Timed),
    Instant(Instant),
}

pub(crate) struct Scheduler {
    workers: Workers,
    windows: Windows,
    tiles_with_events: Vec<TileNumber>,
}

/// The outcome of a window on two chips: the earlier fault, or else the end that `choose` picks.
#[inline]
pub(crate) fn earlier(
    a: Result<Cycle, Fault>,
    b: Result<Cycle, Fault>,
    choose: fn(Cycle, Cycle) -> Cycle,
) -> Result<Cycle, Fault> {
    match (a, b) {
        (Ok(a), Ok(b)) => Ok(choose(a, b)),
        (Err(a), Err(b)) => Err(std::cmp::min_by_key(a, b, |fault: &Fault| fault.at)),
        (Err(fault), Ok(_)) | (Ok(_), Err(fault)) => Err(fault),
    }
}

/// Turns a list of a chip's agents that have events or notes into one of the tiles whose logs hold them, in order.
fn return_remote_notes(chip: &mut Chip, list: &mut Vec<usize>) {
    list.sort_unstable();
    let issuers: Vec<_> = list.iter().flat_map(|&agent| chip.return_remote_notes(agent)).collect();
    if !issuers.is_empty() {
        list.extend(issuers);
        list.retain(|&agent| agent < chip.tiles.len());
        list.sort_unstable();
        list.dedup();
    }
}

impl Windows {
    fn new(chips: &[Chip], threads: usize) -> Self {
        match chips[0].speed() {
            Speed::Timed => Self::Timed(Timed::new(chips, threads)),
            Speed::Instant => Self::Instant(Instant::new(chips, threads)),
        }
    }
}

impl Scheduler {
    /// There is at least one chip, and all have the same options and speed.
    pub(crate) fn new(chips: &[Chip]) -> Self {
        let options = &chips[0].setup.options;
        // The guest's calls for files have to come in a fixed order.
        let pool = Pool::new(if options.files.is_some() { 1 } else { options.threads });
        let caches = (0..pool.threads()).map(|_| DecodeCache::new(chips[0].spec().arch)).collect();
        Self {
            windows: Windows::new(chips, pool.threads()),
            workers: Workers { pool, caches },
            tiles_with_events: Vec::new(),
        }
    }

    /// Follows a change of the chips' speed.
    pub(crate) fn change_speed(&mut self, chips: &[Chip]) {
        self.windows = Windows::new(chips, self.workers.pool.threads());
    }

    /// The caller's decoded instructions, for running a core between windows.
    pub(crate) fn decode_cache(&mut self, chip: &Chip) -> &mut DecodeCache {
        self.workers.caches[0].of(chip.spec().arch)
    }

    /// Tells every thread's decoded instructions of the tiles' breakpoints.
    pub(crate) fn mark_breakpoints(&mut self, chips: &[Chip]) {
        let mut lists =
            Vec::from_iter(chips.iter().flat_map(|it| &it.tiles).map(|it| &it.events().interest.breakpoints));
        lists.dedup();
        for cache in &mut self.workers.caches {
            cache.mark(lists.iter().copied().flatten().map(|(_, breakpoint)| breakpoint));
        }
    }

    /// To be called before the first of a series of windows.
    pub(crate) fn begin_call(&mut self) {
        self.workers.pool.drop_workers_after_fork();
    }

    /// Learns when a tile is due after it has been changed from outside.
    pub(crate) fn set_due(&mut self, tile: TileNumber, due: Cycle) {
        match &mut self.windows {
            Windows::Timed(timed) => timed.set_due(tile, due),
            Windows::Instant(instant) => instant.set_due(tile, due),
        }
    }

    /// Makes a tile due in cycle `due` at the latest.
    pub(crate) fn wake(&mut self, tile: TileNumber, due: Cycle) {
        let before = match &self.windows {
            Windows::Timed(timed) => timed.due(tile),
            Windows::Instant(instant) => instant.due(tile),
        };
        self.set_due(tile, before.min(due));
    }

    /// Brings the tiles that have been left behind up to cycle `now`.
    pub(crate) fn catch_up(&mut self, chips: &mut [Chip], now: Cycle) {
        TileNumber::all(chips).into_iter().for_each(|number| self.catch_up_tile(chips, number, now));
    }

    /// The same for one tile.
    #[inline]
    pub(crate) fn catch_up_tile(&mut self, chips: &mut [Chip], number: TileNumber, now: Cycle) {
        let Chip { tiles, setup, .. } = &mut chips[number.chip.index()];
        let tile = &mut tiles[number.index];
        if tile.is_left_behind() {
            let caught_up = tile.catch_up_with(setup, self.workers.caches[0].of(setup.spec.arch), now);
            caught_up.expect("a loop that has been rehearsed has no fault");
            self.set_due(number, tile.due());
        }
    }

    /// When the first agent or network is due.
    pub(crate) fn next_due(&self, chips: &[Chip]) -> Cycle {
        match &self.windows {
            Windows::Timed(timed) => timed.next_due(chips),
            Windows::Instant(instant) => instant.next_due(),
        }
    }

    /// Whether it holds packets that the chips know nothing of. Windows of no length deliver them, and a run does not
    /// pause before that.
    #[inline]
    pub(crate) fn holds_packets(&self) -> bool {
        matches!(&self.windows, Windows::Instant(instant) if instant.has_messages())
    }

    /// The window from `now`, in a run that stops at `until`; `None` if nothing is due at any time.
    #[inline]
    pub(crate) fn plan(&self, chips: &[Chip], now: Cycle, until: Cycle) -> Option<Window> {
        match &self.windows {
            Windows::Timed(timed) => timed.plan(chips, now, until),
            Windows::Instant(instant) => instant.plan(now, until),
        }
    }

    /// Whether [`Self::plan`] gives rounds, in which each chip runs windows of its own.
    #[inline]
    pub(crate) fn has_rounds(&self, chips: &[Chip]) -> bool {
        chips.len() > 1 && matches!(self.windows, Windows::Timed(_))
    }

    /// A chip's window from `now` within a round, unless the chip has no more to do in that.
    #[inline]
    pub(crate) fn plan_in_round(&self, chip: &Chip, now: Cycle, round: Window) -> Option<Window> {
        let Windows::Timed(timed) = &self.windows else { return None };
        timed.plan_in_round(chip, now, round)
    }

    /// Runs every agent that is due in the window from `now`. Returns where it ended, or the earliest fault in it.
    #[inline]
    pub(crate) fn run_agents(
        &mut self,
        chips: &mut [Chip],
        now: Cycle,
        window: Window,
        host: &mut dyn HostMemory,
    ) -> Result<Cycle, Fault> {
        let Self { workers, windows, tiles_with_events } = self;
        tiles_with_events.clear();
        match windows {
            Windows::Timed(timed) => timed.run_agents(chips, workers, now, window, host, tiles_with_events),
            Windows::Instant(instant) => instant.run(chips, workers, now, window, host, tiles_with_events),
        }
    }

    /// Runs one cycle of reference mode in which nothing is due but spins, which cannot fail.
    pub(crate) fn run_spins(&mut self, chips: &mut [Chip], now: Cycle) {
        let _ = self.run_agents(
            chips,
            now,
            Window { end: now + 1, lookahead: 1, stop: now + 1, watched: now + 1 },
            &mut NoHost,
        );
    }

    /// The tiles that have logged events in the last window, in order.
    #[inline]
    pub(crate) fn tiles_with_events(&self) -> &[TileNumber] {
        &self.tiles_with_events
    }

    /// Lets the networks catch up with a window that ended at `end`. `goes_on` says that another is sure to follow.
    #[inline]
    pub(crate) fn run_networks(&mut self, chips: &mut [Chip], end: Cycle, goes_on: bool) {
        if let Windows::Timed(timed) = &mut self.windows {
            timed.run_networks(chips, &mut self.workers.pool, end, goes_on);
        }
    }

    /// Ends a window in which there was a fault.
    pub(crate) fn stop_networks(&mut self, chips: &mut [Chip]) {
        match &mut self.windows {
            Windows::Timed(timed) => timed.stop_networks(chips),
            // The messages in flight are dropped.
            Windows::Instant(_) => self.change_speed(chips),
        }
    }
}
