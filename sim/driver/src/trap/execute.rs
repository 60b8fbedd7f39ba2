//! Executes an instruction that accesses a device.
//!
//! The CPU does the work. The instruction is encoded again with its memory operand in a scratch page, and runs on the
//! interrupted thread's registers. So any instruction with one such operand works, whatever a compiler or a `memcpy`
//! has chosen. Only `movs` and `stos` are interpreted, so that a repeated one moves a page at a time.

use super::address_space::{BadAddress, Memory, Stack};
use super::registers::Registers;
use crate::host_memory;
use crate::kmd::PAGE_BYTES;
use iced_x86::{
    Decoder, DecoderError, DecoderOptions, Encoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind, Register,
};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

const MOST_INSTRUCTION_BYTES: usize = 15;
/// The widest vector. An operand keeps its alignment to this.
const MOST_OPERAND_BYTES: usize = 64;
const RETURN: u8 = 0xC3;
/// A repeated instruction pauses after this many pages, so that signals are not held back for long.
const MOST_PAGES: usize = 64;

#[derive(Debug)]
pub(super) enum Failure {
    /// The instruction, which is of a kind that cannot be executed here.
    Unsupported(Mnemonic),
    BadAddress(BadAddress),
}

impl From<BadAddress> for Failure {
    fn from(address: BadAddress) -> Self {
        Self::BadAddress(address)
    }
}

#[derive(Clone, Copy)]
struct Operand {
    address: u64,
    bytes: usize,
    access: OpAccess,
}

impl Operand {
    fn follows(self, earlier: Self) -> bool {
        (self.address, self.bytes, self.access)
            == (earlier.address + earlier.bytes as u64, earlier.bytes, earlier.access)
            && (self.address + self.bytes as u64 - 1) / PAGE_BYTES == earlier.address / PAGE_BYTES
    }
}

/// Whether an instruction only moves a vector between a register and its function's frame.
fn is_spill(instruction: &Instruction) -> bool {
    use Mnemonic::{Vmovaps, Vmovdqa, Vmovdqu, Vmovups};
    matches!(instruction.mnemonic(), Vmovaps | Vmovdqa | Vmovdqu | Vmovups)
        && (instruction.memory_base(), instruction.memory_index()) == (Register::RSP, Register::None)
        && instruction.memory_displacement64() < PAGE_BYTES
}

pub(super) struct Executor {
    /// A page for the code, and then one for the operand.
    pages: *mut u8,
    encoder: Encoder,
    info: InstructionInfoFactory,
}

// SAFETY: the pages belong to it alone.
unsafe impl Send for Executor {}

/// The instruction at `pc`, which is in a page that the thread is executing.
fn decode(pc: u64) -> Instruction {
    let in_page = MOST_INSTRUCTION_BYTES.min((PAGE_BYTES - pc % PAGE_BYTES) as usize);
    // SAFETY: the page is mapped.
    let mut decoder =
        Decoder::with_ip(64, unsafe { std::slice::from_raw_parts(pc as *const u8, in_page) }, pc, DecoderOptions::NONE);
    let (instruction, mut bytes) = (decoder.decode(), [0; MOST_INSTRUCTION_BYTES]);
    if decoder.last_error() == DecoderError::NoMoreBytes && host_memory::read(pc, &mut bytes).is_ok() {
        return Decoder::with_ip(64, &bytes, pc, DecoderOptions::NONE).decode();
    }
    instruction
}

