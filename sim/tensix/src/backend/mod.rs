//! Everything behind the Wait Gates: hands instructions to the units, and lands their effects.

mod instant;
mod late_config;
mod reset;
mod tdma;
mod waits;

pub(crate) use tdma::TDMA_REGISTERS;

use crate::config_unit::ConfigUnit;
use crate::fpu::Fpu;
use crate::frontend::{Route, Target};
use crate::mover::Mover;
use crate::pack::Packers;
use crate::scalar::{Action, ScalarUnit, write_packer_state};
use crate::sfpu::SeedWriter;
use crate::sfpu::Sfpu;
use crate::sync::SyncUnit;
use crate::unit::{BackendUnit, Context, Issued, Refusal, Shared, Stall, opcode};
use crate::{Options, TensixTiming, TileBus, misc, unpack::Unpackers};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_isa::Arch;
use ttsim_isa::tensix::control::{Reg2Flop, SetC16, SetDValid, StreamWrCfg};
use ttsim_isa::tensix::row;
use ttsim_traces::Cycle;

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(crate) struct Backend {
    options: Options,
    /// Few programs use `STREAMWAIT`, and the others need not look at the latched waits after each store to a stream.
    pub(crate) has_had_stream_wait: bool,
    /// `RISCV_DEBUG_REG_SOFT_RESET_0`, and the units that it keeps from starting instructions, by `Target`.
    soft_reset: u32,
    held_units: u16,
    /// When latched `STREAMWAIT`s next read their registers.
    streams_due: Cycle,
    /// When the `FLUSHDMA` in the Scalar Unit ends, if nothing changes.
    flush_due: Cycle,
    clocks: instant::Clocks,
    tdma: tdma::Registers,
    pub(crate) sync: SyncUnit,
    pub(crate) config_unit: ConfigUnit,
    pub(crate) mover: Mover,
    pub(crate) scalar: ScalarUnit,
    pub(crate) unpackers: Unpackers,
    pub(crate) packers: Packers,
    pub(crate) fpu: Fpu,
    pub(crate) sfpu: Sfpu,
    pub(crate) shared: Shared,
}

/// What follows from an instruction that a unit has taken.
pub(crate) struct Accepted {
    /// The first cycle in which its thread may issue another.
    pub(crate) thread_free: Cycle,
    /// Whether it has certainly brought no event forward, and changed nothing that another thread can wait for.
    pub(crate) quiet: bool,
}

/// Which of their current Src banks the FPU and the unpackers may use.
#[inline(always)]
fn ownership(Shared { src: [a, b], .. }: &Shared) -> [[bool; 2]; 2] {
    [[a.fpu_may_read(), a.unpacker_may_write()], [b.fpu_may_read(), b.unpacker_may_write()]]
}

#[inline]
fn context<'a>(now: Cycle, options: Options, shared: &'a mut Shared, bus: &'a mut impl TileBus) -> Context<'a> {
    let (l1, events) = bus.memory();
    Context { now, shared, l1, events, simd: options.simd, instant: options.instant }
}

impl Backend {
    pub(crate) fn new(arch: Arch, timing: &TensixTiming, options: Options) -> Self {
        Self {
            options,
            has_had_stream_wait: false,
            soft_reset: 0,
            held_units: 0,
            streams_due: Cycle::NEVER,
            flush_due: Cycle::NEVER,
            clocks: instant::Clocks::default(),
            tdma: tdma::Registers::default(),
            sync: SyncUnit::default(),
            config_unit: ConfigUnit::new(timing.config),
            mover: Mover::new(timing.mover),
            scalar: ScalarUnit::new(timing.scalar),
            unpackers: Unpackers::new(timing.unpack),
            packers: Packers::new(arch, timing.pack),
            fpu: Fpu::new(timing.fpu),
            sfpu: Sfpu::new(timing.sfpu),
            shared: Shared::new(arch),
        }
    }

