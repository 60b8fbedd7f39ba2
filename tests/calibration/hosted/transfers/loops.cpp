// The issue loops of the NoC and DRAM tables. Each is a function of its own and runs once, from a cold cache, so one
// kernel serves all rows. What shaped a card's kernel at compile time is a template's argument here.

#include "api/dataflow/dataflow_api.h"

namespace {

enum class Loop : uint32_t { Flow, Stream, RawStream, Pair, All, Multicast, Loopback, Page, Pages };

struct Stamp {
    uint32_t low, high;
};

struct Results {
    Stamp stamps[2];
    uint32_t node;
};

// The run-time arguments. Packed coordinates follow: the targets, then the peers to meet.
struct Plan {
    volatile Results* results;
    Loop loop;
    uint32_t write, bytes, count, variant, bank, dram, extent, targets, peers;

    const uint32_t* cores() const { return reinterpret_cast<const uint32_t*>(this + 1); }
};

FORCE_INLINE uint32_t read_register(uint32_t address) { return *reinterpret_cast<volatile uint32_t*>(address); }

FORCE_INLINE uint64_t address_in(uint32_t core, uint32_t address) {
    return get_noc_addr(core >> 16, core & 0xFFFF, address);
}

FORCE_INLINE void barrier(bool write) { write ? noc_async_write_barrier() : noc_async_read_barrier(); }

// Two bare readings of the clock.
template <typename Body>
FORCE_INLINE void between_readings(volatile Results* results, Body body) {
    const uint32_t start = read_register(RISCV_DEBUG_REG_WALL_CLOCK_L);
    body();
    const uint32_t end = read_register(RISCV_DEBUG_REG_WALL_CLOCK_L);
    results->stamps[0].low = start;
    results->stamps[1].low = end;
}

// As a zone of the vendor's profiler, which puts the clock's high word and then its low word in L1 at either end.
template <typename Body>
FORCE_INLINE void in_zone(volatile Results* results, Body body) {
    results->stamps[0].high = read_register(RISCV_DEBUG_REG_WALL_CLOCK_H) & 0xFFF;
    results->stamps[0].low = read_register(RISCV_DEBUG_REG_WALL_CLOCK_L);
    body();
    results->stamps[1].high = read_register(RISCV_DEBUG_REG_WALL_CLOCK_H) & 0xFFF;
    results->stamps[1].low = read_register(RISCV_DEBUG_REG_WALL_CLOCK_L);
}

// Whether a transfer is one packet, and whether there is only one transfer.
template <bool OnePacket, bool Once>
struct Known {
    static uint32_t bytes(const Plan& plan) {
        return OnePacket && plan.bytes > NOC_MAX_BURST_SIZE ? NOC_MAX_BURST_SIZE : plan.bytes;
    }
    static uint32_t count(const Plan& plan) { return Once ? 1 : plan.count; }
};

template <bool Write>
FORCE_INLINE void transfer(uint32_t local, uint64_t remote, uint32_t bytes, uint32_t channel) {
    if constexpr (Write) {
        noc_async_write(local, remote, bytes, noc_index, channel);
    } else {
        noc_async_read(remote, local, bytes);
    }
}

#define TIMED [[gnu::noinline, gnu::flatten, maybe_unused]]

TIMED void flow(const Plan& arguments, uint32_t l1) {
    const Plan plan = arguments;
    const uint64_t remote = address_in(arguments.cores()[0], l1);
    between_readings(plan.results, [&] {
        for (uint32_t left = plan.count; left > 0; left--) {
            plan.write ? transfer<true>(l1, remote, plan.bytes, plan.variant)
                       : transfer<false>(l1, remote, plan.bytes, plan.variant);
        }
        barrier(plan.write);
    });
}

template <bool Write>
TIMED void stream(const Plan& arguments, uint32_t l1) {
    const Plan plan = arguments;
    const uint64_t first = get_noc_addr_from_bank_id<true>(plan.bank, plan.dram);
    between_readings(plan.results, [&] {
        for (uint32_t index = 0; index < plan.count; index++) {
            transfer<Write>(l1 + index % 2 * plan.bytes, first + index * plan.bytes, plan.bytes, NOC_UNICAST_WRITE_VC);
        }
        barrier(Write);
    });
}

// The kernel API has no call with a dynamic virtual channel.
TIMED void raw_stream(const Plan& arguments, uint32_t l1) {
    const Plan plan = arguments;
    const uint64_t first = get_noc_addr_from_bank_id<true>(plan.bank, plan.dram);
    const uint32_t initiator = plan.write ? write_cmd_buf : read_cmd_buf;
    plan.write ? noc_async_write_one_packet_set_state(first, plan.bytes)
               : noc_async_read_one_packet_set_state(first, plan.bytes);
    const uint32_t control = NOC_CMD_BUF_READ_REG(noc_index, initiator, NOC_CTRL);
    NOC_CMD_BUF_WRITE_REG(noc_index, initiator, NOC_CTRL, plan.variant ? control & ~NOC_CMD_VC_STATIC : control);
    between_readings(plan.results, [&] {
        for (uint32_t index = 0; index < plan.count; index++) {
            const uint32_t remote = static_cast<uint32_t>(first) + index * plan.bytes;
            plan.write ? noc_async_write_one_packet_with_state(l1, remote)
                       : noc_async_read_one_packet_with_state(remote, l1);
        }
        barrier(plan.write);
    });
    NOC_CMD_BUF_WRITE_REG(noc_index, initiator, NOC_CTRL, control);
}

template <bool Write, typename Shape>
TIMED void pair(const Plan& plan, uint32_t l1) {
    const uint32_t bytes = Shape::bytes(plan), count = Shape::count(plan);
    const uint64_t remote = address_in(plan.cores()[0], l1);
    in_zone(plan.results, [&] {
        for (uint32_t left = count; left > 0; left--) {
            transfer<Write>(l1, remote, bytes, 0);
        }
        barrier(Write);
    });
}

template <bool Write, typename Shape>
TIMED void all(const Plan& plan, uint32_t l1) {
    const uint32_t bytes = Shape::bytes(plan), count = Shape::count(plan);
    const uint32_t far = Write ? l1 + bytes : l1, targets = plan.targets;
    in_zone(plan.results, [&] {
        for (uint32_t target = 0; target < targets; target++) {
            const uint64_t remote = address_in(get_arg_val<uint32_t>(sizeof(Plan) / 4 + target), far);
            for (uint32_t left = count; left > 0; left--) {
                transfer<Write>(l1, remote, bytes, 0);
            }
        }
        barrier(Write);
    });
}

template <bool Loopback, typename Shape>
TIMED void multicast(const Plan& plan, uint32_t l1) {
    const uint32_t bytes = Shape::bytes(plan), count = Shape::count(plan);
    const uint32_t first = plan.cores()[0], last = plan.cores()[1], far = Loopback ? l1 : l1 + bytes;
    const uint64_t remote = get_noc_multicast_addr(first >> 16, first & 0xFFFF, last >> 16, last & 0xFFFF, far);
    const uint32_t receivers = plan.extent;
    const bool links = plan.variant;
    const auto send = [&](bool linked) {
        if constexpr (Loopback) {
            noc_async_write_multicast_loopback_src(l1, remote, bytes, receivers, linked);
        } else {
            noc_async_write_multicast(l1, remote, bytes, receivers, linked);
        }
    };
    in_zone(plan.results, [&] {
        for (uint32_t left = count - 1; left > 0; left--) {
            send(links);
        }
        send(false);
        noc_async_write_barrier();
    });
}

template <bool Write, bool InTurn, typename Shape>
TIMED void pages(const Plan& plan, uint32_t l1) {
    const uint32_t bytes = Shape::bytes(plan), count = Shape::count(plan);
    const uint32_t bank = plan.bank;
    const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), plan.dram, bytes);
    in_zone(plan.results, [&] {
        for (uint32_t index = 0; index < count; index++) {
            const uint32_t page = InTurn ? (bank + index) % NUM_DRAM_BANKS : bank;
            transfer<Write>(l1, tensor.get_noc_addr(page), bytes, NOC_UNICAST_WRITE_VC);
        }
        barrier(Write);
    });
}

