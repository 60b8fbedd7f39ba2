//! The Replay Expander. `REPLAY.md`

use super::queued::Queued;
use crate::unit::opcode;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::tensix::control::Replay;
use ttsim_traces::Cycle;

const BUFFER_WORDS: usize = 32;

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct ReplayExpander {
    /// The next cycle in which it can take or emit an instruction.
    free: Cycle,
    to_play: u8,
    to_record: u8,
    executes_recording: bool,
    index: u8,
    buffer: [u32; BUFFER_WORDS],
}

impl ReplayExpander {
    #[inline]
    pub(super) fn hold_until(&mut self, cycle: Cycle) {
        self.free = self.free.max(cycle);
    }

    pub(super) fn free_at(&self) -> Cycle {
        self.free
    }

    #[inline]
    pub(super) fn is_recording(&self) -> bool {
        self.to_record > 0
    }

    #[inline]
    fn next_slot(&mut self) -> &mut u32 {
        let index = usize::from(self.index) % BUFFER_WORDS;
        self.index = self.index.wrapping_add(1);
        &mut self.buffer[index]
    }

    /// Turns `head` into the next instruction of the playback, if one is under way.
    #[inline]
    pub(super) fn play(&mut self, head: &mut Queued) -> bool {
        let playing = self.to_play > 0;
        if playing {
            self.to_play -= 1;
            (head.word, head.ready) = (*self.next_slot(), self.free);
            self.free += 1;
        }
        playing
    }

    /// Takes `head`, and turns it into what comes out; false if nothing does.
    #[inline]
    pub(super) fn ingest(&mut self, head: &mut Queued) -> bool {
        self.hold_until(head.ready);
        let emits = if self.to_record > 0 {
            self.to_record -= 1;
            *self.next_slot() = head.word;
            self.executes_recording
        } else if opcode(head.word) == Replay::OPCODE {
            let Replay { load, exec, count, index } = Replay::decode(head.word);
            let count = if count == 0 { 64 } else { count };
            self.index = index;
            if !load {
                self.to_play = count;
                return self.play(head);
            }
            (self.to_record, self.executes_recording) = (count, exec);
            false
        } else {
            true
        };
        head.ready = self.free;
        self.free += 1;
        emits
    }
}