    /// Offers an instruction to its unit.
    #[inline(always)]
    pub(crate) fn issue(
        &mut self,
        instruction: Issued,
        now: Cycle,
        bus: &mut impl TileBus,
    ) -> Result<Accepted, Refusal> {
        let target = Route::of(instruction.word).target_on(self.shared.config.arch);
        if self.held_units != 0 && self.is_held(target, instruction.word) {
            return Err(Refusal::Waits(Stall::SoftReset));
        }
        let context = &mut context(now, self.options, &mut self.shared, bus);
        let quiet = match target {
            Target::Fpu => {
                let before = ownership(context.shared);
                self.fpu.issue(instruction, context)?;
                ownership(context.shared) == before
            }
            Target::Sfpu => {
                let had_work = self.sfpu.has_outstanding_work();
                self.sfpu.issue(instruction, context)?;
                !had_work && !self.sfpu.has_outstanding_work()
            }
            Target::Misc => {
                misc::execute(instruction, context.shared);
                opcode(instruction.word) != SetDValid::OPCODE
            }
            _ => return self.issue_to_others(target, instruction, now, bus),
        };
        Ok(Accepted { thread_free: now + 1, quiet })
    }

    #[inline(never)]
    fn issue_to_others(
        &mut self,
        target: Target,
        instruction: Issued,
        now: Cycle,
        bus: &mut impl TileBus,
    ) -> Result<Accepted, Refusal> {
        let (Issued { word, thread, site }, mut thread_free) = (instruction, now + 1);
        let may_configure = match target {
            Target::Config => opcode(word) != SetC16::OPCODE,
            _ => opcode(word) == Reg2Flop::OPCODE,
        };
        let before = may_configure.then(|| self.before_config_write(now, bus.memory().1)).flatten();
        let context = &mut context(now, self.options, &mut self.shared, bus);
        match target {
            Target::Pack => self.packers.issue(instruction, context)?,
            Target::Unpack => {
                self.unpackers.issue(instruction, context)?;
                thread_free = thread_free.max(self.unpackers.releases_thread_at());
            }
            Target::Mover => self.mover.issue(instruction, context)?,
            Target::Scalar => {
                if let Some(query) = self.scalar.issue(instruction, context)? {
                    let config = self.shared.config.view(thread);
                    let values = self.packers.special_values(query.input_source, query.which_packers, thread, config);
                    write_packer_state(query, values, &mut self.scalar.gprs[thread]);
                }
            }
            Target::Sync => self.issue_sync(instruction, now, bus)?,
            Target::Config if opcode(word) == StreamWrCfg::OPCODE => {
                let read = |address| bus.load_register(instruction.site, address);
                self.config_unit.issue_stream_write(instruction, now, &self.shared.config, read)?;
            }
            Target::Config => {
                let (config, gprs) = (&mut context.shared.config, &mut self.scalar.gprs[thread]);
                thread_free = self.config_unit.issue(instruction, now, config, gprs, context.events)?;
                if opcode(word) == SetC16::OPCODE {
                    self.unpackers.own_word_written(thread, SetC16::decode(word).cfg_index, config.view(thread));
                }
                self.take_seed(now, SeedWriter::ConfigUnit);
            }
            _ => return Err(unknown_instruction(context.arch(), word).into()),
        }
        if let Some(before) = before {
            self.after_config_write(&before, site, true, bus.memory().1);
        }
        Ok(Accepted { thread_free, quiet: false })
    }

    /// Passes a newly written seed to the PRNGs.
    #[inline]
    pub(crate) fn take_seed(&mut self, now: Cycle, writer: SeedWriter) {
        if let Some(seed) = self.shared.config.new_seed.take() {
            self.sfpu.seed_prng(self.shared.config.arch, now, seed, writer);
        }
    }

    /// The next cycle in which `advance` has work.
    #[inline]
    pub(crate) fn next_event(&self) -> Cycle {
        let shared = &self.shared;
        let large = (self.unpackers.next_event(shared).min(self.packers.next_event(shared)))
            .min(self.fpu.next_event(shared).min(self.sfpu.next_event(shared)));
        large.min(self.small_units_next_event())
    }

    #[inline]
    fn small_units_next_event(&self) -> Cycle {
        (self.scalar.next_event().min(self.config_unit.next_event()))
            .min(self.mover.next_event().min(self.streams_due.min(self.flush_due)))
    }

