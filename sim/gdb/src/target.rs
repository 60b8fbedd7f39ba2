//! The chip as gdbstub sees it: an RV32 process with a thread for each core.

use crate::control::{Cause, Control, Event, Resumption, Watchpoint};
use crate::threads::{core_registers, thread_name};
use crate::trail::Trail;
use crate::{monitor, say};
use gdbstub::arch::Arch;
use gdbstub::common::{Pid, Signal, Tid};
use gdbstub::stub::MultiThreadStopReason as Reason;
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::{
    MultiThreadBase, MultiThreadResume, MultiThreadResumeOps, MultiThreadSchedulerLocking,
    MultiThreadSchedulerLockingOps, MultiThreadSingleStep, MultiThreadSingleStepOps,
};
use gdbstub::target::ext::base::reverse_exec::{
    ReplayLogPosition, ReverseCont, ReverseContOps, ReverseStep, ReverseStepOps,
};
use gdbstub::target::ext::breakpoints::{
    Breakpoints, BreakpointsOps, HwBreakpoint, HwBreakpointOps, HwWatchpoint, HwWatchpointOps, SwBreakpoint,
    SwBreakpointOps, WatchKind,
};
use gdbstub::target::ext::exec_file::{ExecFile, ExecFileOps};
use gdbstub::target::ext::extended_mode::{Args, AttachKind, ExtendedMode, ExtendedModeOps, ShouldTerminate};
use gdbstub::target::ext::libraries::{Libraries, LibrariesOps};
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd, MonitorCmdOps, outputln};
use gdbstub::target::ext::thread_extra_info::{ThreadExtraInfo, ThreadExtraInfoOps};
use gdbstub::target::{Target, TargetError, TargetResult};
use std::convert::Infallible;
use std::sync::LazyLock;
use ttsim_base::CoreId;
use ttsim_chip::{Activity, Registers};
use ttsim_machine::Machine;

pub(crate) enum Rv32 {}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RegisterFile(Registers);

impl gdbstub::arch::Registers for RegisterFile {
    type ProgramCounter = u32;

    fn pc(&self) -> u32 {
        self.0.pc
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.0.x.iter().chain([&self.0.pc]).flat_map(|word| word.to_le_bytes()).map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        let words: &[[u8; 4]; 33] = bytes.as_chunks().0.try_into().map_err(drop)?;
        let word = |index: usize| u32::from_le_bytes(words[index]);
        self.0 = Registers { x: std::array::from_fn(word), pc: word(32) };
        Ok(())
    }
}

impl Arch for Rv32 {
    type Usize = u32;
    type Registers = RegisterFile;
    type BreakpointKind = usize;
    type RegId = ();

