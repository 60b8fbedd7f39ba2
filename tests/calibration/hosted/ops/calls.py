"""The TT-NN call for each group of `ops.csv`.

A builder takes from `params` each key that it obeys, so that what is left shows a row that it has not understood.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ttnn

from .notation import DTYPES, Operand, Shards, configuration, numbers, switch, unary_chain

Params = dict[str, str]
Call = Callable[[], ttnn.Tensor]

KERNELS = Path(__file__).resolve().parent / "kernels"
BINARY = {"ADD": ttnn.add, "SUB": ttnn.subtract, "MUL": ttnn.multiply}
NORMS = {"LAYERNORM": ttnn.layer_norm, "RMSNORM": ttnn.rms_norm}


def factors(device: ttnn.MeshDevice, params: Params) -> list[ttnn.Tensor]:
    m, k, n = (int(params.pop(key)) for key in "MKN")
    dtype = DTYPES[params.pop("dtype")]
    return [Operand([1, 1, *shape], dtype).allocate(device) for shape in ((m, k), (k, n))]


def gemm(device: ttnn.MeshDevice, params: Params) -> Call:
    del params["fidelity"]  # The source's label for what TT-NN chooses.
    return partial(ttnn.matmul, *factors(device, params))


def minimal(device: ttnn.MeshDevice, params: Params) -> Call:
    keys = "M_block_size", "K_block_size", "N_block_size", "subblock_h", "subblock_w"
    sizes = dict(zip(keys, numbers(params.pop("blocks_M_K_N")) + numbers(params.pop("subblock")), strict=True))
    config = ttnn.MinimalMatmulConfig(**sizes, compute_with_storage_grid_size=device.compute_with_storage_grid_size())
    modes = ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, params.pop("fidelity")),
        fp32_dest_acc_en=switch(params.pop("fp32_dest")),
        packer_l1_acc=True,
    )
    matmul = ttnn.experimental.minimal_matmul
    return partial(matmul, *factors(device, params), config=config, compute_kernel_config=modes)


def pipe(device: ttnn.MeshDevice, params: Params) -> Call:
    operand = Operand(numbers(params.pop("shape")), DTYPES[params.pop("dtype")])
    count, block, depth = (int(params.pop(key)) for key in ("cores", "block", "depth"))
    source, result = operand.allocate(device), operand.allocate(device)
    pages, page_bytes = source.buffer_num_pages(), source.buffer_aligned_page_size()
    cores = ttnn.num_cores_to_corerangeset(count, device.compute_with_storage_grid_size(), True)

    def kernel(name: str, tensor: ttnn.Tensor, config: object) -> ttnn.KernelDescriptor:
        arguments = ttnn.RuntimeArgs()
        for index, core in enumerate(ttnn.corerange_to_cores(cores, None, True)):
            first = index * pages // count
            arguments[core.x][core.y] = [tensor.buffer_address(), first, (index + 1) * pages // count - first]
        moves_data = not isinstance(config, ttnn.ComputeConfigDescriptor)
        constants = [page_bytes, block, *ttnn.TensorAccessorArgs(tensor).get_compile_time_args()] if moves_data else []
        path = str(KERNELS / f"{name}.cpp")
        return ttnn.KernelDescriptor(
            path, core_ranges=cores, compile_time_args=constants, runtime_args=arguments, config=config
        )

    kernels = [
        kernel("pipe_reader", source, ttnn.ReaderConfigDescriptor()),
        kernel("pipe_relu", source, ttnn.ComputeConfigDescriptor(fp32_dest_acc_en=operand.dtype == ttnn.float32)),
        kernel("pipe_writer", result, ttnn.WriterConfigDescriptor()),
    ]
    formats = [ttnn.CBFormatDescriptor(index, operand.dtype, page_bytes) for index in (0, 16)]
    buffers = [ttnn.CBDescriptor(depth * block * page_bytes, cores, [page]) for page in formats]
    return partial(ttnn.generic_op, [source, result], ttnn.ProgramDescriptor(kernels, [], buffers))


def profiled(device: ttnn.MeshDevice, params: Params) -> Call:
    """One device operation of a model's profile."""
    shards = Shards.parse(params.pop("out_shard")) if "out_shard" in params else None
    out = Operand.parse(params.pop("out"), shards)
    names = sorted(key for key in params if key[:2] == "in" and key[2:].isdigit())
    inputs = [Operand.parse(params.pop(name), shards, out).allocate(device) for name in names]
    params.pop("cores", None)  # An outcome.
    call = profiled_call(params.pop("op"), inputs, out, params)

    def checked() -> ttnn.Tensor:
        result = call()
        if (list(result.shape), result.dtype, result.layout) != (out.shape, out.dtype, out.layout):
            raise ValueError(f"the result is {result.shape} {result.dtype} {result.layout}, which is not the row's")
        return result

    return checked


