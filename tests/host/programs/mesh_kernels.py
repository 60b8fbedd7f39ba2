"""Chip 0 sends a page and a signal to chip 1 through the fabric, once for each argument. All but `right` are mistakes."""

import sys

import ttnn

CASES = ["right", "early_read", "early_signal", "no_signal", "stuck_sender", "stuck_before", "fault", "bad_address"]

# One kernel has every case, so that it is compiled once.
KERNEL = f"""\
#include "api/dataflow/dataflow_api.h"
#include "tt_metal/fabric/hw/inc/edm_fabric/edm_fabric_worker_adapters.hpp"
#include "tt_metal/fabric/hw/inc/tt_fabric_api.h"
enum Case {{ {", ".join(CASES)} }};
#line 1 "own.cpp"
using namespace tt::tt_fabric;
static void post(WorkerToFabricEdmSender& router, volatile PACKET_HEADER_TYPE* header) {{
    router.wait_for_empty_write_slot();
    router.send_payload_flush_blocking_from_address((uint32_t)header, sizeof(PACKET_HEADER_TYPE));
}}
static void send(uint32_t mistake, uint32_t page, uint32_t semaphore) {{
    size_t next = 3, to = mistake == bad_address ? 0x40000000 : page;
    auto router = WorkerToFabricEdmSender::build_from_args<ProgrammableCoreType::TENSIX>(next);
    auto* header = reinterpret_cast<volatile PACKET_HEADER_TYPE*>(page + 2048);
    fabric_set_unicast_route<false>((LowLatencyPacketHeader*)header, 1);
    router.open();
    for (int packet = 0; packet < 2; packet++) {{
        if (packet == (mistake == early_signal)) {{
            header->to_noc_unicast_write(NocUnicastCommandHeader{{get_noc_addr(my_x[0], my_y[0], to, 0)}}, 1024);
            router.wait_for_empty_write_slot();
            router.send_payload_without_header_non_blocking_from_address(page, 1024);
            post(router, header);
        }} else if (mistake != no_signal) {{
            if (mistake == stuck_sender) cb_wait_front(1, 1);
            header->to_noc_unicast_atomic_inc({{get_noc_addr(my_x[0], my_y[0], semaphore, 0), 1}});
            post(router, header);
        }}
    }}
    router.close();
}}
static void receive(uint32_t mistake, volatile uint32_t* page, volatile uint32_t* semaphore) {{
    if (mistake == fault) *reinterpret_cast<volatile uint32_t*>(0x40000000) = 1;
    if (mistake == early_read) page[256] = page[0];
    noc_semaphore_wait(semaphore, 1);
    page[257] = page[1];
    noc_semaphore_set(semaphore, 0);
}}
void kernel_main() {{
    const uint32_t sends = get_arg_val<uint32_t>(0), mistake = get_arg_val<uint32_t>(1);
    const uint32_t page = get_write_ptr(0), semaphore = get_arg_val<uint32_t>(2);
    if (mistake == stuck_before) cb_wait_front(1, sends);
    else if (sends) send(mistake, page, semaphore);
    else receive(mistake, (volatile uint32_t*)page, (volatile uint32_t*)semaphore);
}}
"""
CORE = ttnn.CoreCoord(0, 0)
CORES = ttnn.CoreRangeSet([ttnn.CoreRange(CORE, CORE)])


def launch(mesh, tensor, semaphore, case):
    places = [ttnn.MeshCoordinate(*divmod(index, mesh.shape[1])) for index in range(2)]
    places.sort(key=mesh.get_device_id)
    programs = {}
    for place, sends in zip(places, [1, 0], strict=True):
        kernel = ttnn.KernelDescriptor(
            kernel_source=KERNEL,
            source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
            core_ranges=CORES,
            config=ttnn.ReaderConfigDescriptor(),
        )
        buffers = [ttnn.CBDescriptor(4096, CORES, [ttnn.CBFormatDescriptor(n, ttnn.bfloat16, 2048)]) for n in (0, 1)]
        program = ttnn.ProgramDescriptor([kernel], [], buffers)
        words = [sends, CASES.index(case), ttnn.get_global_semaphore_address(semaphore)]
        if sends:
            words += ttnn.setup_fabric_connection(*map(mesh.get_fabric_node_id, places), 0, program, CORE)
        arguments = ttnn.RuntimeArgs()
        arguments[0][0] = words
        program.kernels[0].runtime_args = arguments
        programs[ttnn.MeshCoordinateRange(place, place)] = program
    ttnn.generic_op([tensor, tensor], ttnn.MeshProgramDescriptor(programs))


if __name__ == "__main__":
    ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
    mesh = ttnn.open_mesh_device()
    tensor = ttnn.to_device(ttnn.Tensor([0.0] * 1024, [32, 32], ttnn.bfloat16, ttnn.TILE_LAYOUT), mesh)
    semaphore = ttnn.create_global_semaphore(mesh, CORES, 0)
    for case in sys.argv[1:]:
        launch(mesh, tensor, semaphore, case)
        if case != "stuck_before":
            ttnn.synchronize_device(mesh)
            print(case, file=sys.stderr, flush=True)
    ttnn.close_mesh_device(mesh)
