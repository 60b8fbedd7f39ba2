//! A test case: operands in L1, Tensix instructions for the three threads, and the outputs to compare.

use super::device::Job;
use super::fields::{Field, ThreadField};
use super::program::{self, INSTRUCTION_PORT, Stage};
use std::collections::HashMap;
use std::fmt::Write;
use ttsim_isa::Arch;
use ttsim_isa::tensix::control::{Nop, SetC16, SetDmaReg, StallWait, WrCfg};
use ttsim_isa::tensix::disassemble;

/// Where operands and outputs start in L1, above the programs.
const DATA: u32 = 0x8_0000;
/// The GPR through which configuration words are written.
const CONFIG_GPR: usize = 63;
/// `STALLWAIT` conditions: the Scalar Unit, both unpackers, the packers, the FPU and the SFPU are idle.
const fn units_idle(arch: Arch) -> u16 {
    arch.pick(0x81F, 0x40FF)
}
/// `STALLWAIT` blocks every kind of instruction.
const BLOCK_ALL: u16 = 0x1FF;

/// A Tensix thread, by its usual job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread {
    /// T0.
    Unpack,
    /// T1.
    Math,
    /// T2.
    Pack,
}

/// A span of L1 that is compared.
#[derive(Clone, Debug)]
pub(super) struct Output {
    pub address: u32,
    pub before: Vec<u8>,
    pub datum_bytes: usize,
}

/// A program for one tile, fresh from reset.
///
/// It is a sequence of stages. Each runs on one thread, and starts only when the coprocessor has finished the one
/// before it, so that a timed simulator and an untimed one must agree. Within a stage, hazards are the generator's to
/// avoid, if need be with [`Case::settle`].
#[derive(Clone, Debug)]
pub struct Case {
    /// The chip that it is for.
    pub arch: Arch,
    notes: Vec<String>,
    stages: Vec<Stage>,
    operands: Vec<(u32, Vec<u8>)>,
    pub(super) outputs: Vec<Output>,
    data_bytes: u32,
    /// The words of configuration that have been written, so that a field can be set without reading them back.
    config: HashMap<u8, u32>,
    thread_config: HashMap<(usize, u8), u32>,
}

impl Case {
    /// An empty case.
    pub fn new(arch: Arch) -> Self {
        Self {
            arch,
            notes: Vec::new(),
            stages: Vec::new(),
            operands: Vec::new(),
            outputs: Vec::new(),
            data_bytes: 0,
            config: HashMap::new(),
            thread_config: HashMap::new(),
        }
    }

    /// Adds to the summary that is printed if the case fails.
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Puts bytes in L1, and gives their address, a multiple of 64.
    pub fn operand(&mut self, bytes: Vec<u8>) -> u32 {
        let address = DATA + self.data_bytes;
        self.data_bytes += (bytes.len() as u32).next_multiple_of(64);
        self.operands.push((address, bytes));
        address
    }

    /// Puts bytes in L1 that are compared afterwards, and gives their address.
    pub fn output(&mut self, before: Vec<u8>, datum_bytes: usize) -> u32 {
        let address = self.operand(before.clone());
        self.outputs.push(Output { address, before, datum_bytes });
        address
    }

    /// Starts a stage on `thread`. All that follows goes to that thread.
    pub fn stage(&mut self, thread: Thread) {
        self.stages.push(Stage { thread: thread as usize, stores: Vec::new() });
    }

    fn current(&mut self) -> &mut Stage {
        self.stages.last_mut().expect("a case starts a stage before it adds to one")
    }

    /// Has the thread's core store a word, to a GPR or the MOP expander's configuration, say.
    pub fn store(&mut self, address: u32, value: u32) {
        self.current().stores.push((address, value));
    }

    /// Pushes a Tensix instruction.
    pub fn push(&mut self, instruction: u32) {
        self.store(INSTRUCTION_PORT, instruction);
    }

