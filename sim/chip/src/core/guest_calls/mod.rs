//! What `ecall` and `ebreak` ask of the simulator: Linux's `write` and `exit`, and RISC-V semihosting.

mod files;

pub(super) use files::FileCalls;

use super::{Core, State};
use crate::bus::Bus;
use crate::spec::LOCAL_RAM_BASE;
use ttsim_base::{Breach, Client, Event, Origin};
use ttsim_isa::rv32::Op;
use ttsim_traces::Cycle;

const A0: usize = 10;
const A1: usize = 11;
const A2: usize = 12;
const A7: usize = 17;

/// `slli x0, x0, 31; ebreak; srai x0, x0, 7`
const SEMIHOSTING_CALL: [u32; 3] = [0x01F0_1013, 0x0010_0073, 0x4070_5013];
const APPLICATION_EXIT: u32 = 0x2_0026;
const FAILED: u32 = u32::MAX;
/// Every core may print in the same cycle, and the host holds all of it.
const MOST_PRINTED_KIB: u32 = 256;

/// What a call returns, and how many bytes it has moved.
struct Answer {
    result: u32,
    bytes: u32,
}

impl From<u32> for Answer {
    fn from(result: u32) -> Self {
        Self { result, bytes: 0 }
    }
}

impl Core {
    /// Returns when the next instruction can start. A call takes a cycle for each byte that it moves, which bounds
    /// what a guest can ask of the host.
    #[cold]
    pub(super) fn guest_call(&mut self, bus: &mut Bus, op: Op, at: Cycle) -> Result<Cycle, Breach> {
        self.spin.disturb();
        let answer = if op == Op::Ecall {
            match self.x[A7] {
                64 => self.print(bus, self.x[A1], self.x[A2], at)?,
                93 | 94 => self.exit(bus, self.x[A0], at).into(),
                call => return Err(unknown_ecall(call)),
            }
        } else if self.is_at_semihosting_call(bus) {
            self.semihost(bus, self.x[A0], self.x[A1], at)?
        } else {
            return Err(Breach::rule("ebreak: an assertion failed, or the program trapped"));
        };
        self.x[A0] = answer.result;
        Ok(self.after_serializing(at) + answer.bytes)
    }

    pub(super) fn is_at_semihosting_call(&self, bus: &Bus) -> bool {
        let addresses = [self.pc.wrapping_sub(4), self.pc, self.pc.wrapping_add(4)];
        addresses.map(|address| bus.io.ram_word(self.kind, address)) == SEMIHOSTING_CALL.map(Some)
    }

    fn semihost(&mut self, bus: &mut Bus, call: u32, argument: u32, at: Cycle) -> Result<Answer, Breach> {
        Ok(match call {
            0x01 => self.open(bus, self.words(bus, argument)?)?,
            0x02 => self.close(bus, self.words(bus, argument)?).into(),
            // SYS_WRITEC
            0x03 => self.print(bus, argument, 1, at)?,
            // SYS_WRITE0
            0x04 => {
                let mut length = 0;
                while self.bytes(bus, argument.wrapping_add(length), 1)? != [0] {
                    length += 1;
                }
                self.print(bus, argument, length, at)?
            }
            0x05 => self.write(bus, self.words(bus, argument)?, at)?,
            0x06 => self.read(bus, self.words(bus, argument)?)?,
            // SYS_READC, SYS_TMPNAM, SYS_SYSTEM, SYS_GET_CMDLINE
            0x07 | 0x0D | 0x12 | 0x15 => FAILED.into(),
            // SYS_ISERROR
            0x08 => (self.words::<1>(bus, argument)?[0] >> 31).into(),
            0x09 => Self::is_console(self.words(bus, argument)?).into(),
            0x0A => self.seek(bus, self.words(bus, argument)?).into(),
            0x0C => self.file_length(bus, self.words(bus, argument)?).into(),
            0x0E => self.remove(bus, self.words(bus, argument)?)?,
            0x0F => self.rename(bus, self.words(bus, argument)?)?,
            // SYS_CLOCK, in hundredths of a second
            0x10 => ((at.0 / (u64::from(bus.spec.clock_mhz) * 10_000)) as u32).into(),
            // SYS_TIME, which stands still so that runs repeat
            0x11 => 0.into(),
            // SYS_ERRNO
            0x13 => self.file_calls.errno.into(),
            0x16 => self.heap_info(bus, argument)?,
            // SYS_EXIT
            0x18 => self.exit(bus, (argument != APPLICATION_EXIT).into(), at).into(),
            // SYS_EXIT_EXTENDED
            0x20 => {
                let [reason, status] = self.words(bus, argument)?;
                self.exit(bus, if reason == APPLICATION_EXIT { status } else { 1 }, at).into()
            }
            // SYS_ELAPSED
            0x30 => self.fill(bus, argument, &at.0.to_le_bytes()).map(|()| 0.into())?,
            // SYS_TICKFREQ
            0x31 => bus.spec.clock_mhz.saturating_mul(1_000_000).into(),
            _ => return Err(Breach::not_modelled(format!("semihosting call {call:#x}"))),
        })
    }

