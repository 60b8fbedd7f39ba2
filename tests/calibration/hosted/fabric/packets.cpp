// The Tensix kernels of the fabric's rows. One kernel serves all rows of a fabric's configuration.

#include "api/dataflow/dataflow_api.h"
#include "tt_metal/fabric/hw/inc/edm_fabric/edm_fabric_worker_adapters.hpp"
#include "tt_metal/fabric/hw/inc/noc_addr.h"
#include "tt_metal/fabric/hw/inc/packet_header_pool.h"
#include "tt_metal/fabric/hw/inc/tt_fabric_api.h"

namespace {

using namespace tt::tt_fabric;
using Header = volatile PACKET_HEADER_TYPE;
using Router = WorkerToFabricEdmSender;

// As in `launch.py`.
enum class Role : uint32_t { Ping, Answer, Unicasts, Multicasts };
enum class Op : uint32_t { Write, WriteInc, Scatter };

// Each core's part of the tensor, which starts as zeros.
struct Area {
    uint32_t cycles[4], arrivals[4], meetings[4], seen[4];
    uint32_t outbox[1088], inbox[1088];
};

// The run-time arguments. Those of the connection follow.
struct Plan {
    volatile Area* area;
    Role role;
    Op op;
    uint32_t bytes, hops, target_x, target_y, chip, mesh, partners, counts[2];

    uint64_t at_target(volatile uint32_t* word) const {
        return safe_get_noc_addr(target_x, target_y, reinterpret_cast<uint32_t>(word), 0);
    }
};

constexpr uint32_t MOST_HOPS = 7;

FORCE_INLINE uint32_t now() { return *reinterpret_cast<volatile uint32_t*>(RISCV_DEBUG_REG_WALL_CLOCK_L); }

// On a line, a packet goes to the chip so many hops away, or to all up to it. In a mesh it goes to the plan's chip.
Header* routed(const Plan& plan, uint8_t hops, bool is_multicast) {
    Header* header = PacketHeaderPool::allocate_header();
#ifdef FABRIC_2D
    fabric_set_unicast_route(header, plan.chip, plan.mesh);
#else
    is_multicast ? header->to_chip_multicast({1, hops}) : header->to_chip_unicast(hops);
#endif
    return header;
}

Header* with_op(const Plan& plan, Header* header, bool flush) {
    const uint64_t inbox = plan.at_target(plan.area->inbox);
    const uint16_t half = plan.bytes / 2;
    if (plan.op == Op::Write) {
        header->to_noc_unicast_write({inbox}, plan.bytes);
    } else if (plan.op == Op::WriteInc) {
        const uint64_t counter = plan.at_target(plan.area->arrivals);
        header->to_noc_fused_unicast_write_atomic_inc({inbox, counter, 1, flush}, plan.bytes);
    } else {
        header->to_noc_unicast_scatter_write({{inbox, inbox + half}, {half}}, plan.bytes);
    }
    return header;
}

FORCE_INLINE void send_header(Router& router, Header* header) {
    router.send_payload_flush_non_blocking_from_address(reinterpret_cast<uint32_t>(header), sizeof(Header));
}

// Both ends of a ping. The first exchange warms the caches and is not counted.
void exchange(const Plan& plan, Router& router) {
    Header* header = with_op(plan, routed(plan, 1, false), false);
    volatile Area* const area = plan.area;
    volatile uint32_t* const sign = plan.op == Op::WriteInc ? area->arrivals : area->inbox;
    const uint32_t bytes = plan.bytes, outbox = reinterpret_cast<uint32_t>(area->outbox);
    const bool answers = plan.role == Role::Answer;
    uint32_t total = 0;
    for (uint32_t number = 1; number <= 1 + plan.counts[0]; number++) {
        area->outbox[0] = number;
        router.wait_for_empty_write_slot();
        if (answers) {
            noc_semaphore_wait(sign, number);
        } else {
            // A pause of changing length, so that the packets meet the routers' loops in every phase.
            for (const uint32_t began = now(); now() - began < 1000 + number * 89 % 512;) {
            }
        }
        uint32_t start = now();
        router.send_payload_without_header_non_blocking_from_address(outbox, bytes);
        send_header(router, header);
        if (!answers) {
            noc_async_writes_flushed();
            start = now();
            noc_semaphore_wait(sign, number);
        }
        const uint32_t cycles = now() - start;
        total += number > 1 ? cycles : 0;
        noc_async_writes_flushed();
    }
    area->cycles[0] = total;
}

// Tells the chips that this core sends to, behind all its packets, and waits for the cores that send to this chip.
void meet(const Plan& plan, Router& router, Header* header, uint32_t number) {
    router.wait_for_empty_write_slot();
    send_header(router, header);
    do {
        noc_async_read(plan.at_target(plan.area->meetings), reinterpret_cast<uint32_t>(plan.area->seen), 4);
        noc_async_read_barrier();
    } while (plan.area->seen[0] < number * plan.partners);
}

// Only headers go to the router, as in the source: it sends on whatever its slots hold.
void stream(const Plan& plan, Router& router) {
    const bool is_multicast = plan.role == Role::Multicasts;
    const uint32_t flows = is_multicast ? 1 : plan.hops;
    Header* headers[MOST_HOPS];
    for (uint32_t flow = 0; flow < flows; flow++) {
        headers[flow] = with_op(plan, routed(plan, is_multicast ? plan.hops : flow + 1, is_multicast), true);
    }
    Header* greeting = routed(plan, plan.hops, true);
    greeting->to_noc_unicast_atomic_inc({plan.at_target(plan.area->meetings), 1});
    meet(plan, router, greeting, 1);
    for (uint32_t burst = 0; burst < 2; burst++) {
        const uint32_t start = now();
        for (uint32_t left = plan.counts[burst]; left; left--) {
            for (uint32_t flow = 0; flow < flows; flow++) {
                router.wait_for_empty_write_slot();
                send_header(router, headers[flow]);
            }
        }
        meet(plan, router, greeting, burst + 2);
        plan.area->cycles[burst] = now() - start;
    }
}

}  // namespace

void kernel_main() {
    const Plan plan = *reinterpret_cast<const Plan*>(get_arg_addr(0));
    size_t next = sizeof(Plan) / sizeof(uint32_t);
    Router router = Router::build_from_args<ProgrammableCoreType::TENSIX>(next);
    router.open();
    plan.role <= Role::Answer ? exchange(plan, router) : stream(plan, router);
    router.close();
    noc_async_full_barrier();
}
