//! The host's memory in a replay.
//!
//! Under other timings a chip reads it earlier or later among the host's accesses, but still reads the same data. So the
//! data is taken from the file by a reader of its own: the nth read of a byte gets what the nth recorded one got.

use super::event::{Ending, Event, PART_BYTES};
use super::stream::EventReader;
use super::written::Written;
use crate::error::Error;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use ttsim_base::Breach;
use ttsim_chip::HostMemory;

/// The most that is kept of recorded reads which the chip has yet to make, and likewise of writes yet to be checked.
const MOST_HELD_BYTES: usize = 256 << 20;
/// What each such read counts for beyond its bytes.
const READ_OVERHEAD_BYTES: usize = 256;

/// The address of recorded data, and the number of its event.
type Key = (u64, u64);

/// What a checkpoint holds of it.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct MemoryState {
    events: u64,
    /// The bytes that the chip has read.
    pub(super) fetched: u64,
    /// What has been taken from the file, and the chip has yet to read.
    unread: BTreeMap<Key, Vec<u8>>,
    unread_bytes: usize,
    pub(super) written: Written,
}

/// Why a read has failed, if the chip is not at fault.
#[derive(Clone)]
pub(super) enum Failure {
    /// The recorded run did not get that far.
    Ended(Ending),
    Unreadable(Error),
}

#[derive(Clone)]
pub(super) struct ReplayedMemory {
    events: EventReader,
    pub(super) state: MemoryState,
    pub(super) failure: Option<Failure>,
}

impl ReplayedMemory {
    /// `events` is at the start of the recording.
    pub(super) fn new(events: EventReader) -> Self {
        Self { events, state: MemoryState::default(), failure: None }
    }

    /// Roughly the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.events.bytes() + self.state.unread_bytes + self.state.written.bytes()
    }

    pub(super) fn restore(&mut self, state: MemoryState) -> Result<(), Error> {
        for _ in 0..state.events {
            if let Event::End(_) = self.events.next_event()? {
                break;
            }
        }
        self.state = state;
        Ok(())
    }

    /// Takes recorded data that holds an address, and returns it with its key.
    fn take_data(&mut self, address: u64) -> Option<(Key, Vec<u8>)> {
        let holds = |start: u64, data: &[u8]| address.checked_sub(start).is_some_and(|it| it < data.len() as u64);
        let near = self.state.unread.range((address.saturating_sub(PART_BYTES as u64), 0)..=(address, u64::MAX));
        let keys = near.filter(|((start, _), data)| holds(*start, data)).map(|(&key, _)| key);
        if let Some(key) = keys.min_by_key(|&(start, order)| (start != address, order)) {
            let data = self.state.unread.remove(&key)?;
            self.state.unread_bytes = self.state.unread_bytes.saturating_sub(data.len() + READ_OVERHEAD_BYTES);
            return Some((key, data));
        }
        while self.state.unread_bytes <= MOST_HELD_BYTES && self.failure.is_none() {
            self.state.events += 1;
            let order = self.state.events;
            match self.events.next_event() {
                Ok(Event::Fetch(start, data)) if holds(start, &data) => return Some(((start, order), data)),
                Ok(Event::Fetch(start, data)) => self.keep((start, order), &data),
                Ok(Event::End(Ending::Closed)) => break,
                Ok(Event::End(ending)) => self.failure = Some(Failure::Ended(ending)),
                Ok(_) => {}
                Err(error) => self.failure = Some(Failure::Unreadable(error)),
            }
        }
        None
    }

    fn keep(&mut self, key: Key, data: &[u8]) {
        if !data.is_empty() {
            self.state.unread_bytes += data.len() + READ_OVERHEAD_BYTES;
            self.state.unread.insert(key, data.into());
        }
    }
}

impl HostMemory for ReplayedMemory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        // The two speeds cut a transfer into different packets.
        let mut done = 0;
        while done < into.len() {
            let next = address.wrapping_add(done as u64);
            let unrecorded =
                || Breach::rule(format!("a read of host memory at {next:#x}, which is not in the recording"));
            let ((start, order), data) = self.take_data(next).ok_or_else(unrecorded)?;
            let (before, rest) = data.split_at((next - start) as usize);
            let (part, after) = rest.split_at(rest.len().min(into.len() - done));
            into[done..][..part.len()].copy_from_slice(part);
            self.keep((start, order), before);
            self.keep((next.wrapping_add(part.len() as u64), order), after);
            done += part.len();
        }
        self.state.fetched += done as u64;
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        if self.state.written.bytes() > MOST_HELD_BYTES {
            let limit = MOST_HELD_BYTES >> 20;
            return Err(Breach::rule(format!(
                "the chip has written over {limit} MiB to host memory that the recording does not yet account for"
            )));
        }
        self.state.written.write(address, data);
        Ok(())
    }
}
