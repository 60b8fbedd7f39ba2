"""The builders of tests/silicon make the programs that rows describe, beyond those of the published tables."""

import csv
import json

import pytest
from test_silicon import HEADER, silicon

DRAM = "bf16 tile dram_interleaved"
SHARDED = "bf16 tile l1_height_sharded"
INDICES = "int32 row_major dram_interleaved"
TWO_CORES = "32x64 row_major on (0,0)-(1,0)"
OPERATIONS = {
    "softmax": f"op=softmax; in0=[1,1,64,64] {DRAM}; out=[1,1,64,64] {DRAM}; dim=-1; numeric_stable=true",
    "scaled": f"op=softmax; in0=[1,1,64,64] {DRAM}; in1=[1,1,64,64] {DRAM}; out=[1,1,64,64] {DRAM}; scale=0.125; "
    "is_causal_mask=true",
    "heads": f"op=nlp_create_qkv_heads; in0=[1,1,32,256] {DRAM}; out0=[1,2,32,64] {DRAM}; out1=[1,1,32,64] {DRAM}; "
    f"out2=[1,1,32,64] {DRAM}; num_q_heads=2; num_kv_heads=1; head_dim=64; transpose_k_heads=false",
    "gather": f"op=sharded_to_interleaved; in0=[1,1,64,64] {SHARDED}; in0_shard={TWO_CORES}; out=[1,1,64,64] {DRAM}",
    "fill": f"op=paged_fill_cache; in0=[2,1,32,64] {DRAM}; in1=[1,1,64,64] {DRAM}; in2=[1,1,1,2] {INDICES}; "
    f"out=[2,1,32,64] {DRAM}",
    **{
        f"attend at {position}": f"op=sdpa_decode; in0=[1,1,8,64] {DRAM}; in1=[1,1,2048,64] {DRAM}; "
        f"in2=[1,1,2048,64] {DRAM}; in3=[1,1,1,1] {INDICES}; out=[1,1,8,64] {DRAM}; position={position}; "
        "program_config=SDPAProgramConfig(grid=2x1,q_chunk_size=32,k_chunk_size=32)"
        for position in (0, 2047)
    },
    "other result": f"op=softmax; in0=[1,1,64,64] {DRAM}; out=[1,1,32,64] {DRAM}",
    "no such op": f"op=levitate; in0=[1,1,64,64] {DRAM}; out=[1,1,64,64] {DRAM}",
}


def simulate(folder, group, workloads):
    with (folder / "mine.csv").open("w", newline="") as file:
        file.write(HEADER)
        for name, params in workloads.items():
            csv.writer(file).writerow([name, group, "blackhole", "p150", f"{params}; mhz=1000", 1, "ns", "", "", "B"])
    done = silicon(folder, "--json", folder / "out.json")
    assert done.returncode == 0, done.stderr
    return {row["id"]: row["simulated"] for row in json.loads((folder / "out.json").read_text())["rows"]}, done.stdout


def test_one_builder_makes_any_op_of_a_profile_and_checks_its_result(tmp_path):
    times, said = simulate(tmp_path, "op_profile", OPERATIONS)
    assert [name for name, time in times.items() if time is None] == ["other result", "no such op"], said
    assert "which is not the row's" in said and "no function for op=levitate" in said
    assert times["attend at 2047"] > 5 * times["attend at 0"]


def test_a_launchs_period_grows_by_the_cycles_of_its_kernel(tmp_path):
    program = "kernels=brisc; cores=1x1; kernel_bytes=256; kernel_cycles="
    times, said = simulate(tmp_path, "fd_launch", {str(cycles): f"{program}{cycles}" for cycles in (3000, 5000)})
    assert times["5000"] - times["3000"] == pytest.approx(2000, abs=30), said
