//! What `ecall` and `ebreak` ask of the simulator: Linux's `write` and `exit`, and RISC-V semihosting.
//!
//! The only files are the console and semihosting's list of features; nothing reaches the host's own.

use super::{Core, State};
use crate::spec::LOCAL_RAM_BASE;
use crate::tile::Bus;
use ttsim_base::{Breach, Client, Origin};
use ttsim_isa::rv32::Op;
use ttsim_traces::Cycle;

const A0: usize = 10;
const A1: usize = 11;
const A2: usize = 12;
const A7: usize = 17;

/// `slli x0, x0, 31; ebreak; srai x0, x0, 7`
const SEMIHOSTING_CALL: [u32; 3] = [0x01F0_1013, 0x0010_0073, 0x4070_5013];
const CONSOLE: u32 = 1;
const FEATURE_FILE: u32 = 3;
/// The magic number, then the bit for an exit with a status.
const FEATURES: &[u8] = b"SHFB\x01";
const APPLICATION_EXIT: u32 = 0x2_0026;
const FAILED: u32 = u32::MAX;
const ENOENT: u32 = 2;

impl Core {
    /// Returns when the next instruction can start. Printing takes a cycle a byte, which bounds a guest's output.
    #[cold]
    pub(super) fn guest_call(&mut self, bus: &mut Bus, op: Op, at: Cycle) -> Result<Cycle, Breach> {
        let prints = bus.outbox.prints.len();
        self.spin.disturb();
        if op == Op::Ecall {
            self.x[A0] = match self.x[A7] {
                64 => self.print(bus, self.x[A1], self.x[A2], at)?,
                93 | 94 => self.exit(bus, self.x[A0], at),
                call => return Err(Breach::rule(format!("ecall {call}: the calls are 64 (write) and 93 (exit)"))),
            };
        } else if self.is_at_semihosting_call(bus) {
            self.x[A0] = self.semihost(bus, self.x[A0], self.x[A1], at)?;
        } else {
            return Err(Breach::rule("ebreak: an assertion failed, or the program trapped"));
        }
        Ok(self.after_serializing(at) + bus.outbox.prints.get(prints).map_or(0, |(.., text)| text.len() as u32))
    }

    pub(super) fn is_at_semihosting_call(&self, bus: &Bus) -> bool {
        self.words(bus, self.pc.wrapping_sub(4)) == Ok(SEMIHOSTING_CALL)
    }

    fn semihost(&mut self, bus: &mut Bus, call: u32, argument: u32, at: Cycle) -> Result<u32, Breach> {
        Ok(match call {
            // SYS_OPEN
            0x01 => {
                let [name, _mode, length] = self.words(bus, argument)?;
                self.features_read = 0;
                match self.bytes(bus, name, length)? {
                    b":tt" => CONSOLE,
                    b":semihosting-features" => FEATURE_FILE,
                    _ => FAILED,
                }
            }
            // SYS_CLOSE, and SYS_TIME, which stands still so that runs repeat
            0x02 | 0x11 => 0,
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
            // SYS_WRITE
            0x05 => {
                let [_file, address, length] = self.words(bus, argument)?;
                length - self.print(bus, address, length, at)?
            }
            // SYS_READ; the console is at its end
            0x06 => {
                let [file, address, length] = self.words(bus, argument)?;
                let rest = if file == FEATURE_FILE { &FEATURES[self.features_read as usize..] } else { &[] };
                let data = &rest[..rest.len().min(length as usize)];
                self.fill(bus, address, data)?;
                self.features_read += data.len() as u32;
                length - data.len() as u32
            }
            // SYS_ISTTY
            0x09 => (self.words(bus, argument)? != [FEATURE_FILE]).into(),
            // SYS_SEEK
            0x0A => {
                let [_file, position] = self.words(bus, argument)?;
                self.features_read = position.min(FEATURES.len() as u32);
                0
            }
            // SYS_FLEN
            0x0C => {
                if self.words(bus, argument)? == [FEATURE_FILE] {
                    FEATURES.len() as u32
                } else {
                    FAILED
                }
            }
            // SYS_READC, SYS_TMPNAM, SYS_REMOVE, SYS_RENAME, SYS_SYSTEM, SYS_GET_CMDLINE
            0x07 | 0x0D..=0x0F | 0x12 | 0x15 => FAILED,
            // SYS_CLOCK, in hundredths of a second
            0x10 => (at.0 / (u64::from(bus.spec.clock_mhz) * 10_000)) as u32,
            // SYS_ERRNO
            0x13 => ENOENT,
            // SYS_EXIT
            0x18 => self.exit(bus, (argument != APPLICATION_EXIT).into(), at),
            // SYS_EXIT_EXTENDED
            0x20 => {
                let [reason, status] = self.words(bus, argument)?;
                self.exit(bus, if reason == APPLICATION_EXIT { status } else { 1 }, at)
            }
            // SYS_ELAPSED
            0x30 => self.fill(bus, argument, &at.0.to_le_bytes()).map(|()| 0)?,
            // SYS_TICKFREQ
            0x31 => bus.spec.clock_mhz.saturating_mul(1_000_000),
            _ => return Err(Breach::not_modelled(format!("semihosting call {call:#x}"))),
        })
    }

    fn exit(&mut self, bus: &mut Bus, status: u32, at: Cycle) -> u32 {
        self.state = State::Exited(status as i32);
        bus.io.l1.record(|| ttsim_base::Event::Exited(self.site()));
        bus.outbox.exits.push((at, self.site(), status as i32));
        status
    }

    fn print(&self, bus: &mut Bus, address: u32, length: u32, at: Cycle) -> Result<u32, Breach> {
        let text = self.bytes(bus, address, length)?.to_vec();
        bus.outbox.prints.push((at, self.kind, text));
        Ok(length)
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
            return bus.io.l1.write(Origin { client: Client::Core(self.kind), site: self.site() }, address, data);
        };
        let place = bus.io.local_ram_mut(self.kind).get_mut(offset..offset + data.len());
        place.map(|place| place.copy_from_slice(data)).ok_or_else(|| outside(address, data.len()))
    }
}

fn outside(address: u32, length: usize) -> Breach {
    Breach::rule(format!("a guest call names {length} bytes at {address:#x}, which are in neither L1 nor local RAM"))
}