    /// SYS_HEAPINFO. Its four limits are zeros, for "not known", so that the C library keeps those of its linker script.
    fn heap_info(&mut self, bus: &mut Bus, argument: u32) -> Result<Answer, Breach> {
        // Some C libraries pass a zeroed block in place of a pointer to one, and that is the answer already.
        let [block] = self.words(bus, argument)?;
        if block != 0 {
            self.fill(bus, block, &[0; 16])?;
        }
        Ok(0.into())
    }

    fn exit(&mut self, bus: &mut Bus, status: u32, at: Cycle) -> u32 {
        self.state = State::Exited(status as i32);
        bus.io.events.push_at(at, Event::Exited(self.site(), status as i32));
        status
    }

    fn print(&self, bus: &mut Bus, address: u32, length: u32, at: Cycle) -> Result<Answer, Breach> {
        let text = self.bytes(bus, address, length)?;
        if length > MOST_PRINTED_KIB << 10 {
            let limit = format_args!("the limit is {MOST_PRINTED_KIB} KiB per call");
            return Err(Breach::rule(format!("a guest call prints {length} bytes; {limit}")));
        }
        let text = text.into();
        bus.io.events.push_at(at, Event::Printed(self.kind, text));
        Ok(Answer { result: length, bytes: length })
    }

    fn bytes<'a>(&self, bus: &'a Bus, address: u32, length: u32) -> Result<&'a [u8], Breach> {
        let (memory, offset) = match address.checked_sub(LOCAL_RAM_BASE) {
            Some(offset) => (bus.io.local_ram(self.kind), offset),
            None => (bus.io.l1.peek(), address),
        };
        memory.get(offset as usize..offset as usize + length as usize).ok_or_else(|| outside(address, length as usize))
    }

    fn words<const N: usize>(&self, bus: &Bus, address: u32) -> Result<[u32; N], Breach> {
        let words = self.bytes(bus, address, 4 * N as u32)?.as_chunks().0;
        Ok(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
    }

    fn fill(&mut self, bus: &mut Bus, address: u32, data: &[u8]) -> Result<(), Breach> {
        self.l0.flush();
        let Some(offset) = address.checked_sub(LOCAL_RAM_BASE).map(|offset| offset as usize) else {
            return bus.io.l1.write(
                &mut bus.io.events,
                Origin { client: Client::Core(self.kind), site: self.site() },
                address,
                data,
            );
        };
        let place = bus.io.local_ram_mut(self.kind).get_mut(offset..offset + data.len());
        place.map(|place| place.copy_from_slice(data)).ok_or_else(|| outside(address, data.len()))
    }
}

fn unknown_ecall(call: u32) -> Breach {
    // Linux's close, lseek, read, fstat and brk, and newlib's own open.
    let cure = match call {
        57 | 62 | 63 | 80 | 214 | 1024 => "; newlib's stdio and malloc need an operating system, so use picolibc's",
        _ => "",
    };
    Breach::rule(format!("ecall {call} is not supported: the supported calls are 64 (write) and 93 (exit){cure}"))
}

fn outside(address: u32, length: usize) -> Breach {
    Breach::rule(format!(
        "a guest call refers to {length} bytes at {address:#x}, which are in neither L1 nor local RAM"
    ))
}
