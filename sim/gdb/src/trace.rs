//! The instruction trace: a line for each instruction, in order of time.

use crate::log::Retired;
use crate::settings::TraceSettings;
use std::io::{self, BufWriter, Write};
use ttsim_base::CoreId;
use ttsim_isa::{rv32, tensix};
use ttsim_job::Error;
use ttsim_machine::{Machine, Stop};
use ttsim_traces::Cycle;

/// The cycles whose instructions are held in memory to be sorted.
const SLICE_CYCLES: u32 = 256;

pub(crate) struct Trace {
    settings: TraceSettings,
    /// Where the lines go, and what errors call it.
    pub(crate) output: (Box<dyn Write + Send>, String),
    /// Whether a line has said that the cycles are nominal.
    is_nominal: bool,
}

impl Trace {
    pub(crate) fn new(settings: TraceSettings) -> Self {
        Self { settings, output: (Box::new(io::stderr()), "stderr".into()), is_nominal: false }
    }

    pub(crate) fn has(&self, core: CoreId) -> bool {
        self.settings.cores.has(core)
    }

    pub(crate) fn covers(&self, cycle: Cycle) -> bool {
        self.settings.cycles.contains(&cycle)
    }

    /// How far the chip may run from `now` before the next call to [`Self::write`].
    pub(crate) fn slice_end(&self, now: Cycle) -> Cycle {
        match self.settings.cycles.start {
            start if now < start => start,
            _ if self.covers(now) => now + SLICE_CYCLES,
            _ => Cycle::NEVER,
        }
    }

    /// Writes instructions that have been sorted.
    pub(crate) fn write(&mut self, machine: &Machine, log: &[Retired], stop: &Stop) -> Result<(), Error> {
        // Other cores may have been simulated past the end.
        let last = match stop {
            Stop::Fault(fault) => fault.at,
            Stop::Exited(status) if *status != 0 => Cycle(machine.now().0 - 1),
            _ => Cycle::NEVER,
        };
        let (file, name) = &mut self.output;
        let (settings, mut writer) = (&self.settings, BufWriter::new(file));
        let written = log
            .iter()
            .filter(|it| {
                !it.executed.in_spin && it.at <= last && settings.cycles.contains(&it.at) && settings.cores.has(it.core)
            })
            .try_for_each(|retired| {
                if machine.has_nominal_clock() && !std::mem::replace(&mut self.is_nominal, true) {
                    writeln!(writer, "# nominal cycles from here on")?;
                }
                write_line(&mut writer, machine, retired)
            });
        let flushed = written.and_then(|()| writer.flush());
        flushed.map_err(|error| Error::new(format_args!("cannot write the trace to {name}: {error}")))
    }
}

fn write_line(writer: &mut impl Write, machine: &Machine, retired: &Retired) -> io::Result<()> {
    let &Retired { at, core: CoreId { tile, kind }, ref executed } = retired;
    let (pc, spec) = (executed.site.pc, machine.chip(tile.chip).spec());
    let chip = if machine.chips().len() > 1 { format!("{:>2}:", tile.chip.0) } else { String::new() };
    let tile = match spec.logical(tile.place) {
        Some(logical) => logical.to_string(),
        None => format!("@{},{}", tile.place.x, tile.place.y),
    };
    let text = match executed.word {
        Some(word) => format!("{word:08x}  {}", rv32::disassemble(spec.arch, word, pc)),
        None => format!("????????  {} (from the instruction cache)", executed.instruction.op.mnemonic()),
    };
    let mut line = format!("{at:>10} {chip}{tile:<5} {kind:<6} {pc:8x}: {text:<38}");
    if let Some(access) = executed.access {
        line += &match access.stored {
            Some(word) if access.pushes => format!(" pushes {}", tensix::disassemble(spec.arch, word)),
            Some(value) if !access.loads => format!(" [{:#x}] <- {value:#x}", access.address),
            _ => format!(" [{:#x}]", access.address),
        };
    }
    line.extend(executed.change.map(|change| format!(" -> {:#x}", change.new)));
    if executed.begins_spin {
        line += " (the loop repeats until a word that it reads changes)";
    }
    writeln!(writer, "{}", line.trim_end())
}
