"""Traces a module's torch calls and converts them to an ONNX graph.

`torch.onnx.export` spends about 25 s on symbolic shapes and decompositions for a post-editor of t5-small's size. Here
the module runs eagerly twice, on inputs of different sizes. A size that differs between the two traces is dynamic,
and is read from a tensor's shape at run time. A call that depends on no input is folded into a constant.

A module must not read the size of a data-dependent result such as that of `nonzero`. Branching on a tensor's values,
and calling an operator that `operators.py` lacks, raise `UnsupportedModelError`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import onnx_ir as ir
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, resolve_name

from ...protocols import UnsupportedModelError
from .graph_builder import DynamicSize, GraphBuilder, TensorSpec, TracedTensor
from .operators import CONVERTERS, CallContext

_METADATA_ACCESSORS = {"shape", "dtype", "device", "ndim", "size", "dim", "numel", "__len__"}


class _Call(NamedTuple):
    operator_name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


class _CallRecorder(TorchFunctionMode):
    """Records calls. It keeps their tensors alive, so `id` and `data_ptr` identify a tensor."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        operator_name = (resolve_name(func) or func.__name__).removesuffix(".__get__").rpartition(".")[2]
        if operator_name not in _METADATA_ACCESSORS:
            self.calls.append(_Call(operator_name, args, kwargs or {}, result))
        return result


def _merge_specs(first: Tensor, second: Tensor) -> TensorSpec:
    sizes = zip(first.shape, second.shape, strict=True)
    return TensorSpec(tuple(pair[0] if pair[0] == pair[1] else DynamicSize(*pair) for pair in sizes), first.dtype)


def _is_constant(argument: Any) -> bool:
    if isinstance(argument, slice):
        return _is_constant([argument.start, argument.stop, argument.step])
    if isinstance(argument, list | tuple):
        return all(map(_is_constant, argument))
    return not isinstance(argument, TracedTensor | DynamicSize)


class _TraceConverter:
    """Converts the corresponding calls of two traces to graph nodes."""

    def __init__(self, builder: GraphBuilder) -> None:
        self.builder = builder
        self.traced_tensors: dict[int, TracedTensor] = {}  # by `id` of the tensor in the first trace

    def merge_arguments(self, first: Any, second: Any) -> Any:
        """Return `first`, with a `TracedTensor` or a `DynamicSize` for each part that depends on the inputs."""
        if isinstance(first, Tensor):
            return self.traced_tensors.get(id(first), first)
        if isinstance(first, list | tuple):
            return [self.merge_arguments(*pair) for pair in zip(first, second, strict=True)]
        if isinstance(first, slice):
            bounds = ([index.start, index.stop, index.step] for index in (first, second))
            return slice(*self.merge_arguments(*bounds))
        if first == second:
            return first
        if isinstance(first, int):
            return DynamicSize(first, second)
        raise UnsupportedModelError(f"the ONNX export does not support the size-dependent argument {first!r}")

    def convert_call(self, first: _Call, second: _Call) -> None:
        args = self.merge_arguments(first.args, second.args)
        kwargs = {name: self.merge_arguments(value, second.kwargs[name]) for name, value in first.kwargs.items()}
        if _is_constant([*args, *kwargs.values()]):
            return
        if first.operator_name not in CONVERTERS:
            raise UnsupportedModelError(f"the ONNX export does not support the operator {first.operator_name}")
        is_single = isinstance(first.result, Tensor)
        first_results, second_results = ([call.result] if is_single else call.result for call in (first, second))
        specs = list(map(_merge_specs, first_results, second_results))
        values = CONVERTERS[first.operator_name](CallContext(self.builder, specs[0]), *args, **kwargs)
        for tensor, value, spec in zip(first_results, [values] if is_single else values, specs, strict=True):
            self.traced_tensors[id(tensor)] = self.builder.register_tensor(value, spec)


def _record_calls(module: nn.Module, inputs: Mapping[str, Tensor]) -> tuple[list[_Call], Mapping[str, Tensor]]:
    with _CallRecorder() as recorder:
        outputs = module(inputs)
    return recorder.calls, outputs


def trace_to_onnx(
    module: nn.Module, example_inputs: Sequence[Mapping[str, Tensor]], rename_tensor: Callable[[str], str] = str
) -> ir.Model:
    """Convert a module that maps a dictionary of tensors to a dictionary of tensors.

    Args:
        module: In evaluation mode, in fp32 on the CPU.
        example_inputs: Two sets of inputs. Each dynamic axis must differ between them, and from the other dynamic axes.
        rename_tensor: Maps the dictionaries' keys to the names of the graph's inputs and outputs.

    Returns:
        The model, whose initializers share memory with `module`'s parameters.
    """
    first_inputs, second_inputs = example_inputs
    first_calls, outputs = _record_calls(module, first_inputs)
    second_calls, _ = _record_calls(module, second_inputs)
    if [call.operator_name for call in first_calls] != [call.operator_name for call in second_calls]:
        raise UnsupportedModelError("the ONNX export does not support control flow that depends on the inputs")

    builder = GraphBuilder(module)
    converter = _TraceConverter(builder)
    for name, tensor in first_inputs.items():
        spec = _merge_specs(tensor, second_inputs[name])
        converter.traced_tensors[id(tensor)] = builder.add_input(rename_tensor(name), spec)
    for first_call, second_call in zip(first_calls, second_calls, strict=True):
        converter.convert_call(first_call, second_call)
    for name, tensor in outputs.items():
        builder.add_output(rename_tensor(name), converter.traced_tensors[id(tensor)])
    return builder.build_model()
