/* The base firmware of a linked Ethernet tile on Wormhole. EthernetTile/BabyRISCV/CallingIntoCustomerCode.md
 *
 * It waits for the host's flag, calls the customer's code, and offers that code a function to yield to. The link is
 * trained from the start and the simulator serves the remote chips, so yielding has nothing to do. */

    .equ LAUNCH_FLAG, 0x9004
    .equ YIELD_POINTER, 0x9020
    .equ CUSTOMER_CODE, 0x9040
    .equ STACK_TOP, 0xFFB01000
    /* As many instructions as the cache holds. */
    .equ CACHE_WORDS, 128

    .globl _start
_start:
    j main

    /* The host reads boot results from the first KiB. */
    .org 0x400
main:
    li sp, STACK_TOP
    la t0, yield
    li t1, YIELD_POINTER
    sw t0, 0(t1)
wait:
    li t0, LAUNCH_FLAG
    lw t0, 0(t0)
    beqz t0, wait
    /* The cache may hold earlier code of the customer's, and only other code can push that out. */
    .rept CACHE_WORDS
    nop
    .endr
    li t0, CUSTOMER_CODE
    jalr t0
    j wait

yield:
    ret
