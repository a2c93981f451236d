"""Builds an ONNX graph from traced tensors, torch constants and sizes that may be dynamic."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn

from ...protocols import UnsupportedModelError

ONNX_DTYPES = {
    torch.bool: ir.DataType.BOOL,
    torch.int32: ir.DataType.INT32,
    torch.int64: ir.DataType.INT64,
    torch.float32: ir.DataType.FLOAT,
}
_OPSET_VERSION = 23
_IR_VERSION = 10


@dataclass(frozen=True)
class DynamicSize:
    """A size that differs between the two traces. Its two values identify it."""

    first: int
    second: int


Size = int | DynamicSize


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[Size, ...]
    dtype: torch.dtype


@dataclass(frozen=True)
class TracedTensor(TensorSpec):
    """A tensor that depends on the graph's inputs."""

    value: ir.Value


Operand = TracedTensor | Tensor | ir.Value


def _get_storage_key(tensor: Tensor) -> Hashable:
    """Tied weights have the same key, so they are stored once."""
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


def _create_graph_value(name: str, spec: TensorSpec) -> ir.Value:
    shape = [size if isinstance(size, int) else f"size_{size.first}_{size.second}" for size in spec.shape]
    return ir.val(name, ONNX_DTYPES[spec.dtype], shape)


class GraphBuilder:
    """Appends nodes to a graph, and reuses equal nodes and constants. Initializers have `module`'s parameter names."""

    def __init__(self, module: nn.Module) -> None:
        self.graph = ir.Graph([], [], nodes=[], opset_imports={"": _OPSET_VERSION}, name=type(module).__name__)
        self.parameter_names = {_get_storage_key(tensor): name for name, tensor in module.named_parameters()}
        self.constants: dict[Hashable, ir.Value] = {}
        self.nodes: dict[Hashable, ir.Node] = {}
        self.size_sources: dict[DynamicSize, tuple[ir.Value, int]] = {}  # the first tensor and axis with each size

    def add_input(self, name: str, spec: TensorSpec) -> TracedTensor:
        value = _create_graph_value(name, spec)
        self.graph.inputs.append(value)
        return self.register_tensor(value, spec)

    def add_output(self, name: str, tensor: TracedTensor) -> None:
        value = _create_graph_value(name, tensor)
        self.graph.append(ir.node("Identity", [tensor.value], outputs=[value]))
        self.graph.outputs.append(value)

    def register_tensor(self, value: ir.Value, spec: TensorSpec) -> TracedTensor:
        for axis, size in enumerate(spec.shape):
            if isinstance(size, DynamicSize):
                self.size_sources.setdefault(size, (value, axis))
        return TracedTensor(spec.shape, spec.dtype, value)

    def build_model(self) -> ir.Model:
        return ir.Model(self.graph, ir_version=_IR_VERSION, producer_name="hf_evalmt")

    def add_node(self, op_type: str, *inputs: Operand | None, **attributes: Any) -> ir.Value:
        return self.add_multi_output_node(op_type, 1, *inputs, **attributes)[0]

    def add_multi_output_node(
        self, op_type: str, output_count: int, *inputs: Operand | None, **attributes: Any
    ) -> Sequence[ir.Value]:
        values = [None if operand is None else self.get_value(operand) for operand in inputs]
        key = op_type, *values, repr(attributes)
        if key not in self.nodes:
            self.nodes[key] = ir.node(op_type, values, attributes, num_outputs=output_count)
            self.graph.append(self.nodes[key])
        return self.nodes[key].outputs

    def get_value(self, operand: Operand) -> ir.Value:
        """Return the graph value of `operand`. A torch tensor becomes an initializer."""
        if isinstance(operand, Tensor):
            return self._add_constant(_get_storage_key(operand), operand.detach().numpy())
        return operand.value if isinstance(operand, TracedTensor) else operand

    def add_literal(self, literal: float | Sequence[int], dtype: torch.dtype = torch.int64) -> ir.Value:
        array = torch.tensor(literal, dtype=dtype).numpy()
        return self._add_constant((repr(literal), dtype), array)

    def _add_constant(self, key: Hashable, array: np.ndarray) -> ir.Value:
        if key not in self.constants:
            tensor = ir.tensor(array, name=self.parameter_names.get(key, f"constant_{len(self.constants)}"))
            self.constants[key] = ir.val(tensor.name, tensor.dtype, array.shape, const_value=tensor)
            self.graph.register_initializer(self.constants[key])
        return self.constants[key]

    def add_sizes(self, sizes: Sequence[Size]) -> ir.Value:
        """Return `sizes` as a one-dimensional tensor. Dynamic ones are read from tensor shapes at run time."""
        static_sizes = [size for size in sizes if isinstance(size, int)]
        if len(static_sizes) == len(sizes):
            return self.add_literal(static_sizes)
        if len(sizes) > 1:
            return self.add_node("Concat", *(self.add_sizes([size]) for size in sizes), axis=0)
        if sizes[0] not in self.size_sources:
            raise UnsupportedModelError(f"the ONNX export found no tensor with {sizes[0]}")
        value, axis = self.size_sources[sizes[0]]
        return self.add_node("Shape", value, start=axis, end=axis + 1)

    def cast_operand(self, operand: TracedTensor | Tensor | Size | float, dtype: torch.dtype) -> ir.Value:
        """Return a tensor or a scalar as a graph value of type `dtype`."""
        if isinstance(operand, int | float):
            return self.add_literal(operand, dtype)
        if isinstance(operand, DynamicSize):
            operand = TracedTensor((), torch.int64, self.add_node("Squeeze", self.add_sizes([operand])))
        if operand.dtype == dtype:
            return self.get_value(operand)
        return self.add_node("Cast", operand, to=ONNX_DTYPES[dtype])