    /// Holds the thread until the units have finished its instructions.
    pub fn settle(&mut self) {
        settling(self.arch).into_iter().for_each(|instruction| self.push(instruction));
    }

    /// Sets fields of the configuration, between the thread's earlier instructions and its later ones.
    ///
    /// The other fields of their words get the values last set here, in whichever bank, or else zero.
    pub fn configure(&mut self, fields: &[(Field, u32)]) {
        let fields = Vec::from_iter(fields.iter().map(|&(field, value)| (field.on(self.arch), value)));
        for &(Field(word, shift, width), value) in &fields {
            insert(self.config.entry(word).or_default(), shift, width, value);
        }
        let mut words = Vec::from_iter(fields.iter().map(|&(Field(word, ..), _)| word));
        words.sort_unstable();
        words.dedup();
        for word in words {
            let value = self.config[&word];
            for half in 0..2 {
                let (result_half_reg, new_value) = (2 * CONFIG_GPR + half, (value >> (16 * half)) as u16);
                self.push(SetDmaReg { result_half_reg, special: false, new_value }.encode());
            }
            self.settle();
            self.push(WrCfg { cfg_index: word.into(), is_128_bit: false, input_reg: CONFIG_GPR }.encode());
            // The write takes two cycles to land.
            self.push(Nop {}.encode());
            self.push(Nop {}.encode());
        }
    }

    /// Sets a field of the thread's own configuration, between its earlier instructions and its later ones.
    pub fn configure_thread(&mut self, field: ThreadField, value: u32) {
        let ThreadField(word, shift, width) = field.on(self.arch);
        let thread = self.current().thread;
        let new_value = insert(self.thread_config.entry((thread, word)).or_default(), shift, width, value) as u16;
        self.settle();
        self.push(SetC16 { cfg_index: word.into(), new_value }.encode());
        self.push(Nop {}.encode());
    }

    /// The generator's notes.
    pub fn summary(&self) -> String {
        self.notes.join("; ")
    }

    /// The instructions of each stage, without those that only wait.
    pub fn listing(&self) -> String {
        let mut text = String::new();
        for stage in &self.stages {
            _ = writeln!(text, "  T{}:", stage.thread);
            for &(address, value) in &stage.stores {
                _ = match address {
                    INSTRUCTION_PORT if settling(self.arch).contains(&value) => continue,
                    INSTRUCTION_PORT => writeln!(text, "    {}", disassemble(self.arch, value)),
                    _ => writeln!(text, "    store {value:#x} at {address:#x}"),
                };
            }
        }
        text
    }

    /// What L1 holds at the start, by address.
    pub fn operands(&self) -> &[(u32, Vec<u8>)] {
        &self.operands
    }

    /// The thread and the Tensix instructions of each stage, for a coprocessor that runs without cores.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = u32>)> {
        self.stages.iter().map(|stage| {
            let pushes = stage.stores.iter().filter(|&&(address, _)| address == INSTRUCTION_PORT);
            (stage.thread, pushes.map(|&(_, instruction)| instruction))
        })
    }

    pub(super) fn job(&self) -> Job {
        let mut writes = self.operands.clone();
        writes.extend(program::assemble(self.arch, &self.stages, &settling(self.arch)));
        let reads = self.outputs.iter().map(|output| (output.address, output.before.len() as u32)).collect();
        Job { writes, stages: self.stages.len() as u32, reads }
    }
}

/// A wait for the units, and an instruction for it to block.
fn settling(arch: Arch) -> [u32; 2] {
    [StallWait { condition_mask: units_idle(arch), block_mask: BLOCK_ALL }.encode_on(arch), Nop {}.encode()]
}

fn insert(word: &mut u32, shift: u8, width: u8, value: u32) -> u32 {
    let mask = u32::MAX >> (32 - width);
    assert!(value <= mask, "{value:#x} does not fit a field of {width} bits");
    *word = *word & !(mask << shift) | value << shift;
    *word
}
