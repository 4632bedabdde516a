"""Writes a graph for ONNX Runtime node by node. Values are known by their names."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from pbig.models.networks.onnx import session_options
from pbig.models.networks.quantized.kernels import Kernels

Operand = str | Tensor | np.ndarray | np.generic | list[int]  # All but a name are constants.
ONE = np.float32(1)
_OPSETS, _IR_VERSION = {"": 20, "com.microsoft": 1}, 9


class Graph:
    """It takes one row of floats, and gives bytes."""

    input = "input"

    def __init__(self, width: int) -> None:
        row = helper.make_tensor_value_info(self.input, TensorProto.FLOAT, [1, width])
        self._model = helper.make_model(
            helper.make_graph([], "generator", [row], []),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        )

    def node(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        nodes, inputs = self._model.graph.node, list(map(self._named, operands))
        nodes.append(helper.make_node(operator, inputs, [f"value{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def linear(self, row: str, weight: Tensor, bias: Tensor) -> str:
        return self.node("Gemm", row, weight, bias, transB=1)

    def convolution(
        self,
        maps: str,
        kernels: Kernels,
        scales: Operand,
        bias: Operand,
        zero_before: int = 0,
        zero_after: int = 0,
    ) -> str:
        """Bytes [1, side, side, channels]: each channel's sums and its bias, times its scale."""
        given, weights = (maps, ONE, np.uint8(zero_before)), (kernels.integers, scales, np.int8(0))
        return self.node(
            "QLinearConv",
            *(*given, *weights, ONE, np.uint8(zero_after), bias),
            pads=[kernels.padding] * 4,
            channels_last=1,
            domain="com.microsoft",
        )

    def compiled(self, output: str) -> Callable[[np.ndarray], np.ndarray]:
        import onnxruntime

        self._model.graph.output.append(
            helper.make_tensor_value_info(output, TensorProto.UINT8, None)
        )
        session = onnxruntime.InferenceSession(
            self._model.SerializeToString(), session_options(), ["CPUExecutionProvider"]
        )
        return lambda row: session.run([output], {Graph.input: row})[0]

    def _named(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        constants = self._model.graph.initializer
        array = operand.numpy() if isinstance(operand, Tensor) else np.asarray(operand)
        constants.append(numpy_helper.from_array(array, name := f"constant{len(constants)}"))
        return name
