//! The registers of an interrupted thread, and a way to run one instruction on them.

use iced_x86::Register;
use libc::{REG_EFL, REG_RIP, mcontext_t};

/// Where a signal's frame has each general register, in the order of their encodings.
const PLACES: [libc::c_int; 16] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ]
};
/// The flags that arithmetic sets.
const STATUS_FLAGS: u64 = 0x8D5;
const DIRECTION_FLAG: u64 = 0x400;
/// The parts of `XSAVE`'s state that an instruction with a plain memory operand can use: x87, SSE, AVX and AVX-512.
const VECTOR_STATE: u32 = 0xE7;

#[repr(C, align(64))]
struct SavedState([u32; 1024]);

/// What `XRSTOR` takes to clear those parts. Only MXCSR has to be given.
static INITIAL_STATE: SavedState = {
    let mut words = [0; 1024];
    words[6] = 0x1F80;
    SavedState(words)
};

/// The frame that Linux has made for a signal, from which it will resume the thread.
pub(super) struct Registers<'a>(pub(super) &'a mut mcontext_t);

impl Registers<'_> {
    /// The value of a whole general register, or the base of a segment other than FS and GS.
    pub(super) fn get(&self, register: Register) -> Option<u64> {
        match register {
            Register::ES | Register::CS | Register::SS | Register::DS => Some(0),
            _ => register.is_gpr().then(|| self.0.gregs[PLACES[register.full_register().number()] as usize] as u64),
        }
    }

    pub(super) fn add(&mut self, register: Register, amount: i64) {
        let value = &mut self.0.gregs[PLACES[register.number()] as usize];
        *value = value.wrapping_add(amount);
    }

    pub(super) fn pc(&self) -> u64 {
        self.0.gregs[REG_RIP as usize] as u64
    }

    pub(super) fn set_pc(&mut self, pc: u64) {
        self.0.gregs[REG_RIP as usize] = pc as i64;
    }

    /// Whether string instructions go from high addresses to low ones.
    pub(super) fn counts_down(&self) -> bool {
        self.0.gregs[REG_EFL as usize] as u64 & DIRECTION_FLAG != 0
    }

    /// Calls `code` with these registers, but for the stack pointer, and keeps what it leaves in them.
    ///
    /// # Safety
    /// The code returns, does not use the stack otherwise, and accesses only memory that it may.
    pub(super) unsafe fn call(&mut self, code: *const u8) {
        let flags = self.0.gregs[REG_EFL as usize] as u64;
        self.0.gregs[REG_EFL as usize] = (flags & STATUS_FLAGS) as i64;
        // SAFETY: the caller's promise. `ttsim exec` has checked that the CPU has `XSAVE`, so the frame has that format.
        unsafe { call_with(self.0.gregs.as_mut_ptr(), self.0.fpregs, code) };
        self.0.gregs[REG_EFL as usize] =
            (flags & !STATUS_FLAGS | self.0.gregs[REG_EFL as usize] as u64 & STATUS_FLAGS) as i64;
    }
}

/// The frame has R8 to R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP and the flags, in this order.
#[unsafe(naked)]
unsafe extern "C" fn call_with(general: *mut i64, vector: *mut libc::_libc_fpstate, code: *const u8) {
    std::arch::naked_asm!(
        ".irp r, rbx, rbp, r12, r13, r14, r15, rsi, rdi, rdx; push \\r; .endr",
        "mov eax, {parts}; xor edx, edx; xrstor64 [rsi]",
        "push qword ptr [rdi + 17 * 8]; popfq",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15; mov r\\n, [rdi + 8 * \\n - 64]; .endr",
        "mov rsi, [rdi + 72]; mov rbp, [rdi + 80]; mov rbx, [rdi + 88]; mov rdx, [rdi + 96]",
        "mov rax, [rdi + 104]; mov rcx, [rdi + 112]; mov rdi, [rdi + 64]",
        "call qword ptr [rsp]",
        // The code's RDI waits in the place of its address.
        "mov [rsp], rdi; mov rdi, [rsp + 8]",
        "pushfq; pop qword ptr [rdi + 17 * 8]; pop qword ptr [rdi + 64]",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15; mov [rdi + 8 * \\n - 64], r\\n; .endr",
        "mov [rdi + 72], rsi; mov [rdi + 80], rbp; mov [rdi + 88], rbx; mov [rdi + 96], rdx",
        "mov [rdi + 104], rax; mov [rdi + 112], rcx",
        "pop rdi; pop rsi",
        "mov eax, {parts}; xor edx, edx; xsave64 [rsi]; xrstor64 [rip + {initial}]",
        ".irp r, r15, r14, r13, r12, rbp, rbx; pop \\r; .endr",
        "ret",
        parts = const VECTOR_STATE,
        initial = sym INITIAL_STATE,
    )
}
