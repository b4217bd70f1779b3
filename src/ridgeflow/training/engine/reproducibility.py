"""Rewriting an exported graph so that ONNX Runtime gives the same output with every instruction set.

An 8-bit convolution with 7-bit weights is exact already. The other operators round differently with and without fused
multiply-add, or with another order of summation, unless all their intermediate values are representable.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ridgeflow.types.arrays import Array

_RATIO_DENOMINATOR = 2**12  # an 8-bit value times such a ratio of scales is exact in float32
_MAX_EXACT_INTEGER = 2**24  # in float32
_MAX_ACTIVATION = 255
_DEFAULT_EPSILON = 1e-5  # of BatchNormalization


def make_reproducible(graph: bytes) -> bytes:
    """Return `graph` with CPU-independent arithmetic.

    A quantized graph becomes exact. A ``float32`` graph is evaluated in ``float64``, unless it has a convolution, which
    ONNX Runtime lacks in that type: such a graph is unchanged, and its output must not reach a template.

    Raises
    ------
    ValueError
        If a quantized tensor is an operand of two additions that need different scales.
    """
    model = onnx.load_from_string(graph)
    operators = {node.op_type for node in model.graph.node}
    if "QuantizeLinear" in operators:
        editor = _QuantizedGraphEditor(model.graph)
        editor.align_addition_scales()
        editor.rescale_biases()
        editor.round_float_convolutions()
        editor.expand_batch_normalizations()
        editor.remove_unused_constants()
    elif "Conv" not in operators:
        _promote_to_float64(model.graph)
    return bytes(model.SerializeToString())


class _QuantizedGraphEditor:
    """Edits in place a graph whose operators lie between DequantizeLinear and QuantizeLinear nodes."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._producers = {node.output[0]: node for node in graph.node}
        self._quantizers = {node.input[0]: node for node in graph.node if node.op_type == "QuantizeLinear"}

    def align_addition_scales(self) -> None:
        """Make each operand's scale a multiple of 1 / `_RATIO_DENOMINATOR` of the sum's, from the last addition."""
        aligned = set()
        for node in reversed(self._find_nodes("Add", is_quantized=True)):
            sum_scale = self._get_constant(self._quantizers[node.output[0]].input[1])
            for name in (self._producers[operand].input[1] for operand in node.input):
                scale = self._get_constant(name)
                numerators = np.rint(scale / sum_scale * _RATIO_DENOMINATOR) + np.arange(64, dtype=np.float32)
                ratios = numerators / np.float32(_RATIO_DENOMINATOR)
                new_scale = sum_scale * ratios[(sum_scale * ratios / sum_scale == ratios) & (ratios > 0)][0]
                if name in aligned and new_scale != scale:
                    raise ValueError(f"{name} is the scale of an operand of two additions, so both cannot be exact")
                aligned.add(name)
                self._set_constant(name, new_scale)

    def rescale_biases(self) -> None:
        """Restore each integer bias's scale to the product of the input's and the weights' scales."""
        for node in self._find_nodes("Conv", is_quantized=True):
            inputs, weights, bias = (self._producers[name] for name in (*node.input[:2], node.input[-1]))
            if bias is not weights and bias.op_type == "DequantizeLinear":
                scale = self._get_constant(inputs.input[1]) * self._get_constant(weights.input[1])
                self._set_constant(bias.input[0], np.rint(self._get_constant(node.input[2]) / scale).astype(np.int32))
                self._set_constant(bias.input[1], scale)

    def round_float_convolutions(self) -> None:
        """Apply each ``float32`` convolution to the integer activations, with weights that keep all sums exact."""
        for node in self._find_nodes("Conv", is_quantized=False):
            dequantizer = self._producers[node.input[0]]
            weights, bias = (self._get_constant(name).astype(np.float64) for name in node.input[1:])
            weights *= self._get_constant(dequantizer.input[1])
            bounds = _MAX_ACTIVATION * np.abs(weights).sum(axis=(1, 2, 3)) + np.abs(bias) + 1e-9
            steps = 2 ** np.ceil(np.log2(2 * bounds / _MAX_EXACT_INTEGER))  # a factor 2 allows for the rounding
            for name, values, step in zip(
                node.input[1:], (weights, bias), (steps[:, None, None, None], steps), strict=True
            ):
                self._set_constant(name, (np.rint(values / step) * step).astype(np.float32))
            node.input[0] = f"{node.name}/integers"
            unit_scale = self._set_constant(f"{node.name}/unit_scale", np.array(1, np.float32))
            operands = dequantizer.input[0], unit_scale, dequantizer.input[2]
            self._insert_before(node, helper.make_node("DequantizeLinear", operands, node.input[:1]))

    def expand_batch_normalizations(self) -> None:
        """Replace each by a product and a sum of constants, since its reciprocal square root may be approximated."""
        for node in [node for node in self._graph.node if node.op_type == "BatchNormalization"]:
            gain, bias, mean, variance = (self._get_constant(name).astype(np.float64) for name in node.input[1:])
            epsilon = next((field.f for field in node.attribute if field.name == "epsilon"), _DEFAULT_EPSILON)
            gain /= np.sqrt(variance + epsilon)
            gain_name = self._set_constant(f"{node.name}/gain", gain.astype(np.float32))
            offset_name = self._set_constant(f"{node.name}/offset", (bias - mean * gain).astype(np.float32))
            product = f"{node.name}/product"
            self._insert_before(node, helper.make_node("Mul", [node.input[0], gain_name], [product]))
            node.CopyFrom(helper.make_node("Add", [product, offset_name], node.output[:1]))

    def remove_unused_constants(self) -> None:
        """Remove the nodes and initializers that no output depends on, about which ONNX Runtime would warn."""
        used = {output.name for output in self._graph.output}
        for index in reversed(range(len(self._graph.node))):
            if used.isdisjoint(self._graph.node[index].output):
                del self._graph.node[index]
            else:
                used.update(self._graph.node[index].input)
        for index in reversed(range(len(self._graph.initializer))):
            if self._graph.initializer[index].name not in used:
                del self._graph.initializer[index]

    def _find_nodes(self, operator: str, is_quantized: bool) -> list[onnx.NodeProto]:
        """Return the nodes of type `operator` whose first two inputs are dequantized, or the others."""
        dequantized = {name for name, node in self._producers.items() if node.op_type == "DequantizeLinear"}
        nodes = (node for node in self._graph.node if node.op_type == operator)
        return [node for node in nodes if dequantized.issuperset(node.input[:2]) == is_quantized]

    def _get_constant(self, name: str) -> Array:
        """Evaluate the tensor `name`: an initializer, a Constant, or a one-dimensional one of them, quantized."""
        if name in self._initializers:
            return np.asarray(numpy_helper.to_array(self._initializers[name]))
        node = self._producers[name]
        if node.op_type == "Constant":
            return np.asarray(numpy_helper.to_array(node.attribute[0].t))
        if node.op_type == "Identity":  # the exporter stores equal tensors once
            return self._get_constant(node.input[0])
        values, scale, zero_point = (self._get_constant(operand).astype(np.float64) for operand in node.input)
        is_dequantizer = node.op_type == "DequantizeLinear"
        return np.asarray((values - zero_point) * scale if is_dequantizer else np.rint(values / scale) + zero_point)

    def _set_constant(self, name: str, values: Array) -> str:
        """Create or replace the initializer `name`, and return that name."""
        if name not in self._initializers:
            self._initializers[name] = self._graph.initializer.add()
        self._initializers[name].CopyFrom(numpy_helper.from_array(np.asarray(values), name))
        return name

    def _insert_before(self, node: onnx.NodeProto, new_node: onnx.NodeProto) -> None:
        self._graph.node.insert(list(self._graph.node).index(node), new_node)


def _promote_to_float64(graph: onnx.GraphProto) -> None:
    """Compute in ``float64`` between the graph's input and output, which stay ``float32``."""
    constants = [node.attribute[0].t for node in graph.node if node.op_type == "Constant"]
    for tensor in (*graph.initializer, *constants):
        if tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float64), tensor.name))
    input_name, output_name = graph.input[0].name, graph.output[0].name
    promoted = {name: f"{name}/float64" for name in (input_name, output_name)}
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [promoted.get(name, name) for name in names]
    graph.node.insert(0, helper.make_node("Cast", [input_name], [promoted[input_name]], to=onnx.TensorProto.DOUBLE))
    graph.node.append(helper.make_node("Cast", [promoted[output_name]], [output_name], to=onnx.TensorProto.FLOAT))
