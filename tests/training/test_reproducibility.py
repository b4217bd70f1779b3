import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

from ridgeflow.training.engine.export import export_onnx, quantize_onnx
from ridgeflow.training.engine.reproducibility import make_reproducible
from ridgeflow.training.networks.descriptor import DescriptorNetwork
from ridgeflow.training.networks.unet import UNet


def run_graph(graph, inputs):
    onnxruntime = pytest.importorskip("onnxruntime")  # after ridgeflow.training, which turns its telemetry off
    return onnxruntime.InferenceSession(graph).run(None, {"input": inputs})[0]


def quantize_model(model, shape, float_nodes=()):
    """Return the quantized graph, its reproducible version, and an input."""
    inputs = np.random.default_rng(0).standard_normal(shape, np.float32)
    model(3 * torch.from_numpy(inputs) + 1)  # sets the running statistics of batch normalization
    graph = quantize_onnx(export_onnx(model, inputs), [inputs], float_nodes)
    return graph, make_reproducible(graph), inputs


def get_initializers(graph):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


@pytest.fixture(scope="module")
def unet_graphs():
    torch.manual_seed(0)
    return quantize_model(UNet(2, 3, [8, 8, 12], [0, 1, 2], [1, 1]), (2, 2, 16, 16), ["/head/Conv"])


def test_rewritten_unet_keeps_its_output(unet_graphs):
    original, rewritten, inputs = unet_graphs
    expected = run_graph(original, inputs)
    assert np.abs(run_graph(rewritten, inputs) - expected).mean() < 0.02 * expected.std(axis=(0, 2, 3)).mean()


def test_quantized_additions_have_no_rounding_error(unet_graphs):
    graph = onnx.load_from_string(unet_graphs[1]).graph
    constants = get_initializers(graph)
    scales = {node.output[0]: constants[node.input[1]] for node in graph.node if node.op_type == "DequantizeLinear"}
    scales |= {node.input[0]: constants[node.input[1]] for node in graph.node if node.op_type == "QuantizeLinear"}
    additions = [node for node in graph.node if node.op_type == "Add"]
    ratios = np.array([[scales[name] / scales[node.output[0]] for name in node.input] for node in additions])
    products = ratios[..., None] * np.arange(256, dtype=np.float32)
    assert len(additions) == 7
    assert np.array_equal(products, ratios[..., None] * np.arange(256.0))


def test_float_convolution_does_not_depend_on_the_order_of_summation(unet_graphs):
    weights = get_initializers(onnx.load_from_string(unet_graphs[1]).graph)["head.weight"][..., 0, 0]
    activations = np.random.default_rng(0).integers(256, size=(weights.shape[1], 100)).astype(np.float32)
    assert np.array_equal(weights @ activations, weights.astype(float) @ activations)


def test_batch_normalization_becomes_a_product_and_a_sum():
    torch.manual_seed(0)
    original, rewritten, inputs = quantize_model(DescriptorNetwork(2, 16), (8, 2, 11, 11))
    assert "BatchNormalization" not in {node.op_type for node in onnx.load_from_string(rewritten).graph.node}
    expected = run_graph(original, inputs)
    assert np.abs(run_graph(rewritten, inputs) - expected).mean() < 0.01 * expected.std()


def test_float_graph_is_evaluated_in_float64():
    model = torch.nn.Linear(300, 20)
    inputs = np.random.default_rng(0).standard_normal((2, 5, 300), np.float32)
    actual = run_graph(make_reproducible(export_onnx(model, inputs)), inputs)
    assert np.array_equal(actual, model.double()(torch.from_numpy(inputs).double()).float().detach().numpy())
