//! The connection to GDB, and whose turn it is.

use crate::control::{Cause, Control, Event};
use crate::log::Log;
use crate::settings::GdbSettings;
use crate::target::Inferior;
use crate::{Abort, say};
use gdbstub::common::Signal;
use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as Stub;
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason as Reason};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use ttsim_base::CoreId;
use ttsim_chip::{Activity, Options};
use ttsim_debug::Sources;
use ttsim_job::Error;
use ttsim_machine::{Machine, Stop};
use ttsim_traces::Cycle;

/// How far a chip that nothing watches runs between two looks for a Ctrl-C.
const FREE_CYCLES: u32 = 4096;
/// A chip that is watched runs this many single cycles between them.
const CYCLES_BETWEEN_POLLS: u32 = 256;
/// The most text in one packet for GDB's console.
const CONSOLE_BYTES: usize = 1024;

type Failure = Box<dyn std::error::Error>;

struct Link {
    reader: BufReader<TcpStream>,
    writer: BufWriter<TcpStream>,
}

impl Connection for Link {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.writer.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Link {
    /// The next byte from GDB. Unless `wait` is set, there may be none.
    fn read(&mut self, wait: bool) -> io::Result<Option<u8>> {
        self.writer.flush()?;
        let mut byte = [0];
        let polls = !wait && self.reader.buffer().is_empty();
        if polls {
            self.reader.get_ref().set_nonblocking(true)?;
        }
        let read = self.reader.read_exact(&mut byte);
        if polls {
            self.reader.get_ref().set_nonblocking(false)?;
        }
        match read {
            Ok(()) => Ok(Some(byte[0])),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(io::Error::other("it has hung up")),
            Err(error) => Err(error),
        }
    }

    /// Prints in GDB's console, which the protocol allows while the target runs and gdbstub has no call for.
    fn print(&mut self, text: &str) -> io::Result<()> {
        for part in format!("{text}\n").as_bytes().chunks(CONSOLE_BYTES) {
            let body = part.iter().fold("O".to_owned(), |body, byte| body + &format!("{byte:02x}"));
            write!(self.writer, "${body}#{:02x}", body.bytes().fold(0, u8::wrapping_add))?;
        }
        Ok(())
    }
}

/// What the driver does next.
pub(crate) enum Next {
    /// Runs the chip, no further than this cycle.
    Run(Cycle),
    /// Returns to its caller.
    Return(Stop),
}

pub(crate) struct Server {
    /// Where to wait for GDB, until that has been done.
    port: Option<u16>,
    /// While GDB is attached. Between calls it is in its running state.
    stub: Option<Stub<'static, Inferior, Link>>,
    inferior: Inferior,
    /// What GDB will be told next.
    event: Option<Event>,
    /// Why the chip has stopped, to be returned once GDB has seen all that came before.
    ended: Option<Stop>,
    knows_of_fault: bool,
    unpolled_cycles: u32,
}

impl Server {
    pub(crate) fn new(settings: &GdbSettings, machine: &Machine, sources: Sources) -> Result<Self, Error> {
        let stand_in = Machine::new(machine.spec().clone(), Options::default()).map_err(Error::new)?;
        Ok(Self {
            port: Some(settings.port),
            stub: None,
            inferior: Inferior::new(stand_in, Control::new(machine, &settings.cores, sources)),
            event: None,
            ended: None,
            knows_of_fault: false,
            unpolled_cycles: 0,
        })
    }

    pub(crate) fn control(&mut self) -> &mut Control {
        &mut self.inferior.control
    }

    /// Whether the next call to [`Self::attend`] gives GDB the word.
    pub(crate) fn is_stopping(&self) -> bool {
        self.event.is_some()
    }

    /// Takes up a run of the chip. `ended` is what the driver's caller is to be told, if its call is over.
    pub(crate) fn ran(&mut self, machine: &Machine, log: &mut Log, ended: Option<Stop>) {
        self.control().collect(machine, log);
        self.ended = ended;
    }

    /// Serves GDB for as long as it keeps the chip stopped.
    pub(crate) fn attend(&mut self, machine: &mut Machine, has_host: bool) -> Result<Next, Abort> {
        if let Some(port) = self.port {
            let Some(first) = self.inferior.control.first_started(machine) else {
                // Only a host's write starts the first core of a chip, but a core can start those of another tile.
                return Ok(self.ended.take().map_or(Next::Run(machine.next_activity() + 1), Next::Return));
            };
            (self.port, self.inferior.selected, self.ended) = (None, first, self.ended.take().filter(is_final));
            let link =
                accept(port).map_err(|error| Error::new(error).within(format_args!("cannot serve port {port}")))?;
            self.stub = Some(GdbStub::new(link).run_state_machine(&mut self.inferior).map_err(Error::new)?);
            self.talk(machine, None)?;
        }
        self.unpolled_cycles += if self.inferior.control.is_watchful() { 1 } else { CYCLES_BETWEEN_POLLS };
        if self.event.is_some() || self.unpolled_cycles >= CYCLES_BETWEEN_POLLS {
            let event = self.event.take();
            self.talk(machine, event)?;
        }
        if self.stub.is_some() {
            self.event = self.inferior.next_event(machine).or_else(|| self.fault(machine));
            if self.event.is_some() || self.ended == Some(Stop::Stuck) && !has_host && self.stop_at_hang(machine) {
                return Ok(Next::Return(Stop::Reached));
            }
        }
        let limit = self.inferior.control.limit(machine).unwrap_or(machine.horizon() + FREE_CYCLES);
        Ok(self.ended.take().map_or(Next::Run(limit), Next::Return))
    }