    /// With no OS named, GDB would take Linux, and step by planting breakpoints after what it takes for compressed
    /// instructions: the Tensix ones.
    fn target_description_xml() -> Option<&'static str> {
        static XML: LazyLock<String> = LazyLock::new(|| {
            let kind = |number| match number {
                1 => "code_ptr",
                2..=4 | 8 => "data_ptr",
                _ => "int",
            };
            let x: String = (0..32).map(|n| format!(r#"<reg name="x{n}" bitsize="32" type="{}"/>"#, kind(n))).collect();
            let pc = r#"<reg name="pc" bitsize="32" type="code_ptr"/>"#;
            let head = r#"<target version="1.0"><architecture>riscv:rv32</architecture><osabi>none</osabi>"#;
            format!(r#"{head}<feature name="org.gnu.gdb.riscv.cpu">{x}{pc}</feature></target>"#)
        });
        Some(&XML)
    }
}

pub(crate) struct Inferior {
    /// gdbstub's target cannot borrow, so the real chip changes places with this one while GDB has the word.
    pub(crate) machine: Machine,
    pub(crate) control: Control,
    /// The thread that GDB's user has chosen. GDB does not say, but asks whether a thread is alive before it switches.
    pub(crate) selected: CoreId,
    /// The thread that has just met a watchpoint. GDB takes it to be before the access, and steps it past.
    past_watchpoint: Option<CoreId>,
    /// While the threads go backwards.
    pub(crate) trail: Option<Trail>,
    /// Whether the run has been beyond the machine's cycle.
    pub(crate) is_in_past: bool,
    /// Whether GDB has changed the machine since the server last looked, and at any time.
    pub(crate) has_written: bool,
    pub(crate) has_ever_written: bool,
    /// Whether the run was started for this GDB, and so ends when that quits.
    is_owned: bool,
}

impl Inferior {
    pub(crate) fn new(machine: Machine, control: Control, is_owned: bool) -> Self {
        let (selected, past_watchpoint, trail, is_in_past, has_written, has_ever_written) = Default::default();
        Self { machine, control, selected, past_watchpoint, trail, is_in_past, has_written, has_ever_written, is_owned }
    }

    fn tid(&self, thread: CoreId) -> Tid {
        Tid::MIN.saturating_add(self.control.threads.index(thread).unwrap_or(0))
    }

    fn thread(&self, tid: Tid) -> Option<CoreId> {
        self.control.threads.all.get(tid.get() - 1).copied()
    }

    /// The selected thread, unless the run has gone back to before that began.
    pub(crate) fn live_thread(&self, machine: &Machine) -> CoreId {
        let other = || self.control.threads.started(machine).next().unwrap_or(self.selected);
        core_registers(machine, self.selected).map_or_else(other, |_| self.selected)
    }

    /// Whether the whole chip has to be taken back to where the threads are, before GDB asks any more.
    pub(crate) fn has_to_align(&self) -> bool {
        self.trail.as_ref().is_some_and(|trail| trail.is_shown && trail.undone.is_some())
    }

    /// The end of the step with which GDB passes an access that has been made already.
    pub(crate) fn step_past_watchpoint(&mut self) -> Option<Event> {
        let thread = self.past_watchpoint.take()?;
        let is_that_step = self.control.watchpoints.is_empty() && self.control.resumption.stepped == [thread];
        is_that_step.then_some(Event { thread, cause: Cause::Trap, message: None })
    }

    pub(crate) fn next_event(&mut self, machine: &Machine) -> Option<Event> {
        self.step_past_watchpoint().or_else(|| self.control.next_event(machine))
    }

    /// Notes that GDB is told of an event, and puts it in the protocol's terms.
    pub(crate) fn stop(&mut self, &Event { thread, cause, .. }: &Event) -> Reason<u32> {
        self.selected = thread;
        let tid = self.interrupt();
        let signal = match cause {
            Cause::Watchpoint(kind, addr) => {
                self.past_watchpoint = Some(thread);
                return Reason::Watch { tid, kind, addr };
            }
            Cause::Libraries => return Reason::Library(tid),
            Cause::Beginning => return Reason::ReplayLog { tid: Some(tid), pos: ReplayLogPosition::Begin },
            // GDB finds the breakpoint, of either kind, by the thread's PC.
            Cause::Breakpoint | Cause::Trap => Signal::SIGTRAP,
            Cause::Fault => Signal::SIGABRT,
            Cause::Hang => Signal::SIGSTOP,
        };
        Reason::SignalWithThread { tid, signal }
    }

    /// Stops the threads where they are, and returns the one to name.
    pub(crate) fn interrupt(&mut self) -> Tid {
        self.machine.catch_up();
        (self.selected, self.control.resumption.backwards) = (self.live_thread(&self.machine), false);
        self.tid(self.selected)
    }

    /// Changes a thread. The run's output and reports have been made up to the present, so its past stays as it was.
    fn change<T>(&mut self, thread: CoreId, write: impl FnOnce(&mut Machine) -> T) -> Option<T> {
        if self.is_in_past {
            say(format_args!(
                "note: registers and memory are read-only after going backwards; first continue to the furthest \
                 point that the run has reached"
            ));
            return None;
        }
        self.control.threads.take_back(&mut self.machine, thread)?;
        (self.has_written, self.has_ever_written, self.control.knows_of_hang) = (true, true, false);
        Some(write(&mut self.machine))
    }

    fn watchpoint(&self, shown: u32, bytes: u32, kind: WatchKind) -> Watchpoint {
        let start = self.control.threads.symbols.fixed_address(shown).unwrap_or(shown);
        Watchpoint { shown, range: start..start.saturating_add(bytes), kind }
    }
}

fn remove<T: PartialEq>(list: &mut Vec<T>, item: &T) -> TargetResult<bool, Inferior> {
    Ok(list.iter().position(|other| other == item).map(|index| list.swap_remove(index)).is_some())
}

impl Target for Inferior {
    type Arch = Rv32;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, Rv32, Infallible> {
        BaseOps::MultiThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_monitor_cmd(&mut self) -> Option<MonitorCmdOps<'_, Self>> {
        Some(self)
    }

    fn support_libraries(&mut self) -> Option<LibrariesOps<'_, Self>> {
        Some(self)
    }

    fn support_exec_file(&mut self) -> Option<ExecFileOps<'_, Self>> {
        self.control.threads.symbols.has_executable.then_some(self)
    }

