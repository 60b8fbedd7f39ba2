//! Accesses that are wrong whenever they come: through null, into firmware, past a buffer's end, in the wrong format.

use super::calls::Stack;
use super::finding::Cause;
use super::memory::{Access, Agent, Memory, Written};
use super::{Kind, State, overlaps};
use crate::launch::{Buffer, Launch};
use ttsim_isa::formats::DataFormat;

/// The longest step of a loop that is taken to be filling a buffer.
const STRIDE_BYTES: u64 = 64;

/// For some of a core's instructions, the index of the buffer that each last wrote to and where the write ended.
#[derive(Default)]
pub(super) struct RecentWrites([Option<(Instruction, u8, u64)>; 16]);

/// An instruction's callers and address.
type Instruction = (Stack, u32);

/// Of the buffers that hold `address`, the one that reaches furthest.
fn buffer_at(launch: &Launch, address: u64) -> Option<&Buffer> {
    launch.buffers_at(address).max_by_key(|buffer| buffer.memory.end)
}

/// Whether data of one format can be moved as the other. Kernels copy bits through any format of the same width.
fn is_alike(a: DataFormat, b: DataFormat) -> bool {
    use DataFormat::{Int16, Int32};
    let opaque = |format| matches!(format, Int16 | Int32);
    a == b || a.bits() == b.bits() && (a.bits() == 32 || opaque(a) || opaque(b))
}

impl State {
    pub(super) fn check_bounds(&mut self, access: &Access) {
        let (Memory::L1(tile), core) = (access.memory, access.trace.core) else { return };
        let target = self.tile(tile);
        if target.launch.is_some() && access.range.start >= target.protected_end.into() {
            return self.check_overrun(tile, access);
        }
        let Some(own) = &self.tiles[usize::from(core.tile)].launch else { return };
        let there = self.tiles[usize::from(tile)].launch.as_ref();
        // The two kinds of tile have their firmware in different places.
        let is_like_own = self.tile(tile).is_ethernet == self.tile(core.tile).is_ethernet;
        let Some(own) = is_like_own.then_some(own).or(there) else { return };
        if access.range.start < own.null_bytes.into() {
            return self.reports.report_on(&[Cause::Address(0)], Kind::NullPointer, access.side(), None, || {
                let verb = if access.write { "write" } else { "read" };
                format!("a {verb} of {} through a null pointer", access.bytes())
            });
        }
        // A tile that has not begun its launch has the same firmware, but its kernels are not known.
        let mut protected = there.unwrap_or(own).protected.iter().filter(|it| there.is_some() || it.1 != Launch::CODE);
        if access.write
            && let Some((range, what)) = protected.find(|it| overlaps(&it.0, &access.range))
        {
            return self.reports.report_on(
                &[Cause::Address(range.start)],
                Kind::FirmwareWrite,
                access.side(),
                None,
                || format!("a write of {} goes into {what} at {:#x}..{:#x}", access.bytes(), range.start, range.end),
            );
        }
        self.check_overrun(tile, access);
    }

    pub(super) fn check_overrun(&mut self, index: u16, access: &Access) {
        let (tile, core) = (&mut self.tiles[usize::from(index)], access.trace.core);
        let Some(launch) = tile.launch.as_deref() else { return };
        let buffer = buffer_at(launch, access.range.start);
        let mut overrun = buffer.filter(|buffer| access.range.end > buffer.memory.end.into());
        if access.write && index == core.tile {
            // A loop walks off the end unless its core has turned to the buffer that lies there.
            let line = access.trace.line();
            let recent = &mut tile.cores[core.kind.index()].recent_writes.0[access.trace.pc as usize / 4 % 16];
            let last = std::mem::replace(recent, buffer.map(|buffer| (line, buffer.index, access.range.end)));
            let is_meant =
                || buffer.and_then(|it| tile.buffers.get(it.index)).is_some_and(|it| it.is_used_by(core.kind));
            if let Some((_, left, end)) = last.filter(|last| last.0 == line)
                && (end..=end + STRIDE_BYTES).contains(&access.range.start)
                && let Some(left) = launch.buffer(left).filter(|left| access.range.start >= left.memory.end.into())
                && !is_meant()
            {
                overrun = Some(left);
            }
        }
        // A tile with no part in one op loads the next op's kernels early, and their buffers are not in use yet.
        let overrun = overrun.filter(|_| index == core.tile || !self.reports.has_other_op(index, access.trace));
        if let Some(Buffer { index, memory, .. }) = overrun {
            self.reports.report_on(&[Cause::Buffer(*index)], Kind::BufferOverrun, access.side(), None, || {
                let (verb, excess) =
                    (if access.write { "write" } else { "read" }, access.range.end - u64::from(memory.end));
                let into = buffer_at(launch, memory.end.into()).map(|next| format!(", into buffer {}", next.index));
                format!(
                    "a {verb} of {} ends {excess} bytes past circular buffer {index} at {:#x}..{:#x}{}",
                    access.bytes(),
                    memory.start,
                    memory.end,
                    into.unwrap_or_default()
                )
            });
        }
    }

    /// Data is in the format that a packer of this launch gave it, or else in the one declared for its buffer.
    pub(super) fn check_format(&mut self, access: &Access) -> Option<()> {
        let (Agent::Unpacker(code) | Agent::Packer(code)) = access.agent else { return None };
        let (used, tile) = (DataFormat::from_code(code.into())?, &self.tiles[usize::from(access.trace.core.tile)]);
        if !access.write
            && let Some(&Written::Packed(pack, code)) = tile.shadow.written.within(&access.range).next()
            && pack.side.1.at >= tile.launched_at
        {
            let written = DataFormat::from_code(code.into()).filter(|&written| !is_alike(written, used))?;
            self.reports.report(Kind::FormatMismatch, access.side(), Some(pack.side), || {
                format!("data at {:#x} is unpacked as {used}, but was packed as {written}", access.range.start)
            });
            return None;
        }
        let buffers = tile.launch.as_ref()?.buffers_at(access.range.start);
        if buffers.clone().any(|buffer| buffer.format.is_none_or(|declared| is_alike(declared, used))) {
            return None;
        }
        let (index, declared) = buffers.filter_map(|buffer| Some((buffer.index, buffer.format?))).next()?;
        self.reports.report_on(&[Cause::Buffer(index)], Kind::FormatMismatch, access.side(), None, || {
            let verb = if access.write { "packed" } else { "unpacked" };
            format!(
                "data at {:#x} is {verb} as {used}, but circular buffer {index} holds {declared}",
                access.range.start
            )
        });
        Some(())
    }
}
