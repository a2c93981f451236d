"""The ONNX form of each torch operator that the post-editor calls.

A converter takes a `CallContext` and then the torch function's own arguments, with tuples as lists. To support another
operator, add its name to `CONVERTERS`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import onnx_ir as ir
import torch
from torch import Tensor

from ...protocols import UnsupportedModelError
from .graph_builder import ONNX_DTYPES, DynamicSize, GraphBuilder, Operand, Size, TensorSpec, TracedTensor

AnyTensor = TracedTensor | Tensor
TensorOrScalar = AnyTensor | Size | float

_END_OF_AXIS = 2**63 - 1


class CallContext(NamedTuple):
    builder: GraphBuilder
    result: TensorSpec  # of the torch call's first result

    def add_node(self, op_type: str, *inputs: Operand | None, **attributes: Any) -> ir.Value:
        return self.builder.add_node(op_type, *inputs, **attributes)

    def cast_to_result(self, operand: TensorOrScalar) -> ir.Value:
        return self.builder.cast_operand(operand, self.result.dtype)

    def add_sizes(self, *sizes: Size) -> ir.Value:
        return self.builder.add_sizes(sizes)


def _require_support(condition: bool, description: str) -> None:
    if not condition:
        raise UnsupportedModelError(f"the ONNX export does not support {description}")


# Elementwise operators


def _convert_cast(call: CallContext, tensor: AnyTensor, *_: Any) -> ir.Value:
    return call.cast_to_result(tensor)


def _convert_dropout(call: CallContext, tensor: AnyTensor, p: float, training: bool, inplace: bool) -> ir.Value:
    _require_support(not training, "dropout in training mode")
    return call.cast_to_result(tensor)


def _convert_elementwise(op_type: str, call: CallContext, *operands: TensorOrScalar, inplace: bool = False) -> ir.Value:
    return call.add_node(op_type, *map(call.cast_to_result, operands))


def _convert_mul(call: CallContext, left: AnyTensor, right: TensorOrScalar) -> ir.Value:
    """Omit a factor of 1, which would keep the quantizer from folding scales into the preceding norm."""
    if isinstance(right, int | float) and right == 1:
        return call.cast_to_result(left)
    return _convert_elementwise("Mul", call, left, right)


def _convert_floor_divide(call: CallContext, left: AnyTensor, right: TensorOrScalar) -> ir.Value:
    """ONNX's integer division truncates, so the remainder is subtracted first."""
    dividend, divisor = map(call.cast_to_result, (left, right))
    return call.add_node("Div", call.add_node("Sub", dividend, call.add_node("Mod", dividend, divisor)), divisor)


def _convert_comparison(op_type: str, call: CallContext, left: AnyTensor, right: TensorOrScalar) -> ir.Value:
    if isinstance(right, TracedTensor | Tensor):
        dtype = torch.promote_types(left.dtype, right.dtype)
    else:
        dtype = torch.float32 if isinstance(right, float) else left.dtype
    return call.add_node(op_type, call.builder.cast_operand(left, dtype), call.builder.cast_operand(right, dtype))


def _convert_clamp(
    call: CallContext, tensor: AnyTensor, min: float | None = None, max: float | None = None
) -> ir.Value:
    return call.add_node(
        "Clip", tensor, *(None if bound is None else call.cast_to_result(bound) for bound in (min, max))
    )


def _convert_where(call: CallContext, condition: AnyTensor, left: TensorOrScalar, right: TensorOrScalar) -> ir.Value:
    return call.add_node("Where", condition, call.cast_to_result(left), call.cast_to_result(right))


def _convert_silu(call: CallContext, tensor: AnyTensor, inplace: bool = False) -> ir.Value:
    return call.add_node("Mul", tensor, call.add_node("Sigmoid", tensor))


def _convert_log_sigmoid(call: CallContext, tensor: AnyTensor) -> ir.Value:
    """`-softplus(-x)`, because `log(sigmoid(x))` underflows."""
    return call.add_node("Neg", call.add_node("Softplus", call.add_node("Neg", tensor)))


