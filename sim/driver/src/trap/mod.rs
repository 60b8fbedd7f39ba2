//! The handler for SIGBUS, which each access to a mapping of a device raises.
//!
//! With that signal rather than SIGSEGV, Linux still checks the mapping's protection, and the host's own handling of
//! bad pointers and stack overflows is left as it is.

mod address_space;
mod execute;
pub(crate) mod hosts_action;
mod registers;

use crate::board::{self, Board};
use crate::{memory_map, signal_mask};
use address_space::{AddressSpace, BadAddress};
use execute::{Executor, Failure};
use libc::{c_int, c_void, siginfo_t, ucontext_t};
use registers::Registers;
use std::sync::{Mutex, PoisonError};

/// It is locked only while the board is.
static EXECUTOR: Mutex<Option<Executor>> = Mutex::new(None);

/// To be called before a device is mapped.
pub(crate) fn install() {
    hosts_action::install(on_bus_error);
}

fn access(Board { simulator, kmd }: &mut Board, registers: &mut Registers) -> Result<(), BadAddress> {
    kmd.make_cleanup_writes();
    let mut executor = EXECUTOR.lock().unwrap_or_else(PoisonError::into_inner);
    let executor = executor.get_or_insert_with(|| {
        Executor::new().unwrap_or_else(|error| {
            simulator.refuse(format_args!("a host that cannot map executable memory ({error})"))
        })
    });
    let mut memory = AddressSpace { simulator: *simulator, has_read_device: false };
    let outcome = executor.run(registers, &mut memory);
    if memory.has_read_device {
        simulator.wait_for_read();
    }
    outcome.map_err(|failure| match failure {
        Failure::BadAddress(address) => address,
        Failure::Unsupported(mnemonic) => {
            let (name, pc) = (format!("{mnemonic:?}").to_lowercase(), registers.pc());
            simulator.refuse(format_args!("the host's instruction `{name}` at {pc:#x} on a mapping of the device"))
        }
    })
}

/// Has the host take the fault that its instruction has earned. If its handler cures that, the instruction goes on.
fn fault(BadAddress { address, is_write }: BadAddress, context: &ucontext_t) {
    signal_mask::replace(signal_mask::bits(&context.uc_sigmask));
    // SAFETY: neither instruction changes the byte, which the host was about to access.
    unsafe {
        match is_write {
            true => std::arch::asm!("lock or byte ptr [{}], 0", in(reg) address),
            false => std::arch::asm!("cmp byte ptr [{}], 0", in(reg) address),
        }
    }
}

extern "C" fn on_bus_error(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: Linux passes both, and a fault's `info` has an address.
    unsafe {
        let context = context.cast::<ucontext_t>();
        if (*info).si_code != libc::BUS_ADRERR || memory_map::lock().device_at((*info).si_addr() as u64).is_none() {
            return hosts_action::deliver(info, context);
        }
        let errno = *libc::__errno_location();
        let outcome = board::with(true, |board| access(board, &mut Registers(&mut (*context).uc_mcontext)));
        *libc::__errno_location() = errno;
        outcome.unwrap_or_else(|address| fault(address, &*context));
    }
}
