"""Building an ONNX graph from expressions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from ssrt.extras import need

OPSET = 18
IR_VERSION = 8
FLOAT = 1
"""ONNX's number for float32."""


def _binary(operator: str) -> Callable[["Value", Any], "Value"]:
    return lambda self, other: self.graph.node(operator, self, other)


class Value:
    """A tensor of the graph. `//` rounds towards zero, as ONNX does."""

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph = graph
        self.name = name

    __add__, __sub__, __mul__, __matmul__ = map(_binary, ("Add", "Sub", "Mul", "MatMul"))
    __truediv__, __floordiv__, __mod__ = map(_binary, ("Div", "Div", "Mod"))
    __lt__, __and__ = map(_binary, ("Less", "And"))

    def then(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        """Apply an operator with this value as its first input."""
        return self.graph.node(operator, self, *others, **attributes)

    def shaped(self, *sizes: "int | Value") -> "Value":
        """Reshape. A size that is a `Value` has one element."""
        if all(isinstance(size, int) for size in sizes):
            return self.then("Reshape", sizes)
        parts = ([size] if isinstance(size, int) else size for size in sizes)
        return self.then("Reshape", self.graph.node("Concat", *parts, axis=0))

    def permuted(self, *axes: int) -> "Value":
        return self.then("Transpose", perm=axes)

    def take(self, index: Any, axis: int) -> "Value":
        """Take the elements at `index` along an axis."""
        return self.then("Gather", index, axis=axis)

    def cut(self, start: int, stop: int | None, axis: int) -> "Value":
        """Take a slice of one axis."""
        return self.then("Slice", [start], [2**62 if stop is None else stop], [axis])

    def clamped(self, least: Any, most: Any) -> "Value":
        return self.then("Min", most).then("Max", least)

    def places(self) -> "Value":
        """Return the indices from 0 to just below this value, as `arange` does."""
        return self.graph.node("Range", 0, self.then("Squeeze"), 1)


class Graph:
    """An ONNX graph.

    A node's inputs may be values, tensors, or Python numbers, which become int64 or float32.
    """

    def __init__(self) -> None:
        self._onnx = need("onnx", "onnx")
        self._nodes: list[Any] = []
        self._constants: dict[tuple[str, tuple[int, ...], bytes], Any] = {}

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Add a node with one output."""
        name = f"{operator}_{len(self._nodes)}"
        names = [self._name(each) for each in inputs]
        self._nodes.append(self._onnx.helper.make_node(operator, names, [name], **attributes))
        return Value(self, name)

    def _name(self, value: Any) -> str:
        if value is None or isinstance(value, Value):
            return value.name if value else ""
        array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.array(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        if (key := (array.dtype.kind, array.shape, array.tobytes())) not in self._constants:
            self._constants[key] = self._onnx.numpy_helper.from_array(
                array, f"constant_{len(self._constants)}"
            )
        return self._constants[key].name

    def include(self, model: Any, source: Value) -> Value:
        """Add the nodes of an ONNX model that has one input and one output."""
        inner = self._onnx.compose.add_prefix(model, f"traced_{len(self._nodes)}_").graph
        make_node = self._onnx.helper.make_node
        self._nodes.append(make_node("Identity", [source.name], [inner.input[0].name]))
        self._nodes += [make_node("Constant", [], [each.name], value=each) for each in inner.initializer]
        self._nodes += inner.node
        return Value(self, inner.output[0].name)

    def to_bytes(
        self,
        inputs: list[str],
        outputs: dict[str, Value],
        notes: dict[str, str],
        leading: tuple[int, int] = (1, 3),
    ) -> bytes:
        """Write a whole model, whose inputs and outputs are float32 (*leading, height, width)."""
        helper = self._onnx.helper
        nodes = [
            *self._nodes,
            *(helper.make_node("Identity", [each.name], [name]) for name, each in outputs.items()),
        ]
        for number, node in enumerate(nodes):
            node.name = f"{node.op_type}_{number}"  # onnxruntime 1.21 would give two unnamed nodes one name.
        ends = (
            [
                helper.make_tensor_value_info(name, FLOAT, [*leading, f"{kind}height", f"{kind}width"])
                for name in names
            ]
            for names, kind in ((inputs, ""), (list(outputs), "upscaled_"))
        )
        graph = helper.make_graph(nodes, "ssrt", *ends, list(self._constants.values()))
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="ssrt")
        helper.set_model_props(model, notes)
        return model.SerializeToString()