def _convert_log_add_exp(call: CallContext, left: AnyTensor, right: AnyTensor) -> ir.Value:
    """`max(a, b) + softplus(-|a - b|)`, because `log(exp(a) + exp(b))` underflows."""
    distance = call.add_node("Abs", call.add_node("Sub", left, right))
    correction = call.add_node("Softplus", call.add_node("Neg", distance))
    return call.add_node("Add", call.add_node("Max", left, right), correction)


# Shapes and indexing


def _convert_reshape(call: CallContext, tensor: AnyTensor, *_: Any) -> ir.Value:
    """Prefer 0 (copy the input's size) and -1 (infer the size) to sizes that are computed at run time."""
    if tuple(tensor.shape) == call.result.shape:
        return call.cast_to_result(tensor)
    sizes = [
        0 if isinstance(size, DynamicSize) and tensor.shape[axis : axis + 1] == (size,) else size
        for axis, size in enumerate(call.result.shape)
    ]
    if dynamic_sizes := [size for size in sizes if isinstance(size, DynamicSize)]:
        inferred_size = min(dynamic_sizes, key=lambda size: size in call.builder.size_sources)  # a new size first
        sizes[sizes.index(inferred_size)] = -1
    return call.add_node("Reshape", tensor, call.add_sizes(*sizes))


def _convert_expand(call: CallContext, tensor: TensorOrScalar, *_: Any) -> ir.Value:
    return call.add_node("Expand", call.cast_to_result(tensor), call.add_sizes(*call.result.shape))


def _convert_permute(call: CallContext, tensor: AnyTensor, *axes: int) -> ir.Value:
    return call.add_node("Transpose", tensor, perm=[axis % len(axes) for axis in axes])


def _convert_transpose(call: CallContext, tensor: AnyTensor, first_axis: int = -2, second_axis: int = -1) -> ir.Value:
    axes = list(range(len(tensor.shape)))
    axes[first_axis], axes[second_axis] = axes[second_axis], axes[first_axis]
    return _convert_permute(call, tensor, *axes)


def _convert_squeeze(op_type: str, call: CallContext, tensor: AnyTensor, dim: int) -> ir.Value:
    return call.add_node(op_type, tensor, call.add_sizes(dim))


def _convert_getitem(call: CallContext, tensor: AnyTensor, index: Any) -> ir.Value:
    """Supports one integer tensor, or any combination of integers, slices, `None` and `...`."""
    if isinstance(index, TracedTensor | Tensor):
        _require_support(index.dtype != torch.bool, "indexing with a mask")
        return call.add_node("Gather", tensor, index)
    indices = index if isinstance(index, list) else [index]
    value = call.builder.get_value(tensor)
    axis = 0  # in `value`, from which integer indices remove axes
    new_axes: list[int] = []
    for item in indices:
        if item is None:
            new_axes.append(axis + len(new_axes))
        elif item is Ellipsis:
            axis += len(tensor.shape) - sum(isinstance(other, int | slice) for other in indices)
        elif isinstance(item, int):
            value = call.add_node("Gather", value, call.builder.add_literal(item), axis=axis)
        else:
            _require_support(isinstance(item, slice), "advanced indexing")
            if item != slice(None):
                stop = _END_OF_AXIS if item.stop is None else item.stop
                value = call.add_node(
                    "Slice", value, *map(call.add_sizes, (item.start or 0, stop, axis, item.step or 1))
                )
            axis += 1
    return call.add_node("Unsqueeze", value, call.add_sizes(*new_axes)) if new_axes else value


def _convert_narrow(call: CallContext, tensor: AnyTensor, dim: int, start: Size, length: Size) -> ir.Value:
    stop = call.add_node("Add", call.add_sizes(start), call.add_sizes(length))
    return call.add_node("Slice", tensor, call.add_sizes(start), stop, call.add_sizes(dim))


def _convert_split(call: CallContext, tensor: AnyTensor, sizes: list[Size], dim: int = 0) -> Sequence[ir.Value]:
    return call.builder.add_multi_output_node("Split", len(sizes), tensor, call.add_sizes(*sizes), axis=dim)