    /// Lands what is due. With `every_unit`, units that say that they have nothing due are asked too.
    #[inline]
    pub(crate) fn advance(&mut self, now: Cycle, every_unit: bool, bus: &mut impl TileBus) -> Result<(), Breach> {
        #[inline]
        fn advance(unit: &mut impl BackendUnit, every_unit: bool, context: &mut Context) -> Result<(), Breach> {
            if every_unit || unit.next_event(context.shared) <= context.now { unit.advance(context) } else { Ok(()) }
        }
        let context = &mut context(now, self.options, &mut self.shared, bus);
        advance(&mut self.fpu, every_unit, context)?;
        advance(&mut self.sfpu, every_unit, context)?;
        advance(&mut self.unpackers, every_unit, context)?;
        advance(&mut self.packers, every_unit, context)?;
        if every_unit || self.small_units_next_event() <= now {
            self.advance_small_units(now, bus)?;
        }
        self.write_registers(now, bus)
    }

    fn advance_small_units(&mut self, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        while let Some(request) = self.scalar.take_due(now) {
            let Issued { thread, site, .. } = request.instruction;
            match request.action {
                Action::StoreRegister { value } => self.store_register(now, site, request.address, value, bus)?,
                Action::LoadRegister { gpr } => {
                    self.scalar.gprs[thread][gpr] = self.load_register(site, request.address, bus)?;
                }
                _ => {
                    let (l1, events) = bus.memory();
                    self.scalar.land_in_l1(request, l1, events)?;
                }
            }
        }
        let context = &mut context(now, self.options, &mut self.shared, bus);
        self.scalar.finish_attempt(context)?;
        self.config_unit.advance(now, &mut context.shared.config);
        if self.mover.next_event() <= now
            && let Some(write) = self.mover.advance(context)?
        {
            bus.write_ncrisc_iram(write.offset, &write.bytes).map_err(|breach| breach.at(write.site))?;
        }
        self.take_seed(now, SeedWriter::Bus);
        if self.streams_due <= now {
            self.streams_due = Cycle::NEVER;
            (0..3).try_for_each(|thread| self.poll_stream(thread, now, bus))?;
        }
        Ok(())
    }

    /// Passes on the stores to the tile's registers that units have finished.
    #[inline]
    pub(crate) fn write_registers(&mut self, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        while !self.shared.register_writes.is_empty() {
            let (site, address, value) = self.shared.register_writes.remove(0);
            self.store_register(now, site, address, value, bus)?;
        }
        Ok(())
    }

    /// The first cycle in which no unit holds an instruction of the thread.
    pub(crate) fn drained_at(&self, thread: usize) -> Cycle {
        let large = (self.unpackers.drained_at(thread).max(self.packers.drained_at(thread)))
            .max(self.fpu.drained_at(thread).max(self.sfpu.drained_at(thread)));
        let mover = if self.mover.has_work_of(thread) { Cycle::NEVER } else { Cycle::ZERO };
        large.max(self.scalar.drained_at(thread)).max(self.config_unit.drained_at(thread)).max(mover)
    }
}

/// Why an instruction that no unit takes stops the run.
#[cold]
fn unknown_instruction(arch: Arch, word: u32) -> Breach {
    match row(arch, word).map(|row| (row.mnemonic, row.missing)) {
        None => Breach::rule(match Arch::ALL.into_iter().find_map(|other| Some((other, row(other, word)?))) {
            Some((other, row)) => {
                format!("{} is an instruction of {other:?}, which {arch:?} does not have", row.mnemonic)
            }
            None => format!("{word:#010x} is not a Tensix instruction"),
        }),
        Some((mnemonic, Some(why))) => Breach::not_modelled(format!("the Tensix instruction {mnemonic} ({why})")),
        Some((mnemonic, None)) => Breach::rule(format!(
            "{mnemonic} reached the Wait Gate, which cannot execute it: an instruction that BRISC pushes, or that an \
             expander produces, enters the frontend after the stage that executes {mnemonic}"
        )),
    }
}
