"""DETR with a ResNet as an ONNX graph in 8 bits, built from its weights."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np
from onnx import TensorProto
from pydantic import BaseModel, PositiveInt

from narcp_ros.inference.onnx_graph import Graph
from narcp_ros.inference.onnx_runtime import start_session
from narcp_ros.inference.tensors import Singles
from narcp_ros.perception.boxes import Picture

STRIDE = 32  # pixels to a token
_RESNET = "model.backbone.conv_encoder.model"
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
# DETR counts tokens from 1, on pictures of about 25 a side. With the 7 of a close look, that
# would put each box 3% of the picture down and to the right.
_CLOSE_TOKENS, _CLOSE_SHIFT = 7, 0.2
_LARGEST_WEIGHT = 63  # with all 8 bits, CPUs without VNNI would saturate

Weights = Mapping[str, Singles]
Range = tuple[np.float32, np.uint8]  # a step, and the number that means zero


class DetrShape(BaseModel):
    """The part of config.json that the graph and its user need."""

    d_model: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt
    encoder_attention_heads: PositiveInt
    decoder_attention_heads: PositiveInt
    id2label: dict[int, str]


def pixels_of(picture: Picture) -> Singles:
    """The graph's input `pixels`."""
    planes = np.ascontiguousarray(picture[..., ::-1].transpose(2, 0, 1), np.float32)
    pixels: Singles = (planes - 255 * _MEAN[:, None, None]) / (255 * _SPREAD[:, None, None])
    return pixels[None]


