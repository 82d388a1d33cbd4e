"""A small builder of ONNX graphs, so that the formulas read as formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from svmcli import __version__
from svmcli.core.dataset import Array

OPSET, ML_OPSET, IR_VERSION = 17, 3, 8
DOUBLE, STRING = onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
OUTPUTS = ("prediction", "scores", "probabilities")
_INNER = "svmcli/"


class Graph:
    """A value is the name of a tensor. An array or number in its place becomes a constant."""

    def __init__(self) -> None:
        self.proto = onnx.GraphProto(name="svmcli")
        self._inputs: set[str] = set()
        self._numbers = count()

    def input(self, name: str, kind: int, *shape: int) -> str:
        """A column gives way to an output of the same name, as in `predict`."""
        name = f"input_{name}" if name.startswith(_INNER) else name
        while not name or name in OUTPUTS or name in self._inputs:
            name += "_input"
        self._inputs.add(name)
        self.proto.input.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def __call__(self, operator: str, *values: str | Array | float | Sequence[int], **attributes: Any) -> str:
        inputs = [value if isinstance(value, str) else self.constant(value) for value in values]
        name = f"{_INNER}{operator}{next(self._numbers)}"
        self.proto.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def fold(self, step: Callable[[str, str], str], start: str, items: str) -> str:
        """`step(state, item)` for each item in turn, giving the last state. There must be an item."""
        first, names = len(self.proto.node), [f"{_INNER}step{next(self._numbers)}" for _ in range(2)]
        result = helper.make_empty_tensor_value_info(step(*names))
        inputs = list(map(helper.make_empty_tensor_value_info, names))
        body = helper.make_graph(self.proto.node[first:], "step", inputs, [result])
        del self.proto.node[first:]
        return self("Scan", start, items, body=body, num_scan_inputs=1)

    def column(self, value: str) -> str:
        """From (rows,) to (rows, 1)."""
        return self("Unsqueeze", value, [1])

    def number(self, value: str) -> str:
        return self("Cast", value, to=DOUBLE)

    def asinh(self, value: str) -> str:
        """onnxruntime has no Asinh for doubles."""
        size = self("Abs", value)
        logarithm = self("Log", self("Add", size, self("Sqrt", self("Add", self("Mul", size, size), 1.0))))
        return self("Mul", self("Sign", value), logarithm)

    def row_sums(self, value: str) -> str:
        return self("ReduceSum", value, [1])

    def squared_lengths(self, value: str) -> str:
        return self.row_sums(self("Mul", value, value))

    def to_bytes(self, metadata: dict[str, str]) -> bytes:
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain for node in self.proto.node):
            opsets.append(helper.make_opsetid("ai.onnx.ml", ML_OPSET))
        model = helper.make_model(
            self.proto,
            opset_imports=opsets,
            ir_version=IR_VERSION,
            producer_name="svmcli",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        content: bytes = model.SerializeToString()
        return content

    def constant(self, value: Array | float | Sequence[int]) -> str:
        name = f"{_INNER}constant{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
