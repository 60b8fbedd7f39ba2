/* Drives request initiator 0 of an NIU (NoC/MemoryMap.md). Every request asks for an answer, which barriers count. */
#include "noc.h"

#define UNICAST (NOC_CMD_RESP_MARKED | NOC_CMD_STATIC_VC(NOC_UNICAST_VC))
/* Reserving the path first is what keeps crossing multicasts from deadlock. */
#define MULTICAST                                                                                                      \
    (NOC_CMD_RESP_MARKED | NOC_CMD_STATIC_VC(NOC_BROADCAST_VC) | NOC_CMD_BRCST_PACKET | NOC_CMD_PATH_RESERVE)

/* An atomic answers with the old value, which has to land somewhere. */
#define ATOMIC_ANSWER(noc) (TT_RUNTIME_ADDRESS + 16 * (noc)->index)

void noc_open(struct noc *noc, uint32_t index) {
    assert(index < 2);
    uint32_t niu = NIU(index);
    REGISTER(niu + NOC_TARG_ADDR_MID) = 0;
    REGISTER(niu + NOC_RET_ADDR_MID) = 0;
    REGISTER(niu + NOC_PACKET_TAG) = 0;
    noc->index = index;
    noc->niu = niu;
    noc->self = REGISTER(niu + NOC_ID_LOGICAL) & NOC_XY_MASK;
    noc->reads = REGISTER(niu + NIU_MST_RD_RESP_RECEIVED);
    noc->writes = REGISTER(niu + NIU_MST_WR_ACK_RECEIVED);
    noc->atomics = REGISTER(niu + NIU_MST_ATOMIC_RESP_RECEIVED);
    for (uint32_t bank = 0, banks = TT_LAUNCH->dram_banks; bank < banks; bank++) {
        struct tt_coord endpoint = TT_LAUNCH->dram[index][bank];
        noc->dram[bank] = (struct noc_address){NOC_XY(endpoint.x, endpoint.y), TT_LAUNCH->dram_offset[bank]};
    }
}

static inline void wait_for_register(const struct noc *noc, uint32_t offset, uint32_t value) {
    uint32_t address = noc->niu + offset;
    while (REGISTER(address) != value) {
    }
}

/* The initiator's registers may not change until it has accepted the last request. */
static inline void wait_for_initiator(const struct noc *noc) { wait_for_register(noc, NOC_CMD_CTRL, 0); }

static inline void issue(const struct noc *noc, uint32_t control, struct noc_address target, struct noc_address back,
                         uint32_t length) {
    uint32_t niu = noc->niu;
    REGISTER(niu + NOC_CTRL) = control;
    REGISTER(niu + NOC_TARG_ADDR_LO) = target.offset;
    REGISTER(niu + NOC_TARG_ADDR_XY) = NOC_ADDR_XY(target.xy);
    REGISTER(niu + NOC_RET_ADDR_LO) = back.offset;
    REGISTER(niu + NOC_RET_ADDR_XY) = NOC_ADDR_XY(back.xy);
    REGISTER(niu + NOC_AT_LEN_BE) = length;
    REGISTER(niu + NOC_CMD_CTRL) = 1;
}

/* In reads and writes alike, data goes from the target address to the return address. Returns the packets sent. */
static inline uint32_t transfer(const struct noc *noc, uint32_t control, struct noc_address from,
                                struct noc_address to, uint32_t bytes) {
    uint32_t packets = 0;
    for (; bytes; packets++) {
        uint32_t length = bytes < NOC_MAX_BYTES ? bytes : NOC_MAX_BYTES;
        wait_for_initiator(noc);
        issue(noc, control, from, to, length);
        from.offset += length;
        to.offset += length;
        bytes -= length;
    }
    return packets;
}

static inline struct noc_address local(const struct noc *noc, uintptr_t address) {
    return (struct noc_address){noc->self, address};
}

void noc_read(struct noc *noc, struct noc_address from, void *to, uint32_t bytes) {
    noc->reads += transfer(noc, NOC_CMD_RD | UNICAST, from, local(noc, (uintptr_t)to), bytes);
}

void noc_write(struct noc *noc, const void *from, struct noc_address to, uint32_t bytes) {
    noc->writes += transfer(noc, NOC_CMD_WR | UNICAST, local(noc, (uintptr_t)from), to, bytes);
}

void noc_multicast(struct noc *noc, const void *data, struct tt_range tiles, uint32_t bytes) {
    bool inside = (uint32_t)(TT_LAUNCH->column - tiles.column) < tiles.columns &&
                  (uint32_t)(TT_LAUNCH->row - tiles.row) < tiles.rows;
    uint32_t receivers = tiles.columns * tiles.rows - inside;
    if (!receivers)
        return;

    /* A rectangle starts at its upstream corner, and NoC 1 flows up and to the left. */
    uint32_t top_left = worker_address(tiles.column, tiles.row, 0).xy;
    uint32_t bottom_right = worker_address(tiles.column + tiles.columns - 1, tiles.row + tiles.rows - 1, 0).xy;
    struct noc_address to = {
        noc->index ? NOC_RECTANGLE(bottom_right, top_left) : NOC_RECTANGLE(top_left, bottom_right),
        (uintptr_t)data,
    };
    noc->writes += receivers * transfer(noc, NOC_CMD_WR | MULTICAST, local(noc, (uintptr_t)data), to, bytes);
}

void noc_atomic_add(struct noc *noc, struct noc_address word, uint32_t amount) {
    wait_for_initiator(noc);
    REGISTER(noc->niu + NOC_AT_DATA) = amount;
    issue(noc, NOC_CMD_AT | UNICAST, word, local(noc, ATOMIC_ANSWER(noc)), NOC_AT_INCREMENT(word.offset));
    noc->atomics++;
}

void noc_read_barrier(const struct noc *noc) {
    wait_for_register(noc, NIU_MST_RD_RESP_RECEIVED, noc->reads);
    fence();
}

void noc_write_barrier(const struct noc *noc) {
    wait_for_register(noc, NIU_MST_WR_ACK_RECEIVED, noc->writes);
    fence();
}

void noc_atomic_barrier(const struct noc *noc) {
    wait_for_register(noc, NIU_MST_ATOMIC_RESP_RECEIVED, noc->atomics);
    fence();
}

void noc_write_flush(const struct noc *noc) {
    /* Without this, the counter could be read before the last request has raised it (NoC/Counters.md). */
    wait_for_initiator(noc);
    wait_for_register(noc, NIU_MST_WRITE_REQS_OUTGOING, 0);
    fence();
}
