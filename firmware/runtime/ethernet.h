/* Several chips: which one this is, and sending to another over a link (EthernetTile/EthernetTxRx.md).
 *
 * A kernel for an Ethernet tile is declared with TT_KERNEL(erisc0, function), and placed with a manifest's `ethernet`.
 * It has the NoC, tensors and semaphores as a worker's kernel does, and can also send to its peer, the tile at the
 * other end of its link. Sends and signals arrive in the order in which they were made. */
#ifndef TT_ETHERNET_H
#define TT_ETHERNET_H

#include "noc.h"

/* Like BRISC, it is the first core of its tile, feeds no Tensix thread, and has as much local RAM. */
#define TT_CORE_erisc0 TT_BRISC

/* ---- For every kernel ---- */

static inline uint32_t chip_number(void) { return TT_CHIPS->chip; }
static inline uint32_t chip_count(void) { return TT_CHIPS->version ? TT_CHIPS->count : 1; }

/* The number of the chip that is `steps` before this one in the ring. */
static inline uint32_t chip_before(uint32_t steps) {
    uint32_t size = TT_CHIPS->ring_size;
    assert(size);
    return TT_CHIPS->ring[(TT_CHIPS->ring_place + size - steps % size) % size];
}

/* An address in the L1 of this chip's Ethernet tile at a link, such as TT_CHIPS->next. */
static inline struct noc_address link_address(struct tt_link link, uintptr_t offset) {
    assert(link.exists);
    return (struct noc_address){NOC_XY(link.tile.x, link.tile.y), offset};
}

/* ---- For a kernel on an Ethernet tile ---- */

#define ETH_SIGNALS 32

/* Starts to copy `bytes` from this tile's L1 to the peer's. All three are multiples of 16. The link reads the source in
 * the background, so leave it alone until the peer has answered with a signal. If this core stored the data itself,
 * call commit_stores() first. */
void eth_send(const void *from, void *to, uint32_t bytes);

/* Sets one of the peer's signals, after all that was sent before has landed. A signal is a 16-bit count that starts at
 * zero and is meant to grow. */
void eth_signal(uint32_t index, uint16_t count);

/* Waits until the peer has set this tile's signal to `count`, or to less than 32,768 beyond. */
void eth_wait(uint32_t index, uint16_t count);

#endif