impl Executor {
    pub(super) fn new() -> std::io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE | ProtFlags::EXEC;
        // SAFETY: it is a new mapping.
        let pages =
            unsafe { mmap_anonymous(std::ptr::null_mut(), 2 * PAGE_BYTES as usize, access, MapFlags::PRIVATE) }?;
        Ok(Self { pages: pages.cast(), encoder: Encoder::new(64), info: InstructionInfoFactory::new() })
    }

    /// Executes the instruction that has trapped. A signal costs microseconds and copies are unrolled, so it goes on
    /// with any that follow and access the next bytes of the page in the same way. A compiler may have put
    /// moves of vectors to or from the stack between them.
    pub(super) fn run(&mut self, registers: &mut Registers, memory: &mut impl Memory) -> Result<(), Failure> {
        let mut instruction = decode(registers.pc());
        if instruction.is_string_instruction() {
            return string(&instruction, registers, memory);
        }
        let mut operand = self.operand(&instruction, registers).ok_or(Failure::Unsupported(instruction.mnemonic()))?;
        self.execute(instruction, operand, registers, memory)?;
        let code_page = instruction.ip() / PAGE_BYTES;
        loop {
            registers.set_pc(instruction.next_ip());
            if registers.pc() / PAGE_BYTES != code_page {
                return Ok(());
            }
            instruction = decode(registers.pc());
            match self.operand(&instruction, registers) {
                Some(next) if next.follows(operand) => {
                    self.execute(instruction, next, registers, memory)?;
                    operand = next;
                }
                Some(spill) if is_spill(&instruction) => self.execute(instruction, spill, registers, &mut Stack)?,
                _ => return Ok(()),
            }
        }
    }

    /// The memory operand of an instruction that can be moved to the scratch page.
    fn operand(&mut self, instruction: &Instruction, registers: &Registers) -> Option<Operand> {
        use Mnemonic::{Bt, Btc, Btr, Bts, Vmaskmovpd, Vmaskmovps, Vpmaskmovd, Vpmaskmovq};
        let index = (0..instruction.op_count()).find(|&index| instruction.op_kind(index) == OpKind::Memory)?;
        let is_stack_pointer = |index| {
            instruction.op_kind(index) == OpKind::Register
                && instruction.op_register(index).full_register() == Register::RSP
        };
        // With a register for the bit's number, these reach beyond their operand.
        let is_bit_string =
            matches!(instruction.mnemonic(), Bt | Btc | Btr | Bts) && instruction.op1_kind() == OpKind::Register;
        if instruction.flow_control() != FlowControl::Next
            || is_bit_string
            || (0..instruction.op_count()).any(is_stack_pointer)
        {
            return None;
        }
        let [used] = self.info.info(instruction).used_memory() else { return None };
        let bytes = Some(used.memory_size().size()).filter(|bytes| (1..=MOST_OPERAND_BYTES).contains(bytes))?;
        let address = instruction.virtual_address(index, 0, |register, _, _| registers.get(register))?;
        let is_masked = instruction.op_mask() != Register::None
            || matches!(instruction.mnemonic(), Vmaskmovpd | Vmaskmovps | Vpmaskmovd | Vpmaskmovq);
        let access = match used.access() {
            _ if !is_masked => used.access(),
            OpAccess::Read | OpAccess::CondRead => OpAccess::CondRead,
            _ => OpAccess::CondWrite,
        };
        Some(Operand { address, bytes, access })
    }

    /// Puts the instruction in the code page, with its operand at `scratch`.
    fn relocate(&mut self, mut instruction: Instruction, scratch: *mut u8) -> Result<(), Failure> {
        instruction.set_memory_base(Register::RIP);
        instruction.set_memory_index(Register::None);
        instruction.set_memory_index_scale(1);
        instruction.set_memory_displ_size(8);
        instruction.set_memory_displacement64(scratch as u64);
        let encoded = self.encoder.encode(&instruction, self.pages as u64);
        self.encoder.write_u8(RETURN);
        let code = self.encoder.take_buffer();
        encoded.or(Err(Failure::Unsupported(instruction.mnemonic())))?;
        // SAFETY: an instruction is far smaller than the page.
        unsafe { self.pages.copy_from(code.as_ptr(), code.len()) };
        Ok(())
    }

    fn execute(
        &mut self,
        instruction: Instruction,
        Operand { address, bytes, access }: Operand,
        registers: &mut Registers,
        memory: &mut impl Memory,
    ) -> Result<(), Failure> {
        let scratch = self.pages.wrapping_add(PAGE_BYTES as usize + address as usize % MOST_OPERAND_BYTES);
        self.relocate(instruction, scratch)?;
        // SAFETY: the scratch page has room for the array, and `operand` has checked the instruction.
        let mut run_on = |before: [u8; MOST_OPERAND_BYTES]| unsafe {
            scratch.cast::<[u8; MOST_OPERAND_BYTES]>().write(before);
            registers.call(self.pages);
            scratch.cast::<[u8; MOST_OPERAND_BYTES]>().read()
        };
        let mut data = [0; MOST_OPERAND_BYTES];
        match access {
            OpAccess::Write => memory.write(address, &run_on(data)[..bytes])?,
            // A store under a mask changes no register, so it can run twice. It writes the bytes that come out alike.
            OpAccess::CondWrite => {
                let [data, other] = [data, [0xFF; MOST_OPERAND_BYTES]].map(run_on);
                let written = Vec::from_iter((0..bytes).filter(|&index| data[index] == other[index]));
                for run in written.chunk_by(|left, right| left + 1 == *right) {
                    memory.write(address + run[0] as u64, &data[run[0]..][..run.len()])?;
                }
            }
            // A load under a mask does not fault on the bytes that it leaves out.
            OpAccess::CondRead => {
                let _ = memory.read(address, &mut data[..bytes]);
                run_on(data);
            }
            _ => {
                memory.read(address, &mut data[..bytes])?;
                let after = run_on(data);
                if access != OpAccess::Read {
                    memory.write(address, &after[..bytes])?;
                }
            }
        }
        Ok(())
    }
}

/// `movs` or `stos`. One that is left unfinished traps again.
fn string(instruction: &Instruction, registers: &mut Registers, memory: &mut impl Memory) -> Result<(), Failure> {
    let is_copy =
        instruction.op1_kind() == OpKind::MemorySegRSI && registers.get(instruction.memory_segment()).is_some();
    let is_fill = instruction.op1_kind() == OpKind::Register && instruction.op1_register() != Register::DX;
    if instruction.op0_kind() != OpKind::MemoryESRDI || !(is_copy || is_fill) {
        return Err(Failure::Unsupported(instruction.mnemonic()));
    }
    let repeats = instruction.has_rep_prefix() || instruction.has_repne_prefix();
    let size = instruction.memory_size().size() as u64;
    for _ in 0..MOST_PAGES {
        let [from, to, count, value] =
            [Register::RSI, Register::RDI, Register::RCX, Register::RAX].map(|it| registers.get(it).unwrap_or(0));
        let (left, room) = (if repeats { count } else { 1 }, |address: u64| PAGE_BYTES - address % PAGE_BYTES);
        // A copy onto bytes that it has yet to read must see its own writes.
        let source_room = if is_copy { room(from).min(to.wrapping_sub(from)) } else { u64::MAX };
        let most = if registers.counts_down() { 1 } else { (room(to).min(source_room) / size).max(1) };
        let elements = left.min(most);
        let mut data = value.to_le_bytes()[..size as usize].repeat(elements as usize);
        let step = if registers.counts_down() { -(data.len() as i64) } else { data.len() as i64 };
        if is_copy {
            memory.read(from, &mut data)?;
        }
        memory.write(to, &data)?;
        registers.add(Register::RDI, step);
        registers.add(Register::RSI, if is_copy { step } else { 0 });
        registers.add(Register::RCX, if repeats { -(elements as i64) } else { 0 });
        if elements == left {
            registers.set_pc(instruction.next_ip());
            break;
        }
    }
    Ok(())
}
