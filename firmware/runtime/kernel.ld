/* Places a program in the code area of L1 (see launch.h), which has five slots of 32 KiB.
 *
 * A program takes them all, unless it is linked with --defsym=__first_slot=N --defsym=__slots=COUNT so that others fit
 * beside it. Those must come before -T. A core's slot is its number in enum tt_core. */
OUTPUT_ARCH(riscv)

__first_slot = DEFINED(__first_slot) ? __first_slot : 0;
__slots = DEFINED(__slots) ? __slots : 5;

/* L1 has no permissions, so one segment holds everything. */
PHDRS {
    image PT_LOAD FLAGS(7);
}

SECTIONS {
    . = 0x10000 + 0x8000 * __first_slot;
    .text : {
        _start = .;
        KEEP(*(.text.entry))
        *(.text .text.*)
    } :image
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    .data : { *(.data .data.* .sdata .sdata.*) }
    .bss : { *(.bss .bss.* .sbss .sbss.* COMMON) }
    ASSERT(. <= 0x10000 + 0x8000 * (__first_slot + __slots), "the program does not fit its slots of the code area")
}

ENTRY(_start)
