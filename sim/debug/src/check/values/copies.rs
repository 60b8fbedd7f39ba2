//! Bytes that were never written, on their way through copies. They are reported where they reach a tensor.

use crate::check::calls::Trace;
use crate::check::finding::Side;
use crate::check::memory::Memory;
use crate::check::{Kind, State};
use crate::report::count;
use std::ops::Range;
use ttsim_base::{Request, Verb};

/// Bytes that were never written, and the access that first took them.
#[derive(Clone)]
pub(super) struct Cause {
    pub(super) side: Side<'static>,
    memory: Memory,
    pub(super) range: Range<u64>,
    /// The circular buffer that they are in.
    buffer: Option<u8>,
    /// Whether the coprocessor has worked on them since. All of its result is then held to depend on them.
    pub(super) is_computed: bool,
}

impl Cause {
    /// "4 bytes at 0x1000 of DRAM channel 2 were never written".
    pub(super) fn text(&self) -> String {
        let place = match (self.memory, self.buffer) {
            (Memory::Dram(_, channel), _) => format!(" of DRAM channel {channel}"),
            (Memory::L1(tile), _) if tile != self.side.1.core.tile => " of another tile".into(),
            (_, Some(index)) => format!(" in circular buffer {index}"),
            (_, None) => " of L1".into(),
        };
        let (bytes, start) = (self.range.end - self.range.start, self.range.start);
        format!(
            "{} at {start:#x}{place} {} never written",
            count(bytes, "byte"),
            if bytes == 1 { "was" } else { "were" }
        )
    }
}

impl State {
    /// Why the unwritten bytes that `side` takes are so.
    pub(super) fn cause_of(&mut self, memory: Memory, range: &Range<u64>, side: Side<'static>) -> Cause {
        let earlier = self.values.contents(memory).causes.within(&(range.start..range.start + 1)).next().cloned();
        earlier.unwrap_or_else(|| {
            let launch = if let Memory::L1(tile) = memory { self.tile(tile).launch.as_ref() } else { None };
            let buffer = launch.and_then(|launch| launch.buffers_at(range.start).next()).map(|buffer| buffer.index);
            Cause { side, memory, range: range.clone(), buffer, is_computed: false }
        })
    }

    /// A NoC command of a program that is not checked, which only ever moves what has been written.
    pub(super) fn pass_on(&mut self, tile: Option<u16>, request: &Request) {
        for &end in &request.ends {
            match (self.memory_at(end), request.verb) {
                (Some(memory), Verb::Write) => self.values.write_from_outside(memory, &request.far),
                (Some(memory), Verb::Read) => self.check_overwritten(memory, &request.far, None),
                _ => {}
            }
        }
        if let Some(tile) = tile.filter(|_| request.verb == Verb::Read) {
            self.values.write(Memory::L1(tile), &request.near);
        }
    }

    /// A kernel's NoC command.
    pub(super) fn transfer_values(&mut self, trace: Trace, request: &Request) {
        let near = (Memory::L1(trace.core.tile), &request.near);
        if let Some(answer) = request.answer.map(u64::from) {
            self.values.write(near.0, &(answer..answer + 4));
        }
        for &end in &request.ends {
            let far = self.memory_at(end).map(|memory| (memory, &request.far));
            match (request.verb, far) {
                (Verb::Read, _) => self.copy(far, near, ("the NoC read", trace)),
                (Verb::Write, Some(far)) => self.copy(Some(near), far, ("the NoC write", trace)),
                (Verb::Atomic, Some((memory, range))) => {
                    self.check_tensors(memory, range, true, ("the NoC atomic", trace))
                }
                (_, None) => {}
            }
        }
    }

    fn copy(
        &mut self,
        from: Option<(Memory, &Range<u64>)>,
        (memory, range): (Memory, &Range<u64>),
        side: Side<'static>,
    ) {
        let mut gaps = Vec::new();
        if let Some((source, bytes)) = from.filter(|(_, bytes)| !bytes.is_empty() && !range.is_empty()) {
            self.check_tensors(source, bytes, false, side);
            for gap in Vec::from_iter(self.values.contents(source).written.gaps(bytes)) {
                let start = range.start + (gap.start - bytes.start);
                gaps.push((start..start + (gap.end - gap.start), self.cause_of(source, &gap, side)));
            }
        }
        self.values.write(memory, range);
        self.check_tensors(memory, range, true, side);
        gaps.into_iter().for_each(|(gap, cause)| self.put_unwritten(memory, &gap, cause, side));
    }

    /// `side` writes bytes that count as unwritten.
    pub(super) fn put_unwritten(&mut self, memory: Memory, range: &Range<u64>, cause: Cause, side: Side) {
        self.check_elements(memory, range, &cause, side);
        let contents = self.values.contents(memory);
        contents.written.clear(range);
        contents.causes.insert(range, cause);
    }

    fn check_elements(&mut self, memory: Memory, range: &Range<u64>, cause: &Cause, side: Side) -> Option<()> {
        let (tile, (bank, in_bank)) = (side.1.core.tile, self.values.in_bank(memory, range));
        let found =
            self.values.tile(tile).launch.tensors.holder(memory, in_bank.start).filter(|it| it.tensor.is_some());
        let is_unknown = found.is_none() && matches!(memory, Memory::Dram(..)) && self.sources.has_host();
        if found.is_none() && !is_unknown || !self.values.has_users_kernel(tile) {
            return None;
        }
        let place = match &found {
            // A part of a result may be the part that is right.
            Some(found) if cause.is_computed => {
                let is_whole =
                    found.tensor.as_ref().is_some_and(|it| it.shape == it.padded_shape && it.layout == "TILE");
                (is_whole && found.has_element_at(bank, in_bank.start)).then(|| found.noun())?
            }
            Some(found) => in_bank.clone().any(|address| found.has_element_at(bank, address)).then(|| found.noun())?,
            None => "DRAM, which is harmless only if the destination is a tensor's padding".into(),
        };
        let other = (side.1.line() != cause.side.1.line()).then_some(side);
        self.reports.report(Kind::NeverWritten, cause.side, other, || {
            let what = if cause.is_computed {
                "a result computed from that data reaches"
            } else {
                "a copy of that data reaches"
            };
            format!(
                "{}, and {what} {place}{}",
                cause.text(),
                found.map(|it| it.lines("the tensor")).unwrap_or_default()
            )
        });
        Some(())
    }
}