def _convert_cat(call: CallContext, tensors: list[AnyTensor], dim: int = 0) -> ir.Value:
    return call.add_node("Concat", *map(call.cast_to_result, tensors), axis=dim)


def _convert_stack(call: CallContext, tensors: list[AnyTensor], dim: int = 0) -> ir.Value:
    slices = [call.add_node("Unsqueeze", call.cast_to_result(tensor), call.add_sizes(dim)) for tensor in tensors]
    return call.add_node("Concat", *slices, axis=dim)


def _convert_pad(call: CallContext, tensor: AnyTensor, pad: list[Size], mode: str, value: float | None) -> ir.Value:
    _require_support(mode == "constant" and len(pad) == 2, "padding other than constant padding of the last axis")
    return call.add_node("Pad", tensor, call.add_sizes(*pad), call.cast_to_result(value or 0), call.add_sizes(-1))


def _convert_arange(call: CallContext, end: Size, device: torch.device | None = None) -> ir.Value:
    return call.add_node("Range", *map(call.cast_to_result, (0, end, 1)))


def _convert_gather(op_type: str, call: CallContext, tensor: AnyTensor, dim: int, index: AnyTensor) -> ir.Value:
    return call.add_node(op_type, tensor, index, axis=dim)


def _convert_scatter_add(call: CallContext, tensor: AnyTensor, dim: int, index: AnyTensor, src: AnyTensor) -> ir.Value:
    return call.add_node("ScatterElements", tensor, index, src, axis=dim, reduction="add")


# Reductions and layers


def _convert_reduction(op_type: str, call: CallContext, tensor: AnyTensor, dim: int, keepdim: bool = False) -> ir.Value:
    return call.add_node(op_type, call.cast_to_result(tensor), call.add_sizes(dim), keepdims=int(keepdim))


def _convert_any(call: CallContext, tensor: AnyTensor, dim: int) -> ir.Value:
    maximum = call.add_node(
        "ReduceMax", call.builder.cast_operand(tensor, torch.int32), call.add_sizes(dim), keepdims=0
    )
    return call.add_node("Cast", maximum, to=ONNX_DTYPES[torch.bool])


def _convert_cumsum(call: CallContext, tensor: AnyTensor, dim: int) -> ir.Value:
    return call.add_node("CumSum", call.cast_to_result(tensor), call.builder.add_literal(dim))


def _convert_topk(call: CallContext, tensor: AnyTensor, k: Size) -> Sequence[ir.Value]:
    return call.builder.add_multi_output_node("TopK", 2, tensor, call.add_sizes(k))


def _convert_softmax(
    op_type: str, call: CallContext, tensor: AnyTensor, dim: int, dtype: torch.dtype | None = None
) -> ir.Value:
    return call.add_node(op_type, call.cast_to_result(tensor), axis=dim)


def _convert_normalize(call: CallContext, tensor: AnyTensor, p: float, dim: int, eps: float, out: None) -> ir.Value:
    _require_support(p == 2, f"normalize with p={p}")
    norm = call.add_node("ReduceL2", tensor, call.add_sizes(dim))
    return call.add_node("Div", tensor, call.add_node("Clip", norm, call.cast_to_result(eps)))


def _convert_linear(call: CallContext, tensor: AnyTensor, weight: AnyTensor, bias: AnyTensor | None) -> ir.Value:
    _require_support(len(tensor.shape) == 2, "a linear layer whose input is not packed")
    return call.add_node("Gemm", tensor, weight, *([] if bias is None else [bias]), transB=1)


def _convert_norm(
    op_type: str,
    call: CallContext,
    tensor: AnyTensor,
    normalized_shape: list[int],
    weight: AnyTensor,
    eps: float,
    bias: AnyTensor | None = None,
) -> ir.Value:
    parameters = [weight] if bias is None else [weight, bias]
    return call.add_node(op_type, tensor, *parameters, axis=-len(normalized_shape), epsilon=float(eps))


