//! The Mover, and the command queue through which cores instruct it. `Mover.md`, `TDMA-RISC.md`

use crate::config::Field;
use crate::unit::{Context, Issued, Refusal};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use std::ops::Range;
use ttsim_base::{Access, Breach, Client, CoreKind, EventLog, Origin, ROW_BYTES, Site};
use ttsim_isa::Arch;
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// Timing of the Mover.
    pub struct MoverTiming in "mover" {
        /// Cycles to copy a batch of eight 16-byte rows.
        copy_cycles in 1..=100 = 11, Approximate, "WormholeB0/TensixTile/Mover.md",
            wormhole = 11, Documented, "WormholeB0/TensixTile/Mover.md";
        /// Commands that TDMA-RISC queues.
        queue_depth in 1..=64 = 4, Approximate, "WormholeB0/TensixTile/TDMA-RISC.md",
            wormhole = 4, Documented, "WormholeB0/TensixTile/TDMA-RISC.md";
        /// Commands with parameters that TDMA-RISC queues. They also count towards `mover.queue_depth`.
        parameter_depth in 1..=64 = 2, Approximate, "WormholeB0/TensixTile/TDMA-RISC.md",
            wormhole = 2, Documented, "WormholeB0/TensixTile/TDMA-RISC.md";
    }
}

const SOURCE: Field = Field::new(88, 0, 32).wormhole_word(76);
const DESTINATION: Field = Field::new(89, 0, 32).wormhole_word(77);
const SIZE: Field = Field::new(90, 0, 16).wormhole_word(78);
const DIRECTION: Field = Field::new(90, 30, 2).wormhole_word(78);

const BATCH_BYTES: u32 = 8 * ROW_BYTES;
const L1_TO_CONFIG: u32 = 1;
const L1_TO_L1: u32 = 3;

/// The destinations outside L1 that are NCRISC's instruction RAM, which Blackhole lacks.
const fn iram_window(arch: Arch) -> Range<u32> {
    0x4_0000..arch.pick(0x4_0000, 0x5_0000)
}

/// Bytes that have reached NCRISC's instruction RAM.
pub(crate) struct IramWrite {
    pub(crate) site: Site,
    pub(crate) offset: u32,
    pub(crate) bytes: Vec<u8>,
}

const MOVE: u8 = 0x40;
const WAIT: u8 = 0x46;
const WRITE_L1: u8 = 0x66;
const NOP: u8 = 0x89;

