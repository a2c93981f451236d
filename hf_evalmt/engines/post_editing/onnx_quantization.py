"""Dynamic int8 quantization of an ONNX graph's linear layers.

Weights have a scale for each output channel. Activations have a scale for each token, computed at run time, so that a
token's result does not depend on its batch; ONNX Runtime's own quantizer has no such scale. Input channels with
outliers first move part of their range into the weights (SmoothQuant, Xiao et al. 2023).
"""

from collections import defaultdict

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]

_CONTRIB_DOMAIN = "com.microsoft"


def quantize_linear_layers(model: ir.Model, input_rms_by_weight: dict[str, FloatArray]) -> None:
    """Quantize the `Gemm` nodes whose weight is named in `input_rms_by_weight`.

    Args:
        model: Modified in place.
        input_rms_by_weight: For each weight, the root mean square of each channel of its layer's input.
    """
    layers_by_input: defaultdict[ir.Value, list[ir.Node]] = defaultdict(list)
    rms_by_input = {}
    for node in model.graph:
        if node.op_type != "Gemm":
            continue
        activations, weight = node.inputs[:2]
        if activations is not None and weight is not None and weight.name in input_rms_by_weight:
            layers_by_input[activations].append(node)
            rms_by_input[activations] = input_rms_by_weight[weight.name]
    for activations, layers in reversed(layers_by_input.items()):  # so that a layer's producer is not quantized yet
        _quantize_layers(model.graph, activations, layers, rms_by_input[activations])
    model.opset_imports[_CONTRIB_DOMAIN] = 1


def quantize_weights(weights: FloatArray) -> tuple[NDArray[np.int8], FloatArray]:
    """Return `[inputs, outputs]` weights as integers, and a scale for each output.

    Without dot-product instructions, x86 adds two adjacent products in 16 bits. So two adjacent weights of the same
    sign must not sum to more than 128, which loses less precision than the usual workaround of 7-bit weights.
    """
    pair_sums = weights[: len(weights) // 2 * 2].reshape(-1, 2, weights.shape[1]).sum(1)
    max_magnitudes = np.maximum(abs(weights).max(0), abs(pair_sums).max(0, initial=0))
    scales = np.maximum(max_magnitudes / 127, np.finfo(np.float32).tiny)
    return np.rint(weights / scales).astype(np.int8), scales


def _compute_smoothing_scales(input_rms: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the divisor of each input channel, which also multiplies its row of the weights.

    Magnitudes are clamped to their median, because real text may activate a channel that the probe did not.
    """

    def clamp_to_median(magnitudes: FloatArray) -> FloatArray:
        return np.maximum(magnitudes, np.median(magnitudes[magnitudes > 0]) if magnitudes.any() else 1)

    return np.sqrt(clamp_to_median(input_rms) / clamp_to_median(np.sqrt(np.square(weights).mean(1))))


class _NodeInserter:
    """Inserts nodes before `next_node`."""

    def __init__(self, graph: ir.Graph, next_node: ir.Node) -> None:
        self.graph = graph
        self.next_node = next_node

    def add_constant(self, array: NDArray | np.generic) -> ir.Value:
        tensor = ir.tensor(np.asarray(array, order="C"), name=f"int8_{len(self.graph.initializers)}")
        value = ir.val(tensor.name, tensor.dtype, np.shape(array), const_value=tensor)
        self.graph.register_initializer(value)
        return value

    def add_node(self, op_type: str, *inputs: ir.Value | NDArray | np.generic, domain: str = "") -> ir.Value:
        values = [value if isinstance(value, ir.Value) else self.add_constant(value) for value in inputs]
        node = ir.node(op_type, values, domain=domain)
        self.graph.insert_before(self.next_node, node)
        return node.outputs[0]


def _get_constant_array(value: ir.Value | None) -> FloatArray:
    assert value is not None
    assert value.const_value is not None
    return value.const_value.numpy()


def _divide_channels(graph: ir.Graph, activations: ir.Value, scales: FloatArray, layers: list[ir.Node]) -> ir.Value:
    """Return `activations / scales`.

    If only `layers` read them, and they come from a norm or a linear layer and a ReLU, its weights are divided instead.
    """
    inserter = _NodeInserter(graph, layers[0])
    producer = activations.producer()
    if producer is not None and len(activations.uses()) == len(layers):
        if producer.op_type == "Relu" and producer.inputs[0] is not None:
            producer = producer.inputs[0].producer()
        if producer is not None and producer.op_type in ("Gemm", "LayerNormalization", "RMSNormalization"):
            for input_index, parameter in enumerate(producer.inputs[1:], 1):
                if parameter is not None:
                    scaled_parameter = (_get_constant_array(parameter).T / scales).T
                    producer.replace_input_with(input_index, inserter.add_constant(scaled_parameter))
            return activations
    return inserter.add_node("Mul", activations, 1 / scales)


def _quantize_layers(graph: ir.Graph, activations: ir.Value, layers: list[ir.Node], input_rms: FloatArray) -> None:
    """Replace the `Gemm` nodes that read `activations`, which are quantized once for all of them."""
    weight_matrices = [_get_constant_array(layer.inputs[1]).T for layer in layers]  # each [inputs, outputs]
    producer = activations.producer()
    is_nonnegative = producer is not None and producer.op_type == "Relu"
    smoothing_scales = _compute_smoothing_scales(input_rms, np.concatenate(weight_matrices, 1))
    smoothed = _divide_channels(graph, activations, smoothing_scales, layers)

    add_node = _NodeInserter(graph, layers[0]).add_node
    magnitudes = smoothed if is_nonnegative else add_node("Abs", smoothed)
    token_scales = add_node("ReduceMax", magnitudes, np.array([1]))  # [tokens, 1]
    step_size = np.float32(1 / 255 if is_nonnegative else 1 / 127)
    zero_point = np.uint8(0 if is_nonnegative else 128)
    quantized = add_node("QuantizeLinear", add_node("Div", smoothed, token_scales), step_size, zero_point)
    for layer, weights in zip(layers, weight_matrices, strict=True):
        add_node = _NodeInserter(graph, layer).add_node
        int8_weights, weight_scales = quantize_weights(weights * smoothing_scales[:, None])
        product = add_node(
            "MatMulIntegerToFloat",
            quantized,
            int8_weights,
            step_size,
            weight_scales,
            zero_point,
            domain=_CONTRIB_DOMAIN,
        )
        output = add_node("Mul", product, token_scales)
        if len(layer.inputs) > 2 and (bias := layer.inputs[2]) is not None:
            output = add_node("Add", output, bias)
        layer.outputs[0].replace_all_uses_with(output)
        graph.remove(layer, safe=True)
