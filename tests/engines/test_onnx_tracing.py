import onnx
import onnx_ir as ir
import pytest
import torch
from transformers.activations import ACT2FN

from hf_evalmt.engines.post_editing.onnx_engine import GraphSession
from hf_evalmt.engines.post_editing.onnx_tracing.tracer import trace_to_onnx
from hf_evalmt.engines.protocols import UnsupportedModelError

ACTIVATIONS = sorted(set(ACT2FN) - {"prelu", "xielu"})  # these two have parameters


class FunctionModule(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        return {"output": self.function(inputs["input"])}


def trace_function(function):
    return trace_to_onnx(FunctionModule(function), [{"input": torch.ones(shape)} for shape in [(2, 3, 4), (5, 7, 4)]])


def assert_graph_matches_function(function, graph_path):
    ir.save(trace_function(function), graph_path)
    onnx.checker.check_model(graph_path, full_check=True)
    session = GraphSession(graph_path, thread_count=1)
    for shape in [(1, 1, 4), (6, 9, 4)]:
        tensor = 5 * torch.randn(shape)
        output = session.run_graph({"input": tensor.numpy()})["output"]
        torch.testing.assert_close(torch.from_numpy(output), function(tensor), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_traced_activation_matches_torch(activation, tmp_path):
    assert_graph_matches_function(ACT2FN[activation], tmp_path / "graph.onnx")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.flatten(0, 1).unflatten(0, (x.shape[1], x.shape[0])),
        lambda x: x[None, ..., None, 1],
        lambda x: x[0, :, None, 1::2],
        lambda x: x[:, : x.shape[0]].sum(1),
        lambda x: (torch.arange(x.shape[1]) - 4) // x.shape[0],
        lambda x: torch.nn.functional.logsigmoid(100 * x),
        lambda x: torch.logaddexp(100 * x, x - 200),
    ],
)
def test_traced_function_matches_torch_at_other_sizes(function, tmp_path):
    assert_graph_matches_function(function, tmp_path / "graph.onnx")


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: x.flip(0), "operator flip"),
        (lambda x: x if x[0, 0, 0] > 0 else -x, "operator __bool__"),
        (lambda x: x.abs() if len(x) > 2 else x.neg(), "control flow"),
        (lambda x: x * (1 / len(x)), "size-dependent argument"),
        (lambda x: x + torch.arange(len(x) + 10)[0], "no tensor with"),
        (lambda x: x[x > 0], "indexing with a mask"),
    ],
)
def test_tracer_rejects_what_it_cannot_convert(function, message):
    with pytest.raises(UnsupportedModelError, match=message):
        trace_function(function)
