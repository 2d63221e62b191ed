"""The two default networks as ONNX graphs, written straight from timm's weights.

PyTorch's exporter would add seconds to a first scan. The tests hold each graph to what network.py
computes.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from labelaudit.features.encoders.spec import MIDDLE_BLOCKS, Backbone, central
from labelaudit.features.encoders.weights import weights_file

_MEAN, _SPREAD = (
    255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], "f4")[..., None, None]
)
_OPSET, _IR_VERSION = 20, 9
_PATCH = 14


class _Graph:
    """Calling it adds a node, and returns the name of its output. Arrays become constants."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def build_graph(backbone: Backbone, cache: Path, batch: int | str) -> onnx.ModelProto:
    """From `pictures`, batch x side x side x 3 bytes, to features in float32."""
    graph = _Graph(load_file(weights_file(backbone.name, cache)))
    x = graph("Cast", graph("Transpose", "pictures", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    x = graph("Div", graph("Sub", x, _MEAN), _SPREAD)
    features = _READOUTS[backbone.readout](graph, x, backbone.side)
    describe, side = helper.make_tensor_value_info, backbone.side
    whole = helper.make_graph(
        graph.nodes,
        backbone.name,
        [describe("pictures", TensorProto.UINT8, [batch, side, side, 3])],
        [describe(features, TensorProto.FLOAT, [batch, sum(backbone.widths)])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(whole, opset_imports=opsets, ir_version=_IR_VERSION)


def _quadrants(graph: _Graph, x: str, side: int) -> str:
    parts = []
    for number, stage in enumerate(_resnet_stages(graph, x, 3)):
        half = [side // 2 ** (number + 3)] * 2
        parts.append(graph("Flatten", graph("AveragePool", stage, kernel_shape=half, strides=half)))
    return graph("Sqrt", graph("Concat", *parts, axis=1))


def _mean_and_max(graph: _Graph, x: str, side: int) -> str:
    stages, pools = _resnet_stages(graph, x, 4)[1:], ("GlobalAveragePool", "GlobalMaxPool")
    parts = [graph("Flatten", graph(pool, stage)) for stage in stages for pool in pools]
    return graph("Sqrt", graph("Concat", *parts, axis=1))


def _class_and_mean(graph: _Graph, x: str, side: int) -> str:
    (tokens,) = _dino_tokens(graph, x, side, MIDDLE_BLOCKS[-1:])
    return graph("Concat", *_token_and_mean(graph, tokens, _patches(side)), axis=1)


def _middle_blocks(graph: _Graph, x: str, side: int) -> str:
    centre = central(side // _PATCH)
    patches, blocks = _patches(side)[centre, centre], _dino_tokens(graph, x, side, MIDDLE_BLOCKS)
    parts = [part for tokens in blocks for part in _token_and_mean(graph, tokens, patches)]
    return graph("Concat", *parts, axis=1)


_READOUTS = {
    "quadrants": _quadrants,
    "mean-and-max": _mean_and_max,
    "middle-blocks": _middle_blocks,
    "class-and-mean": _class_and_mean,
}


def _patches(side: int) -> np.ndarray:
    """Their places among the tokens, as a grid."""
    return 1 + np.arange((side // _PATCH) ** 2).reshape(side // _PATCH, -1)


def _token_and_mean(graph: _Graph, tokens: str, patches: np.ndarray) -> tuple[str, str]:
    mean = graph("ReduceMean", graph("Gather", tokens, patches.ravel(), axis=1), [1], keepdims=0)
    return graph("Gather", tokens, 0, axis=1), mean


def _resnet_stages(graph: _Graph, x: str, count: int) -> list[str]:
    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        """With its batch norm folded in."""
        kernel, (gain, bias) = graph.weights[f"{name}.weight"], graph.layer(norm)
        gain = gain / np.sqrt(graph.weights[f"{norm}.running_var"] + np.float32(1e-5))
        bias = bias - gain * graph.weights[f"{norm}.running_mean"]
        steps = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        return graph("Conv", x, kernel * gain[:, None, None, None], bias, **steps)

    def block(x: str, name: str, stride: int = 1) -> str:
        y = graph("Relu", conv(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = conv(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return graph("Relu", graph("Add", y, x))

    x = graph("Relu", conv(x, "conv1", "bn1", 2))
    x = graph("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    stages = []
    for stage in range(1, count + 1):
        x = block(block(x, f"layer{stage}.0", min(stage, 2)), f"layer{stage}.1")
        stages.append(x)
    return stages


def _dino_tokens(graph: _Graph, x: str, side: int, blocks: Sequence[int]) -> list[str]:
    """Of one picture, normalised, after each of these blocks."""
    width, heads = 384, 6

    def norm(x: str, name: str) -> str:
        return graph("LayerNormalization", x, *graph.layer(name), epsilon=1e-6)

    def linear(x: str, name: str) -> str:
        weight, bias = graph.layer(name)
        return graph("Add", graph("MatMul", x, weight.T), bias)

    def attention(x: str, name: str) -> str:
        qkv = graph("Reshape", linear(x, f"{name}.qkv"), [1, -1, 3, heads, width // heads])
        qkv = graph("Transpose", qkv, perm=[2, 0, 3, 1, 4])
        query, key, value = (graph("Gather", qkv, part) for part in range(3))
        key = graph("Transpose", key, perm=[0, 1, 3, 2])
        scale = np.float32((width // heads) ** -0.25)
        scores = graph("MatMul", graph("Mul", query, scale), graph("Mul", key, scale))
        x = graph("Transpose", graph("MatMul", graph("Softmax", scores), value), perm=[0, 2, 1, 3])
        return linear(graph("Reshape", x, [1, -1, width]), f"{name}.proj")

    x = graph("Conv", x, *graph.layer("patch_embed.proj"), strides=[_PATCH] * 2)
    x = graph("Transpose", graph("Reshape", x, [1, width, -1]), perm=[0, 2, 1])
    x = graph("Concat", graph.weights["cls_token"], x, axis=1)
    x = graph("Add", x, _resampled(graph.weights["pos_embed"][0], side // _PATCH))
    outputs = []
    for name in (f"blocks.{number}" for number in range(max(blocks) + 1)):
        y = attention(norm(x, f"{name}.norm1"), f"{name}.attn")
        x = graph("Add", x, graph("Mul", y, graph.weights[f"{name}.ls1.gamma"]))
        y = graph("Gelu", linear(norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        y = linear(y, f"{name}.mlp.fc2")
        x = graph("Add", x, graph("Mul", y, graph.weights[f"{name}.ls2.gamma"]))
        outputs.append(x)
    return [norm(outputs[number], "norm") for number in blocks]


def _resampled(positions: np.ndarray, grid: int) -> np.ndarray:
    """Position embeddings for another grid of patches, by the very call that timm makes.

    int8 magnifies a last bit's difference here, enough to move a stored model's confidences.
    """
    import torch

    old = round((len(positions) - 1) ** 0.5)
    planes = torch.tensor(positions[1:]).reshape(1, old, old, -1).permute(0, 3, 1, 2)
    planes = torch.nn.functional.interpolate(planes, (grid, grid), mode="bicubic", antialias=True)
    return np.vstack([positions[:1], planes[0].flatten(1).T.numpy()])