/// What is left of a copy or a fill.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct Transfer {
    /// An address in L1, or none for zeros.
    source: Option<u32>,
    destination: u32,
    to_l1: bool,
    bytes: u32,
    site: Site,
    /// The thread of an `XMOV`.
    thread: Option<usize>,
    /// When the next batch lands.
    batch_end: Cycle,
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct Command {
    word: u32,
    /// Source, destination, size and direction; a compact command has none.
    parameters: Option<[u32; 4]>,
    site: Site,
    ready: Cycle,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Mover {
    /// When the next batch lands or the next command starts.
    next_event: Cycle,
    timing: MoverTiming,
    transfer: Option<Transfer>,
    commands: VecDeque<Command>,
    /// The next cycle in which the command processor can take a command.
    processor_free: Cycle,
    pub(crate) parameters: [u32; 4],
    /// The base of compact commands, for BRISC and each TRISC.
    bases: [u32; 4],
    held_in_reset: bool,
}

impl Mover {
    pub(crate) fn new(timing: MoverTiming) -> Self {
        Self {
            next_event: Cycle::NEVER,
            timing,
            transfer: None,
            commands: VecDeque::new(),
            processor_free: Cycle::ZERO,
            parameters: [0; 4],
            bases: [0; 4],
            held_in_reset: false,
        }
    }

    /// `XMOV.md`
    pub(crate) fn issue(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Refusal> {
        if let Some(transfer) = self.transfer {
            return Err(Refusal::Until(transfer.batch_end));
        }
        let config = context.shared.config.view(instruction.thread);
        let parameters = [SOURCE, DESTINATION, SIZE, DIRECTION].map(|field| config.get(field));
        self.start(parameters, instruction.site, Some(instruction.thread), context);
        self.schedule();
        Ok(())
    }

    fn start(&mut self, parameters: [u32; 4], site: Site, thread: Option<usize>, context: &mut Context) {
        let [source, destination, rows, direction] = parameters;
        let transfer = Transfer {
            source: (direction & 1 != 0).then_some(source.wrapping_mul(ROW_BYTES)),
            destination: destination.wrapping_mul(ROW_BYTES),
            to_l1: matches!(direction & 3, 0 | L1_TO_L1),
            bytes: (rows & 0xFFFF) * ROW_BYTES,
            site,
            thread,
            batch_end: context.now,
        };
        self.start_batch(transfer, context);
    }

    fn start_batch(&mut self, mut transfer: Transfer, context: &mut Context) {
        if transfer.bytes == 0 || self.held_in_reset {
            return;
        }
        let (now, bytes) = (context.now, transfer.bytes.min(BATCH_BYTES));
        transfer.batch_end = now + 1;
        if !context.instant {
            let mut end = now + bytes / ROW_BYTES;
            let mut first_row = now;
            if let Some(source) = transfer.source {
                // Each row is written when its read is back, which is what a batch takes beyond its rows.
                let latency = self.timing.copy_cycles.saturating_sub(BATCH_BYTES / ROW_BYTES);
                end = context.l1.book(Client::Mover, Access::Read, now, source, bytes) + latency;
                first_row += latency;
            }
            if transfer.to_l1 {
                end = end.max(context.l1.book(Client::Mover, Access::Write, first_row, transfer.destination, bytes));
            }
            transfer.batch_end = end;
        }
        self.transfer = Some(transfer);
    }

    fn land_batch(&mut self, mut transfer: Transfer, context: &mut Context) -> Result<Option<IramWrite>, Breach> {
        let (origin, bytes) = (Origin { client: Client::Mover, site: transfer.site }, transfer.bytes.min(BATCH_BYTES));
        let batch = &mut [0; BATCH_BYTES as usize][..bytes as usize];
        if let Some(source) = &mut transfer.source {
            batch.copy_from_slice(context.l1.read(context.events, origin, *source, bytes as usize)?);
            *source += bytes;
        }
        let (iram, mut to_iram) = (iram_window(context.arch()), None);
        if transfer.to_l1 {
            context.l1.write(context.events, origin, transfer.destination, batch)?;
        } else if iram.contains(&transfer.destination) {
            let offset = transfer.destination - iram.start;
            to_iram = Some(IramWrite { site: transfer.site, offset, bytes: batch.to_vec() });
        } else {
            // Whatever lies outside the configuration is discarded.
            for (index, &word) in (transfer.destination as usize / 4..).zip(batch.as_chunks().0) {
                context.shared.config.store_mapped(index, u32::from_le_bytes(word));
            }
        }
        transfer.destination = transfer.destination.saturating_add(bytes);
        transfer.bytes -= bytes;
        self.start_batch(transfer, context);
        Ok(to_iram)
    }

    /// Lands what is due, but for a write to the instruction RAM, which the caller passes on.
    pub(crate) fn advance(&mut self, context: &mut Context) -> Result<Option<IramWrite>, Breach> {
        let mut to_iram = None;
        if let Some(transfer) = self.transfer.take_if(|transfer| transfer.batch_end <= context.now) {
            to_iram = self.land_batch(transfer, context)?;
        }
        if self.next_command_at() <= context.now
            && let Some(command) = self.commands.pop_front()
        {
            self.processor_free = context.now + 1;
            self.execute(command, context)?;
        }
        self.schedule();
        Ok(to_iram)
    }

    fn execute(
        &mut self,
        Command { word, parameters, site, .. }: Command,
        context: &mut Context,
    ) -> Result<(), Breach> {
        match (word as u8, parameters) {
            (MOVE, Some(parameters)) => self.start(parameters, site, None, context),
            (MOVE, None) => {
                let source = self.base(site.core).wrapping_add(word >> 8 & 0xFF);
                let direction = if word >> 30 & 1 != 0 { L1_TO_L1 } else { L1_TO_CONFIG };
                self.start([source, word >> 16 & 0xFF, word >> 24 & 0x3F, direction], site, None, context);
            }
            (WRITE_L1, Some([address, _, low, high])) if word & 0x600 == 0x600 => {
                let data = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
                let data = &data[..if word & 0x100 != 0 { 8 } else { 4 }];
                context.l1.write(context.events, Origin { client: Client::Mover, site }, address, data)?;
                context.l1.book(Client::Mover, Access::ReadModifyWrite, context.now, address, 1);
            }
            (WAIT | NOP, _) => {}
            _ => context.events.undefined(site, "TDMA-RISC.md", "TDMA-RISC was given a command that does not exist"),
        }
        Ok(())
    }

    fn next_command_at(&self) -> Cycle {
        match self.commands.front() {
            Some(command) if self.transfer.is_none() || !matches!(command.word as u8, MOVE | WAIT) => {
                command.ready.max(self.processor_free)
            }
            _ => Cycle::NEVER,
        }
    }

    fn schedule(&mut self) {
        self.next_event = self.transfer.map_or(Cycle::NEVER, |transfer| transfer.batch_end).min(self.next_command_at());
    }

    #[inline]
    pub(crate) fn next_event(&self) -> Cycle {
        self.next_event
    }

    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        self.transfer.is_some()
    }

    #[inline]
    pub(crate) fn has_work_of(&self, thread: usize) -> bool {
        self.transfer.is_some_and(|transfer| transfer.thread == Some(thread))
    }

    /// The base of a core's compact commands. NCRISC has none, and sees TRISC0's.
    pub(crate) fn base(&self, core: CoreKind) -> u32 {
        *self.bases.get(core.index()).unwrap_or(&self.bases[CoreKind::Trisc0.index()])
    }

    pub(crate) fn set_base(&mut self, core: CoreKind, value: u32) {
        if let Some(base) = self.bases.get_mut(core.index()) {
            *base = value;
        }
    }

    fn commands_with_parameters(&self) -> u32 {
        self.commands.iter().filter(|command| command.parameters.is_some()).count() as u32
    }

    /// Queues a command, unless the queue is full.
    pub(crate) fn enqueue(&mut self, now: Cycle, site: Site, word: u32, events: &mut EventLog) -> bool {
        if self.commands.len() >= self.timing.queue_depth.max(1) as usize {
            return false;
        }
        let parameters = (word >> 31 == 0).then_some(self.parameters);
        if parameters.is_some() && self.commands_with_parameters() >= self.timing.parameter_depth {
            events.undefined(
                site,
                "TDMA-RISC.md",
                "TDMA-RISC was given more commands with parameters than its queue holds",
            );
        }
        self.commands.push_back(Command { word, parameters, site, ready: now + 1 });
        self.schedule();
        true
    }

    /// `RISCV_TDMA_REG_STATUS`
    pub(crate) fn status(&self) -> u32 {
        let room = self.timing.queue_depth.saturating_sub(self.commands.len() as u32);
        let with_parameters = self.commands_with_parameters();
        let flags = [
            self.is_busy(),
            false,
            room == 0,
            self.commands.is_empty(),
            with_parameters >= self.timing.parameter_depth,
            with_parameters == 0,
        ];
        (0..).zip(flags).fold((room & 0xFF) << 8, |status, (bit, flag)| status | u32::from(flag) << bit)
    }

    /// While it is held, transfers are discarded.
    pub(crate) fn hold_in_reset(&mut self, held: bool) {
        self.held_in_reset = held;
        self.transfer.take_if(|_| held);
        self.schedule();
    }

    pub(crate) fn reset_queue(&mut self) {
        self.commands.clear();
        self.parameters = [0; 4];
        self.schedule();
    }
}
