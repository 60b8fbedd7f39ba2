/* Circular buffers: queues of pages in L1, from one producer to one consumer on the same tile.
 *
 * The producer counts the pages it has pushed and the consumer those it has popped, each in a stream register that the
 * other polls. These are never cached, and the coprocessor can write them too. Pages that are reserved or awaited
 * together must not straddle the end of the buffer, so make its capacity a multiple of their number. */
#ifndef TT_CB_H
#define TT_CB_H

#include "core.h"

/* One end of a buffer. */
struct cb {
    uint32_t address, page_bytes, pages, format;
    uint32_t pushed, popped; /* the addresses of the two counters */
    uint32_t next;           /* the page that this end will push or pop next */
    uint16_t count;          /* how many it has pushed or popped */
};

/* Open each end once. */
static inline struct cb cb_open(uint32_t index) {
    assert(index < TT_MAX_CBS && TT_LAUNCH->cbs[index].pages);
    const struct tt_cb *cb = &TT_LAUNCH->cbs[index];
    assert(cb->pages <= UINT16_MAX);
    return (struct cb){
        .address = cb->address,
        .page_bytes = cb->page_bytes,
        .pages = cb->pages,
        .format = cb->format,
        .pushed = STREAM(index) + STREAM_REMOTE_DEST_BUF_SIZE,
        .popped = STREAM(index) + STREAM_REMOTE_DEST_BUF_START,
    };
}

static inline void *cb_next(const struct cb *cb) { return (void *)(cb->address + cb->next * cb->page_bytes); }

/* Moves this end on without telling the other, and returns the count to tell it. */
static inline uint32_t cb_advance(struct cb *cb, uint32_t pages) {
    cb->next += pages;
    assert(cb->next <= cb->pages);
    if (cb->next == cb->pages)
        cb->next = 0;
    return cb->count += pages;
}

/* Waits for room, and returns the first page to fill. */
static inline void *cb_reserve(const struct cb *cb, uint32_t pages) {
    assert(cb->next + pages <= cb->pages);
    while ((uint16_t)(cb->count - REGISTER(cb->popped)) > cb->pages - pages) {
    }
    fence();
    return cb_next(cb);
}

/* Hands pages to the consumer. NoC reads into them need their barrier first. The pack thread uses pack_push(). */
static inline void cb_push(struct cb *cb, uint32_t pages) {
    commit_stores();
    REGISTER(cb->pushed) = cb_advance(cb, pages);
}

/* Waits for pages, and returns the first. */
static inline const void *cb_wait(const struct cb *cb, uint32_t pages) {
    assert(cb->next + pages <= cb->pages);
    while ((uint16_t)(REGISTER(cb->pushed) - cb->count) < pages) {
    }
    fence();
    return cb_next(cb);
}

/* Gives pages back to the producer. NoC writes from them need a flush first. The unpack thread uses unpack_pop(). */
static inline void cb_pop(struct cb *cb, uint32_t pages) {
    fence();
    REGISTER(cb->popped) = cb_advance(cb, pages);
}

#endif
