/* Drives TX queue 0 of an Ethernet tile (EthernetTile/EthernetTxRx.md). */
#include "ethernet.h"

/* A signal is a stream register. Its value travels in the command, so it has no source in L1 to keep. */
static uint32_t signal_address(uint32_t index) {
    assert(index < ETH_SIGNALS);
    return STREAM(index) + STREAM_REMOTE_DEST_BUF_START;
}

/* The queue's registers may not change until it has accepted the last command. */
static void wait_for_queue(void) {
    while (REGISTER(ETH_TXQ + ETH_TXQ_BUSY) & ETH_TXQ_BUSY_MASK) {
    }
}

/* Reading the register back keeps the next look at the queue behind the command. */
static void issue(uint32_t command) {
    REGISTER(ETH_TXQ + ETH_TXQ_CMD) = command;
    load_and_wait(ETH_TXQ + ETH_TXQ_CMD);
}

void eth_send(const void *from, void *to, uint32_t bytes) {
    wait_for_queue();
    REGISTER(ETH_TXQ + ETH_TXQ_TRANSFER_START_ADDR) = (uintptr_t)from;
    REGISTER(ETH_TXQ + ETH_TXQ_TRANSFER_SIZE_BYTES) = bytes;
    REGISTER(ETH_TXQ + ETH_TXQ_DEST_ADDR) = (uintptr_t)to;
    issue(ETH_TXQ_CMD_START_DATA);
}

void eth_signal(uint32_t index, uint16_t count) {
    wait_for_queue();
    REGISTER(ETH_TXQ + ETH_TXQ_DEST_ADDR) = signal_address(index);
    REGISTER(ETH_TXQ + ETH_TXQ_REMOTE_REG_DATA) = count;
    issue(ETH_TXQ_CMD_START_REG);
}

void eth_wait(uint32_t index, uint16_t count) {
    uint32_t address = signal_address(index);
    while ((int16_t)(REGISTER(address) - count) < 0) {
    }
    fence();
}
