"""One device operation of a model's profile, from its operands and attributes."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import ttnn

from .notation import Call, Operand, Params, Shards, attribute, configuration, integers, numbers, switch, unary_chain

BINARY = {"ADD": ttnn.add, "SUB": ttnn.subtract, "MUL": ttnn.multiply, "DIV": ttnn.divide}
NORMS = {"LAYERNORM": ttnn.layer_norm, "RMSNORM": ttnn.rms_norm}
# The functions whose names are not the profiler's.
FUNCTIONS = {
    "sdpa": "scaled_dot_product_attention",
    "sdpa_decode": "scaled_dot_product_attention_decode",
    "paged_sdpa_decode": "paged_scaled_dot_product_attention_decode",
}
KEYWORDS = {"num_q_heads": "num_heads", "eps": "epsilon"}
# Attributes that follow from the operands, or are no longer a choice.
OUTCOMES = "cores", "head_dim", "bfp8_pack_precise", "use_pack_untilize", "user_fused_activation"


@dataclass(frozen=True)
class Operands:
    device: ttnn.MeshDevice
    inputs: list[Operand]
    outputs: list[Operand]

    @classmethod
    def parse(cls, device: ttnn.MeshDevice, params: Params) -> "Operands":
        """An input with no shard of its own is cut into as many parts as the output, on the same cores."""

        def shards(name: str) -> Shards | None:
            return Shards.parse(params.pop(f"{name}_shard", ""), device)

        def named(prefix: str) -> list[str]:
            return sorted(key for key in params if re.fullmatch(rf"{prefix}\d*", key))

        out_shards = shards("out")
        outputs = [Operand.parse(params.pop(name), device, out_shards) for name in named("out")]
        inputs = []
        for name in named("in"):
            text = params.pop(name)
            like_output = out_shards and out_shards.stretched(outputs[0].shape, numbers(text.split()[0]))
            inputs.append(Operand.parse(text, device, shards(name) or like_output))
        return cls(device, inputs, outputs)

    @functools.cached_property
    def tensors(self) -> list[ttnn.Tensor]:
        return [operand.allocate(self.device) for operand in self.inputs]

    def positions(self, index: int, position: int) -> ttnn.Tensor:
        users = self.inputs[index].shape[-1]
        return integers(self.device, [position] * users, [users])

    def page_table(self, index: int) -> ttnn.Tensor:
        """No two users share a page."""
        users, pages = self.inputs[index].shape[-2:]
        return integers(self.device, list(range(users * pages)), [users, pages])


def operation(device: ttnn.MeshDevice, params: Params) -> Call:
    op, operands = params.pop("op"), Operands.parse(device, params)
    for key in OUTCOMES:
        params.pop(key, None)
    call = bind(op, operands, params)
    # Every other attribute is a keyword of the function.
    keywords = {KEYWORDS.get(key, key): attribute(key, params.pop(key)) for key in list(params)}

    def checked() -> object:
        results = call(**keywords)
        for result, out in zip(results if isinstance(results, tuple) else [results], operands.outputs, strict=True):
            if (list(result.shape), result.dtype, result.layout) != (out.shape, out.dtype, out.layout):
                raise ValueError(f"the result is {result.shape} {result.dtype} {result.layout}, which is not the row's")
        return results

    return checked


def function(op: str) -> Any:
    name = FUNCTIONS.get(op, op)
    for module in ttnn, ttnn.experimental, ttnn.transformer:
        if hasattr(module, name):
            return getattr(module, name)
    raise ValueError(f"TT-NN has no function for op={op}")


def bind(op: str, operands: Operands, params: Params) -> "functools.partial[Any]":
    """The function with its tensors, and with the attributes that it does not take as keywords of the same name."""
    inputs, out = operands.tensors, operands.outputs[0]

    def call(callee: Any, *arguments: object, **keywords: object) -> "functools.partial[Any]":
        return functools.partial(callee, *arguments, memory_config=out.memory, **keywords)

    def rest(*names: str, after: int) -> dict[str, ttnn.Tensor]:
        return dict(zip(names, inputs[after:], strict=False))

    def position() -> int:
        """No profile records it."""
        return int(params.pop("position", "0"))

    match op:
        case "matmul":
            return call(
                ttnn.linear if inputs[2:] else ttnn.matmul, *inputs[:2], dtype=out.dtype, **rest("bias", after=2)
            )
        case "minimal_matmul":
            return call(function(op), *inputs[:2], dtype=out.dtype, **rest("bias_tensor", after=2))
        case "norm":
            return call(NORMS[params.pop("norm_type")], inputs[0], **rest("weight", "bias", after=1))
        case "binary" | "binary_legacy":
            # TT-NN no longer has the older implementation, which worked on the Matrix Unit.
            return call(
                BINARY[params.pop("binary_op_type")],
                *inputs,
                dtype=out.dtype,
                fast_and_approximate_mode=not switch(params.pop("is_sfpu", "false")),
                activations=unary_chain(params.pop("post_activations", "") or params.pop("activations", "")),
                input_tensor_a_activations=unary_chain(params.pop("lhs_activations", "")),
                input_tensor_b_activations=unary_chain(params.pop("rhs_activations", "")),
            )
        case "unary":
            return call(ttnn.unary_chain, *inputs, unary_chain(params.pop("op_chain")))
        case "typecast":
            return call(ttnn.typecast, *inputs, out.dtype)
        case "tilize":
            return call(ttnn.tilize, *inputs, dtype=out.dtype, use_multicore=switch(params.pop("use_multicore", "0")))
        case "untilize":
            return call(ttnn.untilize, *inputs, use_multicore=switch(params.pop("use_multicore", "0")))
        case "transpose":
            return call(ttnn.transpose, *inputs, *("NCHW".index(axis) - 4 for axis in params.pop("dim")))
        case "slice":
            start, end = numbers(params.pop("slice_start")), numbers(params.pop("slice_end"))
            return call(ttnn.slice, *inputs, start, end, [1] * len(start))
        case "concat":
            return call(ttnn.concat, inputs)
        case "fast_reduce_nc":
            return call(function(op), *inputs, dims=numbers(params.pop("dim")))
        case "interleaved_to_sharded" | "sharded_to_interleaved":
            return functools.partial(function(op), *inputs, out.memory, out.dtype)
        case "reshard":
            return functools.partial(ttnn.reshard, *inputs, out.memory)
        case "softmax" if inputs[1:] or "scale" in params or "program_config" in params:
            program = configuration(params.pop("program_config", "SoftmaxDefaultProgramConfig()"))
            scale = {"scale": float(params.pop("scale"))} if "scale" in params else {}
            if params.pop("dim", "-1") not in ("-1", "3"):
                raise ValueError("a softmax in place is over the last dimension")
            in_place = ttnn.scale_mask_softmax_in_place
            return functools.partial(in_place, inputs[0], program_config=program, **scale, **rest("mask", after=1))
        case "nlp_concat_heads_decode":
            return functools.partial(function(op), *inputs)
        case "update_cache":
            return functools.partial(ttnn.update_cache, *inputs, int(params.pop("update_idx", "0")))
        case "fill_cache":
            return functools.partial(ttnn.fill_cache, *inputs, int(params.pop("batch_idx", "0")))
        case "paged_update_cache":
            table = {"page_table": operands.page_table(3)} if inputs[3:] else {}
            return functools.partial(
                function(op), *inputs[:2], update_idxs_tensor=operands.positions(2, position()), **table
            )
        case "paged_fill_cache":
            return functools.partial(function(op), *inputs[:2], operands.page_table(2))
        case "sdpa_decode":
            return call(function(op), *inputs[:3], cur_pos_tensor=operands.positions(3, position()))
        case "paged_sdpa_decode":
            return call(
                function(op), *inputs[:3], operands.page_table(4), cur_pos_tensor=operands.positions(3, position())
            )
    return call(function(op), *inputs)