template <typename Shape>
void run(const Plan& plan, uint32_t l1) {
    // In a zone, BRISC makes the writes and NCRISC the reads.
    constexpr bool brisc = proc_type == 0;
    switch (plan.loop) {
        case Loop::Pair: return pair<brisc, Shape>(plan, l1);
        case Loop::All: return all<brisc, Shape>(plan, l1);
        case Loop::Page: return pages<brisc, false, Shape>(plan, l1);
        case Loop::Pages: return pages<brisc, true, Shape>(plan, l1);
#if defined(COMPILE_FOR_BRISC)
        case Loop::Flow: return flow(plan, l1);
        case Loop::Stream: return plan.write ? stream<true>(plan, l1) : stream<false>(plan, l1);
        case Loop::RawStream: return raw_stream(plan, l1);
        case Loop::Multicast: return multicast<false, Shape>(plan, l1);
        case Loop::Loopback: return multicast<true, Shape>(plan, l1);
#endif
        default: return;
    }
}

void meet(const Plan& plan) {
    const uint32_t arrivals = get_semaphore(0);
    for (uint32_t peer = 0; peer < plan.peers; peer++) {
        noc_semaphore_inc(address_in(plan.cores()[plan.targets + peer], arrivals), 1);
    }
    noc_semaphore_wait_min(reinterpret_cast<volatile uint32_t*>(arrivals), plan.peers);
}

}  // namespace

void kernel_main() {
    const Plan& plan = *reinterpret_cast<const Plan*>(get_arg_addr(0));
    meet(plan);
    const uint32_t l1 = get_write_ptr(0);
    if (plan.bytes > NOC_MAX_BURST_SIZE) {
        run<Known<false, false>>(plan, l1);
    } else {
        plan.count == 1 ? run<Known<true, true>>(plan, l1) : run<Known<true, false>>(plan, l1);
    }
    noc_async_atomic_barrier();
    plan.results->node = NOC_CMD_BUF_READ_REG(0, 0, NOC_NODE_ID);
}