def profiled_call(op: str, inputs: list[ttnn.Tensor], out: Operand, params: Params) -> Call:
    keywords = {"memory_config": out.memory}
    if modes := configuration(params.pop("compute_kernel_config", None), "WormholeComputeKernelConfig"):
        keywords["compute_kernel_config"] = modes
    match op:
        case "matmul":
            # Unless the program's configuration names it, an activation is the next operation of the profile.
            params.pop("user_fused_activation", None)
            keywords |= {"dtype": out.dtype, "program_config": configuration(params.pop("program_config", None))}
            if len(inputs) == 3:
                return partial(ttnn.linear, *inputs[:2], bias=inputs[2], **keywords)
            return partial(ttnn.matmul, *inputs, **keywords)
        case "minimal_matmul":
            keywords |= dict(zip(["bias_tensor"], inputs[2:], strict=False))
            config = configuration(params.pop("config", None))
            return partial(ttnn.experimental.minimal_matmul, *inputs[:2], config=config, dtype=out.dtype, **keywords)
        case "norm":
            keywords |= dict(zip(["weight", "bias"], inputs[1:], strict=False))
            return partial(NORMS[params.pop("norm_type")], inputs[0], epsilon=float(params.pop("eps")), **keywords)
        case "binary" | "binary_legacy":
            # TT-NN no longer has the older implementation, which worked on the Matrix Unit.
            keywords["fast_and_approximate_mode"] = not switch(params.pop("is_sfpu", "false"))
            keywords["activations"] = unary_chain(params.pop("post_activations", "") or params.pop("activations", ""))
            return partial(BINARY[params.pop("binary_op_type")], *inputs, dtype=out.dtype, **keywords)
        case "unary":
            return partial(ttnn.unary_chain, *inputs, unary_chain(params.pop("op_chain")), **keywords)
        case "typecast":
            params.pop("bfp8_pack_precise", None)  # It follows from the output's format.
            return partial(ttnn.typecast, *inputs, out.dtype, **keywords)
        case "tilize":
            multicore = switch(params.pop("use_multicore", "false"))
            return partial(ttnn.tilize, *inputs, use_multicore=multicore, dtype=out.dtype, **keywords)
        case "untilize":
            params.pop("use_pack_untilize", None)  # No longer a choice.
            multicore = switch(params.pop("use_multicore", "false"))
            return partial(ttnn.untilize, *inputs, use_multicore=multicore, **keywords)
        case "transpose":
            axes = ["NCHW".index(axis) - 4 for axis in params.pop("dim")]
            return partial(ttnn.transpose, *inputs, *axes, **keywords)
        case "slice":
            start, end = numbers(params.pop("slice_start")), numbers(params.pop("slice_end"))
            return partial(ttnn.slice, *inputs, start, end, [1] * len(start), **keywords)
        case "concat":
            return partial(ttnn.concat, inputs, int(params.pop("dim")), **keywords)
        case "fast_reduce_nc":
            return partial(ttnn.experimental.fast_reduce_nc, *inputs, dims=numbers(params.pop("dim")), **keywords)
        case "interleaved_to_sharded":
            return partial(ttnn.interleaved_to_sharded, *inputs, out.memory, out.dtype)
    raise ValueError(f"no builder for op={op}")


BUILDERS = {"op_gemm": gemm, "op_minimal": minimal, "op_pipe": pipe, "op_profile": profiled}