def positions_of(rows: int, columns: int, width: int) -> Singles:
    """The graph's input `positions`: sines and cosines of each token's row, then its column."""
    periods = 10000.0 ** (np.arange(width // 4) * 4 / width)

    def waves(count: int) -> Singles:
        shift = _CLOSE_SHIFT * min(_CLOSE_TOKENS / count, 1.0) ** 2
        angles = (np.arange(1, count + 1)[:, None] - shift) / count * 2 * np.pi / periods
        return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(count, -1).astype(np.float32)

    return np.hstack([np.repeat(waves(rows), columns, 0), np.tile(waves(columns), (rows, 1))])


def whole_weights(weights: Singles) -> tuple[np.ndarray, Singles]:
    """With a step for each output."""
    rows = weights.reshape(len(weights), -1)
    steps = np.abs(rows).max(axis=1) / np.float32(_LARGEST_WEIGHT) + np.float32(1e-7)
    return np.rint(rows / steps[:, None]).astype(np.int8).reshape(weights.shape), steps


class _ResNet(Graph):
    """In floats. `bounded` lists the values that the one in 8 bits needs a range for."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.weights = weights
        self.bounded: list[str] = []

    def features(self) -> str:
        x = self.conv(self.entered("pixels"), "conv1", "bn1", stride=2)
        x = self.pooled(x)
        for stage in range(1, 5):
            number = 0
            while f"{_RESNET}.{(block := f'layer{stage}.{number}')}.conv1.weight" in self.weights:
                x = self._block(x, block, 2 if stage > 1 and not number else 1)
                number += 1
        return x

    def _block(self, x: str, name: str, stride: int) -> str:
        y = self.conv(x, f"{name}.conv1", f"{name}.bn1")
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2", stride)
        y = self.conv(y, f"{name}.conv3", f"{name}.bn3", rectified=False)
        if f"{_RESNET}.{name}.downsample.0.weight" in self.weights:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride, False)
        return self.added(x, y, name)

    def folded(self, name: str, norm: str) -> tuple[Singles, Singles, list[int]]:
        """The kernel and bias with the norm in them, and the padding."""
        gain, bias, mean, variance = (
            self.weights[f"{_RESNET}.{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + np.float32(1e-5))
        kernel = self.weights[f"{_RESNET}.{name}.weight"] * gain[:, None, None, None]
        return kernel, bias - mean * gain, [kernel.shape[-1] // 2] * 4

    def entered(self, x: str) -> str:
        return self._bound("Identity", x, "entered")

    def conv(self, x: str, name: str, norm: str, stride: int = 1, rectified: bool = True) -> str:
        kernel, bias, pads = self.folded(name, norm)
        y = self.op("Conv", x, kernel, bias, pads=pads, strides=[stride] * 2)
        return self._bound("Relu" if rectified else "Identity", y, name)

    def pooled(self, x: str) -> str:
        return self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def added(self, x: str, y: str, name: str) -> str:
        return self._bound("Relu", self.op("Add", x, y), name)

    def _bound(self, kind: str, x: str, name: str) -> str:
        self.bounded.append(name)
        return self.op(kind, x, name=name)


def _trial_pictures() -> Iterator[Picture]:
    """Discs of all sizes on top of each other, which have the statistics of photographs."""
    random = np.random.default_rng(0)
    for _ in range(4):
        picture = np.zeros((224, 224, 3), np.uint8)
        for radius in np.sort(3 / np.sqrt(random.uniform(0.0004, 1, 2000)))[::-1] * 2:
            colour = random.uniform(0, 255) + random.normal(0, 40, 3)
            centre = random.integers(0, 224, 2).tolist()
            if random.random() < radius / 30:
                cv2.circle(picture, centre, int(radius), colour.tolist(), -1, cv2.LINE_AA)
        yield picture


def _ranges(weights: Weights) -> dict[str, Range]:
    """Measured on drawn pictures, so that any checkpoint compiles, and with no data set."""
    graph = _ResNet(weights)
    graph.features()
    session = start_session(graph.model({"pixels": None}, dict.fromkeys(graph.bounded)), 1)
    low, high = np.zeros((2, len(graph.bounded)))
    for picture in _trial_pictures():
        values = session.run(graph.bounded, {"pixels": pixels_of(picture)})
        low = np.minimum(low, [value.min() for value in values])
        high = np.maximum(high, [value.max() for value in values])
    steps = (high - low) / 255 + 1e-12
    ranges = zip(steps.astype(np.float32), np.rint(-low / steps).astype(np.uint8), strict=True)
    return dict(zip(graph.bounded, ranges, strict=True))


class DetrGraph(_ResNet):
    """A range that starts at zero does the work of a ReLU."""

    def __init__(self, weights: Weights, width: int) -> None:
        super().__init__(weights)
        self.ranges, self._width = _ranges(weights), width

    def entered(self, x: str) -> str:
        return self.op("QuantizeLinear", x, *self.ranges["entered"], name="entered")

    def conv(self, x: str, name: str, norm: str, stride: int = 1, rectified: bool = True) -> str:
        kernel, bias, pads = self.folded(name, norm)
        whole, steps = whole_weights(kernel)
        sums = np.rint(bias / (steps * self.ranges[x][0])).clip(-(2**30), 2**30).astype(np.int32)
        inputs = x, *self.ranges[x], whole, steps, np.int8(0), *self.ranges[name], sums
        return self.op("QLinearConv", *inputs, name=name, pads=pads, strides=[stride] * 2)

    def pooled(self, x: str) -> str:
        y = super().pooled(x)
        self.ranges[y] = self.ranges[x]
        return y

    def added(self, x: str, y: str, name: str) -> str:
        total = self.op("Add", self.real(x), self.real(y))
        return self.op("QuantizeLinear", total, *self.ranges[name], name=name)

    def real(self, x: str) -> str:
        return self.op("DequantizeLinear", x, *self.ranges[x])

    def linear(self, x: str, name: str) -> str:
        weights = self.weights[f"{name}.weight"]
        product = self.op("MatMul", x, weights.reshape(len(weights), -1).T)
        return self.op("Add", product, self.weights[f"{name}.bias"])

    def coarse_linear(self, x: str, name: str) -> str:
        """In 8 bits, with a step for each row of `x`."""
        op = self.op
        whole, steps = whole_weights(self.weights[f"{name}.weight"])
        step = op("Div", op("Add", op("ReduceMax", op("Abs", x), axes=[-1]), 1e-20), 127.0)
        rows = op("QuantizeLinear", op("Div", x, step), 1.0, np.uint8(128))
        sums = op("Cast", op("MatMulInteger", rows, whole.T, np.uint8(128)), to=TensorProto.FLOAT)
        return op("Add", op("Mul", op("Mul", sums, steps), step), self.weights[f"{name}.bias"])

    def normed(self, x: str, name: str) -> str:
        gain, bias = (self.weights[f"{name}.{part}"] for part in ("weight", "bias"))
        return self.op("LayerNormalization", x, gain, bias)

    def attend(self, x: str, name: str, heads: int, queries: str, keys: str, values: str) -> str:
        op = self.op

        def split(rows: str, kind: str) -> str:
            by_head = op("Reshape", self.linear(rows, f"{name}.{kind}_proj"), [0, heads, -1])
            return op("Transpose", by_head, perm=[1, 2, 0] if kind == "k" else [1, 0, 2])

        scaled = op("Mul", split(queries, "q"), (self._width / heads) ** -0.5)
        shares = op("Softmax", op("MatMul", scaled, split(keys, "k")))
        rows = op("Transpose", op("MatMul", shares, split(values, "v")), perm=[1, 0, 2])
        out = self.linear(op("Reshape", rows, [0, -1]), f"{name}.out_proj")
        return self.normed(op("Add", x, out), f"{name}_layer_norm")

    def feed_forward(self, x: str, layer: str) -> str:
        inner = self.op("Relu", self.coarse_linear(x, f"{layer}.fc1"))
        out = self.coarse_linear(inner, f"{layer}.fc2")
        return self.normed(self.op("Add", x, out), f"{layer}.final_layer_norm")


def detr_graph(shape: DetrShape, weights: Weights, builder: type[DetrGraph] = DetrGraph) -> bytes:
    """`pixels` and `positions` in. Out come each query's `shares` of the labels, with "nothing"
    last, and its box in `boxes`, by its centre and in parts of the picture."""
    graph = builder(weights, shape.d_model)
    op = graph.op
    features = op("Transpose", graph.real(graph.features()), perm=[0, 2, 3, 1])
    tokens = graph.linear(op("Flatten", features, axis=3), "model.input_projection")
    for layer in (f"model.encoder.layers.{n}" for n in range(shape.encoder_layers)):
        placed, heads = op("Add", tokens, "positions"), shape.encoder_attention_heads
        tokens = graph.attend(tokens, f"{layer}.self_attn", heads, placed, placed, tokens)
        tokens = graph.feed_forward(tokens, layer)
    keys, heads = op("Add", tokens, "positions"), shape.decoder_attention_heads
    queries = weights["model.query_position_embeddings.weight"]
    x = op("Identity", np.zeros_like(queries))
    for layer in (f"model.decoder.layers.{n}" for n in range(shape.decoder_layers)):
        placed = op("Add", x, queries)
        x = graph.attend(x, f"{layer}.self_attn", heads, placed, placed, x)
        x = graph.attend(x, f"{layer}.encoder_attn", heads, op("Add", x, queries), keys, tokens)
        x = graph.feed_forward(x, layer)
    x = graph.normed(x, "model.decoder.layernorm")
    op("Softmax", graph.linear(x, "class_labels_classifier"), name="shares")
    for n in (0, 1):
        x = op("Relu", graph.linear(x, f"bbox_predictor.layers.{n}"))
    op("Sigmoid", graph.linear(x, "bbox_predictor.layers.2"), name="boxes")
    return graph.model(
        {"pixels": (1, 3, "rows", "columns"), "positions": ("tokens", shape.d_model)},
        dict.fromkeys(["shares", "boxes"]),
    )