    fn support_extended_mode(&mut self) -> Option<ExtendedModeOps<'_, Self>> {
        Some(self)
    }
}

/// Copies the part of a text that GDB has asked for, and returns its length.
fn part(text: &str, offset: u64, length: usize, into: &mut [u8]) -> usize {
    into.iter_mut().zip(text.bytes().skip(offset as usize).take(length)).map(|(place, byte)| *place = byte).count()
}

impl Libraries for Inferior {
    fn get_libraries(&self, offset: u64, length: usize, into: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(part(&self.control.threads.symbols.xml(), offset, length, into))
    }
}

impl ExecFile for Inferior {
    fn get_exec_file(&self, _: Option<Pid>, offset: u64, length: usize, into: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(part(self.control.threads.symbols.executable().ok_or(())?, offset, length, into))
    }
}

/// This only tells GDB whether to kill the run or to detach when it quits.
impl ExtendedMode for Inferior {
    fn query_if_attached(&mut self, _: Pid) -> TargetResult<AttachKind, Self> {
        Ok(if self.is_owned { AttachKind::Run } else { AttachKind::Attach })
    }

    fn kill(&mut self, _: Option<Pid>) -> TargetResult<ShouldTerminate, Self> {
        Ok(ShouldTerminate::Yes)
    }

    fn run(&mut self, _: Option<&[u8]>, _: Args) -> TargetResult<Pid, Self> {
        Err(TargetError::NonFatal)
    }

    fn attach(&mut self, _: Pid) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    fn restart(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

impl MultiThreadBase for Inferior {
    fn read_registers(&mut self, registers: &mut RegisterFile, tid: Tid) -> TargetResult<(), Self> {
        let thread = self.thread(tid).ok_or(())?;
        registers.0 = self.control.threads.shown_registers(&self.machine, thread);
        Ok(())
    }

    fn write_registers(&mut self, registers: &RegisterFile, tid: Tid) -> TargetResult<(), Self> {
        let thread = self.thread(tid).ok_or(())?;
        let registers = self.control.threads.real_registers(&self.machine, thread, &registers.0).ok_or(())?;
        Ok(self.change(thread, |machine| machine.set_registers(thread, &registers)).ok_or(())?)
    }

    fn read_addrs(&mut self, address: u32, into: &mut [u8], tid: Tid) -> TargetResult<usize, Self> {
        let thread = self.thread(tid).ok_or(())?;
        match self.control.threads.read(&self.machine, thread, address, into) {
            0 => Err(TargetError::NonFatal),
            bytes => Ok(bytes),
        }
    }

    fn write_addrs(&mut self, address: u32, data: &[u8], tid: Tid) -> TargetResult<(), Self> {
        // GDB writes nothing to learn whether it may write in binary.
        let Some(thread) = self.thread(tid).filter(|_| !data.is_empty()) else { return Ok(()) };
        let address = self.control.threads.address(&self.machine, thread, address).ok_or(())?;
        let written = self.change(thread, |machine| machine.write_as(thread, address, data));
        Ok(written.and_then(Result::ok).ok_or(())?)
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        self.control.threads.started(&self.machine).for_each(|thread| list(self.tid(thread)));
        Ok(())
    }

    fn is_thread_alive(&mut self, tid: Tid) -> Result<bool, Infallible> {
        let thread = self.thread(tid).filter(|&thread| core_registers(&self.machine, thread).is_some());
        self.selected = thread.unwrap_or(self.selected);
        Ok(thread.is_some())
    }

    fn support_resume(&mut self) -> Option<MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }

    fn support_thread_extra_info(&mut self) -> Option<ThreadExtraInfoOps<'_, Self>> {
        Some(self)
    }
}