    fn fault(&mut self, machine: &Machine) -> Option<Event> {
        let (Some(Stop::Fault(fault)), control) = (&self.ended, &mut self.inferior.control) else { return None };
        if std::mem::replace(&mut self.knows_of_fault, true) {
            return None;
        }
        control.show_present();
        let culprit = fault.breach.site().map(|site| CoreId { tile: fault.tile, kind: site.core });
        let thread = culprit.filter(|&core| control.has(core)).unwrap_or(self.inferior.selected);
        Some(Event { thread, cause: Cause::Fault, message: Some(control.sources.fault(machine, fault)) })
    }

    /// Tells whether GDB is to stop. If it only continues from a hang, the run ends.
    pub(crate) fn stop_at_hang(&mut self, machine: &Machine) -> bool {
        let control = &mut self.inferior.control;
        let stepped = control.resumption.stepped.first().copied();
        if self.stub.is_none() || std::mem::replace(&mut control.knows_of_hang, true) && stepped.is_none() {
            return false;
        }
        let waits_in_kernel = |thread: &CoreId| {
            let tile = machine.tile(thread.tile).filter(|tile| tile.activity(thread.kind) != Activity::Stopped);
            tile.and_then(|tile| control.sources.code(tile, tile.site(thread.kind))).is_some_and(|code| !code.is_system)
        };
        let mut resumed = control.threads.iter().copied().filter(|&thread| control.resumption.includes(thread));
        let thread = stepped.or_else(|| resumed.find(waits_in_kernel)).unwrap_or(self.inferior.selected);
        let positions = ttsim_debug::core_positions(&control.sources, machine);
        let message = format!("hang: nothing can make progress; continue for the full report{positions}");
        self.event = Some(Event { thread, cause: Cause::Hang, message: Some(message) });
        true
    }

    /// Reports the event, if there is one, and answers GDB until it has let the chip run and has no more to say.
    fn talk(&mut self, machine: &mut Machine, event: Option<Event>) -> Result<(), Abort> {
        self.unpolled_cycles = 0;
        let Some(stub) = self.stub.take() else { return Ok(()) };
        std::mem::swap(machine, &mut self.inferior.machine);
        let outcome = self.converse(stub, event);
        std::mem::swap(machine, &mut self.inferior.machine);
        match outcome {
            Ok(Stub::Disconnected(stub)) if stub.get_reason() == DisconnectReason::Kill => {
                say(format_args!("killed by GDB"));
                return Err(Abort::Killed);
            }
            Ok(Stub::Disconnected(mut stub)) => drop(stub.borrow_conn().flush()),
            Ok(stub) => self.stub = Some(stub),
            Err(error) => say(format_args!("warning: the run goes on without GDB: {error}")),
        }
        if self.stub.is_none() {
            self.control().release(machine);
        }
        Ok(())
    }

    fn converse(
        &mut self,
        mut stub: Stub<'static, Inferior, Link>,
        mut event: Option<Event>,
    ) -> Result<Stub<'static, Inferior, Link>, Failure> {
        let inferior = &mut self.inferior;
        loop {
            stub = match (stub, event.take()) {
                (Stub::Running(mut stub), Some(event)) => {
                    event.message.iter().try_for_each(|message| stub.borrow_conn().print(message))?;
                    let reason = inferior.stop(&event);
                    stub.report_stop(inferior, reason)?
                }
                (Stub::Running(mut stub), None) => match stub.borrow_conn().read(false)? {
                    Some(byte) => stub.incoming_data(inferior, byte)?,
                    None => return Ok(stub.into()),
                },
                (Stub::Idle(mut stub), _) => {
                    // GDB may change what the chip does next.
                    self.ended.take_if(|stop| !is_final(stop));
                    let byte = stub.borrow_conn().read(true)?.unwrap_or_default();
                    stub.incoming_data(inferior, byte)?
                }
                (Stub::CtrlCInterrupt(stub), _) => {
                    let reason =
                        Reason::SignalWithThread { tid: inferior.tid(inferior.selected), signal: Signal::SIGINT };
                    stub.interrupt_handled(inferior, Some(reason))?
                }
                (stub @ Stub::Disconnected(_), _) => return Ok(stub),
            };
        }
    }

    pub(crate) fn finish(mut self, status: u8) {
        if self.port.is_some() {
            say(format_args!("warning: no core of the tiles chosen for GDB left reset, so there was nothing to debug"));
        }
        if let Some(Stub::Running(stub)) = self.stub {
            // If GDB has gone, it need not know.
            let _ = stub.report_stop(&mut self.inferior, Reason::Exited(status));
        }
    }
}

fn is_final(stop: &Stop) -> bool {
    matches!(stop, Stop::Exited(_) | Stop::Fault(_))
}

/// Waits for one connection, on the loopback interface only.
fn accept(port: u16) -> io::Result<Link> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    say(format_args!("waiting for GDB: target remote {}", listener.local_addr()?));
    let (stream, _) = listener.accept()?;
    stream.set_nodelay(true)?;
    Ok(Link { reader: BufReader::new(stream.try_clone()?), writer: BufWriter::new(stream) })
}
