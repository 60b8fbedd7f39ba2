//! The process's board, which is made at the first use of a device and lasts until the process ends.

use crate::kmd::Kmd;
use crate::memory_map::{self, MemoryMap};
use crate::signal_mask::Blocked;
use crate::simulator::Simulator;
use crate::{clock, root};
use corosensei::stack::DefaultStack;
use std::cell::RefCell;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The status for bad usage.
const BAD_INPUT: i32 = 2;

pub(crate) struct Board {
    pub(crate) simulator: Simulator,
    pub(crate) kmd: Kmd,
}

/// The stack is for the simulator, since a host's thread may have a small one. It is locked after the clock.
static BOARD: Mutex<Option<(Board, DefaultStack)>> = Mutex::new(None);

/// This process was forked from one that had the board, and has not been told what that means.
static IS_UNWARNED_COPY: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Held across `fork`, so that the child gets nothing that another thread is halfway through changing.
    static STOPPED: RefCell<Option<(clock::Stopped, Blocked)>> = const { RefCell::new(None) };
    static MAP: RefCell<Option<MutexGuard<'static, MemoryMap>>> = const { RefCell::new(None) };
}

extern "C" fn stop_clock() {
    let blocked = Blocked::new();
    STOPPED.set(Some((clock::stop(), blocked)));
}

extern "C" fn start_clock() {
    STOPPED.take();
}

extern "C" fn start_clock_in_child() {
    IS_UNWARNED_COPY.store(true, SeqCst);
    STOPPED.take().iter_mut().for_each(|(stopped, _)| clock::forget_threads(stopped));
}

extern "C" fn lock_map() {
    MAP.set(Some(memory_map::lock()));
}

extern "C" fn unlock_map() {
    MAP.take();
}

fn start() -> Result<(Board, DefaultStack), Box<dyn std::error::Error>> {
    let library = root::root().ok_or_else(|| format!("{} is not set", ttsim_devfs::ROOT))?.join("libttsim.so");
    let mut stack = DefaultStack::new(clock::STACK_BYTES)?;
    // A fork calls the latest handler first, so it takes the locks in the usual order: the clock, the library, the map.
    // SAFETY: the handlers take no arguments, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(lock_map), Some(unlock_map), Some(unlock_map)) };
    let simulator = corosensei::on_stack(&mut stack, || Simulator::start(&library))?;
    // SAFETY: as above.
    unsafe { libc::pthread_atfork(Some(stop_clock), Some(start_clock), Some(start_clock_in_child)) };
    Ok((Board { simulator, kmd: Kmd::new(simulator) }, stack))
}

/// To be called when the host has written to a chip. On a card, a parent would see its child's writes.
pub(crate) fn note_write() {
    if IS_UNWARNED_COPY.swap(false, SeqCst) {
        let warning = "ttsim: warning: this process was forked from one that had used the card, so its writes go to \
                       its own copy of the simulated card";
        let _ = writeln!(std::io::stderr(), "{warning}");
    }
}

/// Uses the board while its chips stand still. Signals must be blocked.
pub(crate) fn with<T>(is_access: bool, work: impl FnOnce(&mut Board) -> T) -> T {
    let mut stopped = clock::stop();
    let mut board = BOARD.lock().unwrap_or_else(PoisonError::into_inner);
    let (board, stack) = board.get_or_insert_with(|| {
        start().unwrap_or_else(|error| {
            let _ = writeln!(std::io::stderr(), "ttsim: error: --driver cannot start the simulator: {error}");
            // SAFETY: it has no preconditions. The host's exit handlers must not run: they would use the device.
            unsafe { libc::_exit(BAD_INPUT) }
        })
    });
    corosensei::on_stack(stack, || {
        if is_access {
            clock::note_access(&mut stopped, board.simulator);
        }
        work(board)
    })
}