impl ThreadExtraInfo for Inferior {
    fn thread_extra_info(&self, tid: Tid, into: &mut [u8]) -> Result<usize, Infallible> {
        let Some(thread) = self.thread(tid) else { return Ok(0) };
        let activity = match self.machine.tile(thread.tile).map(|tile| tile.activity(thread.kind)) {
            Some(Activity::Running) => "",
            Some(Activity::Spinning(_)) => ", spinning",
            Some(Activity::Blocked(_)) => ", stalled",
            _ => ", stopped",
        };
        let name = thread_name(&self.machine, thread) + activity;
        Ok(part(&name, 0, name.len(), into))
    }
}

impl MultiThreadResume for Inferior {
    fn resume(&mut self) -> Result<(), Infallible> {
        self.trail = None;
        self.control.resume(&self.machine, self.selected);
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.control.resumption = Resumption::default();
        Ok(())
    }

    fn set_resume_action_continue(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), Infallible> {
        let thread = self.thread(tid);
        self.control.resumption.continued.extend(thread);
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_reverse_step(&mut self) -> Option<ReverseStepOps<'_, Tid, Self>> {
        Some(self)
    }

    fn support_reverse_cont(&mut self) -> Option<ReverseContOps<'_, Tid, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }
}

impl ReverseStep<Tid> for Inferior {
    /// GDB names no thread, unless it is stepping past the last stop.
    fn reverse_step(&mut self, _: Tid) -> Result<(), Infallible> {
        let stepped = vec![self.selected];
        self.control.resumption = Resumption { stepped, locked: true, backwards: true, ..Resumption::default() };
        Ok(())
    }
}

impl ReverseCont<Tid> for Inferior {
    fn reverse_cont(&mut self) -> Result<(), Infallible> {
        self.control.resumption = Resumption { backwards: true, ..Resumption::default() };
        Ok(())
    }
}

impl MultiThreadSingleStep for Inferior {
    fn set_resume_action_step(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), Infallible> {
        let thread = self.thread(tid);
        self.control.resumption.stepped.extend(thread);
        Ok(())
    }
}

impl MultiThreadSchedulerLocking for Inferior {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        self.control.resumption.locked = true;
        Ok(())
    }
}

impl Breakpoints for Inferior {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_breakpoint(&mut self) -> Option<HwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Inferior {
    fn add_sw_breakpoint(&mut self, address: u32, _: usize) -> TargetResult<bool, Self> {
        self.control.breakpoints.push(address);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u32, _: usize) -> TargetResult<bool, Self> {
        remove(&mut self.control.breakpoints, &address)
    }
}

impl HwBreakpoint for Inferior {
    fn add_hw_breakpoint(&mut self, address: u32, kind: usize) -> TargetResult<bool, Self> {
        self.add_sw_breakpoint(address, kind)
    }

    fn remove_hw_breakpoint(&mut self, address: u32, kind: usize) -> TargetResult<bool, Self> {
        self.remove_sw_breakpoint(address, kind)
    }
}

impl HwWatchpoint for Inferior {
    fn add_hw_watchpoint(&mut self, address: u32, bytes: u32, kind: WatchKind) -> TargetResult<bool, Self> {
        self.control.watchpoints.push(self.watchpoint(address, bytes, kind));
        Ok(true)
    }

    fn remove_hw_watchpoint(&mut self, address: u32, bytes: u32, kind: WatchKind) -> TargetResult<bool, Self> {
        let watchpoint = self.watchpoint(address, bytes, kind);
        remove(&mut self.control.watchpoints, &watchpoint)
    }
}

impl MonitorCmd for Inferior {
    fn handle_monitor_cmd(&mut self, command: &[u8], mut out: ConsoleOutput<'_>) -> Result<(), Infallible> {
        let command = String::from_utf8_lossy(command);
        for line in monitor::answer(&self.machine, &mut self.control, self.selected, &command).lines() {
            outputln!(out, "{line}");
            out.flush();
        }
        Ok(())
    }
}
