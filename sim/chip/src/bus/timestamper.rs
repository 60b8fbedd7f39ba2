//! The debug timestamper's event streams. `DebugTimestamper.md`

use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_base::{Breach, Client, EventLog, L1, Origin, Site};
use ttsim_traces::Cycle;

const COMMAND: u32 = 0x1FC;
const CONTROL: u32 = 0x200;
const STATUS: u32 = 0x204;
const BOUNDS: u32 = 0x208;
/// Its offsets among the tile control registers.
pub(crate) const REGISTERS: Range<u32> = COMMAND..BOUNDS + 16;

const RESET_STREAMS: u32 = 1 << 31;
/// In the status, for buffer 0; the next bits are buffer 1's.
const FULL: u32 = 1 << 0;
const OVERFLOW: u32 = 1 << 4;
const PAGE: &str = "DebugTimestamper.md";

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Timestamper {
    /// Its low bits enable the two buffers.
    control: u32,
    /// The sticky bits of the status.
    flags: u32,
    /// Each buffer's first and last rows of L1.
    bounds: [[u32; 2]; 2],
    positions: [u32; 2],
    /// The words that wait for a whole row.
    gathered: Vec<u32>,
    /// The size of the events among them, in words; 0 if any size may come next.
    event_words: usize,
}

impl Timestamper {
    pub(crate) fn new() -> Self {
        Self { control: 3, flags: 0, bounds: [[0; 2]; 2], positions: [0; 2], gathered: Vec::new(), event_words: 0 }
    }

    pub(crate) fn load(&self, offset: u32) -> u32 {
        match offset {
            COMMAND => 0,
            CONTROL => self.control,
            STATUS => {
                let words = self.gathered.len() as u32;
                let progress = match self.event_words {
                    1 => words << 9,
                    2 => (words / 2) << 8,
                    3 => ((4 - words) & 3) << 11,
                    _ => 0,
                };
                self.flags | progress | self.positions[0] << 14
            }
            _ => self.bounds.as_flattened()[(offset - BOUNDS) as usize / 4],
        }
    }

    pub(crate) fn store(
        &mut self,
        (now, site): (Cycle, Site),
        (offset, value): (u32, u32),
        l1: &mut L1,
        events: &mut EventLog,
    ) -> Result<(), Breach> {
        match offset {
            COMMAND => self.command(now, site, value, l1, events)?,
            CONTROL => self.control = value,
            STATUS => {
                self.flags &= !value;
                (0..2).filter(|buffer| value & FULL << buffer != 0).for_each(|buffer| self.positions[buffer] = 0);
            }
            _ => self.bounds.as_flattened_mut()[(offset - BOUNDS) as usize / 4] = value,
        }
        if self.control & RESET_STREAMS != 0 {
            (self.flags, self.event_words) = (0, 0);
            self.gathered.clear();
        }
        Ok(())
    }

    fn command(
        &mut self,
        now: Cycle,
        site: Site,
        header: u32,
        l1: &mut L1,
        events: &mut EventLog,
    ) -> Result<(), Breach> {
        let (event_words, flushes) = match header & 7 {
            2 => (1, false),
            kind @ (1 | 3) => (2, kind == 3),
            kind @ (4 | 7) => (3, kind == 7),
            0 => (4, false),
            _ => {
                events.undefined(site, PAGE, "a timestamp command of kind 5 or 6, which is ignored");
                return Ok(());
            }
        };
        if self.event_words == 0 {
            self.event_words = event_words;
        } else if self.event_words != event_words {
            events.undefined(site, PAGE, "timestamp events of different sizes with no flush between them");
        }
        if flushes {
            return self.flush(site, l1, events);
        }
        let low = now.0 as u32;
        let first = if event_words == 1 { header & 0xFFFF | (low & 0x1F_FFE0) << 11 } else { header };
        for &word in &[first, low, (now.0 >> 32) as u32, 0][..event_words] {
            self.gathered.push(word);
            if self.gathered.len() >= 4 {
                self.flush(site, l1, events)?;
            }
        }
        Ok(())
    }

    /// Appends a row to the first buffer that has room.
    fn flush(&mut self, site: Site, l1: &mut L1, events: &mut EventLog) -> Result<(), Breach> {
        let mut row = [[0; 4]; 4];
        row.iter_mut().zip(self.gathered.drain(..)).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        self.event_words = 0;
        for (buffer, [first, last]) in self.bounds.into_iter().enumerate() {
            let next = first.saturating_add(self.positions[buffer]);
            if self.control >> buffer & 1 != 0 && next <= last {
                let origin = Origin { client: Client::Core(site.core), site };
                l1.write(events, origin, next.saturating_mul(16), row.as_flattened())?;
                self.positions[buffer] += 1;
                self.flags |= u32::from(next == last) * (FULL << buffer);
                return Ok(());
            }
        }
        self.flags |= (self.control & 3) * OVERFLOW;
        Ok(())
    }
}