_ELEMENTWISE_OP_TYPES = {
    "__and__": "And",
    "__invert__": "Not",
    "__or__": "Or",
    "abs": "Abs",
    "add": "Add",
    "cos": "Cos",
    "div": "Div",
    "erf": "Erf",
    "exp": "Exp",
    "hardswish": "HardSwish",
    "log": "Log",
    "mish": "Mish",
    "neg": "Neg",
    "pow": "Pow",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "sin": "Sin",
    "softplus": "Softplus",
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
}
_COMPARISON_OP_TYPES = {"__eq__": "Equal", "ge": "GreaterOrEqual", "gt": "Greater", "le": "LessOrEqual", "lt": "Less"}

# By the name of the torch function or tensor method.
CONVERTERS: dict[str, Callable[..., Any]] = {
    **{name: partial(_convert_elementwise, op_type) for name, op_type in _ELEMENTWISE_OP_TYPES.items()},
    **{name: partial(_convert_comparison, op_type) for name, op_type in _COMPARISON_OP_TYPES.items()},
    **dict.fromkeys(("bool", "contiguous", "float", "int", "long", "to"), _convert_cast),
    **dict.fromkeys(("flatten", "reshape", "unflatten", "view"), _convert_reshape),
    **dict.fromkeys(("expand", "expand_as"), _convert_expand),
    **dict.fromkeys(("clamp", "clamp_min", "clip"), _convert_clamp),
    **dict.fromkeys(("mT", "transpose"), _convert_transpose),
    "__floordiv__": _convert_floor_divide,
    "__getitem__": _convert_getitem,
    "__rsub__": lambda call, right, left: _convert_elementwise("Sub", call, left, right),
    "amin": partial(_convert_reduction, "ReduceMin"),
    "any": _convert_any,
    "arange": _convert_arange,
    "argmax": lambda call, tensor, dim: call.add_node("ArgMax", tensor, axis=dim, keepdims=0),
    "cat": _convert_cat,
    "clamp_max": lambda call, tensor, bound: _convert_clamp(call, tensor, max=bound),
    "cumsum": _convert_cumsum,
    "dropout": _convert_dropout,
    "embedding": lambda call, indices, weight, **_: call.add_node("Gather", weight, indices),
    "gather": partial(_convert_gather, "GatherElements"),
    "gelu": lambda call, tensor, approximate="none": call.add_node("Gelu", tensor, approximate=approximate),
    "hardtanh": lambda call, tensor, min_val, max_val, **_: _convert_clamp(call, tensor, min_val, max_val),
    "index_select": partial(_convert_gather, "Gather"),
    "layer_norm": partial(_convert_norm, "LayerNormalization"),
    "leaky_relu": lambda call, tensor, negative_slope, **_: call.add_node("LeakyRelu", tensor, alpha=negative_slope),
    "linear": _convert_linear,
    "log_softmax": partial(_convert_softmax, "LogSoftmax"),
    "logaddexp": _convert_log_add_exp,
    "logsigmoid": _convert_log_sigmoid,
    "masked_fill": lambda call, tensor, mask, value: _convert_where(call, mask, value, tensor),
    "matmul": lambda call, left, right: call.add_node("MatMul", left, right),
    "mul": _convert_mul,
    "narrow": _convert_narrow,
    "ne": lambda call, left, right: call.add_node("Not", _convert_comparison("Equal", call, left, right)),
    "nonzero": lambda call, tensor: call.add_node("Transpose", call.add_node("NonZero", tensor), perm=[1, 0]),
    "normalize": _convert_normalize,
    "ones_like": lambda call, tensor, **_: _convert_expand(call, 1),
    "pad": _convert_pad,
    "permute": _convert_permute,
    "rms_norm": partial(_convert_norm, "RMSNormalization"),
    "scatter_add": _convert_scatter_add,
    "silu": _convert_silu,
    "softmax": partial(_convert_softmax, "Softmax"),
    "split": _convert_split,
    "square": lambda call, tensor: call.add_node("Mul", tensor, tensor),
    "squeeze": partial(_convert_squeeze, "Squeeze"),
    "stack": _convert_stack,
    "sum": partial(_convert_reduction, "ReduceSum"),
    "topk": _convert_topk,
    "unsqueeze": partial(_convert_squeeze, "Unsqueeze"),
    "where": _convert_where,
    "zeros_like": lambda call, tensor, **_: _convert_expand(call, 0),
}
