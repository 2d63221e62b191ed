"""Turns a default network into an int8 ONNX graph, once for each cache."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnxruntime import quantization
from sklearn.datasets import load_sample_images

from labelaudit.core.files import replacing
from labelaudit.features.cache import writing_in
from labelaudit.features.encoders.graphs import build_graph
from labelaudit.features.encoders.spec import RESNET, Backbone
from labelaudit.features.encoders.views import squares


def write_quantised(backbone: Backbone, cache: Path, target: Path) -> None:
    static = backbone.name == RESNET  # A transformer's scales are picked as it runs.
    plain = build_graph(backbone, cache, "batch" if static else 1)
    # 7-bit weights, since x86 without VNNI saturates on 8.
    options = {"per_channel": True, "reduce_range": True}
    # The quantiser logs advice through the root logger, which would otherwise start to print.
    logging.root.addHandler(quiet := logging.NullHandler())
    with (
        writing_in(None),
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        small = Path(folder, "small.onnx")
        if static:
            quantization.quantize_static(
                plain,
                small,
                _Calibration(backbone.side),
                op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
                activation_type=quantization.QuantType.QUInt8,
                **options,
            )
        else:
            quantization.quantize_dynamic(plain, small, ["MatMul"], **options)
        with replacing(target) as scratch:
            scratch.write_bytes(small.read_bytes())
    logging.root.removeHandler(quiet)


class _Calibration(quantization.CalibrationDataReader):
    """Fixed pictures, so that an image's features never depend on the dataset that it is in."""

    def __init__(self, side: int) -> None:
        self._batches = ({"pictures": picture[None]} for picture in _crops(side))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def _crops(side: int) -> Iterator[np.ndarray]:
    """Of scikit-learn's two photographs: in colour, in grey, and in black and white."""
    rng = np.random.default_rng(0)
    photographs = load_sample_images().images
    for number in range(64):
        photograph = photographs[number % 2]
        size = rng.integers(24, 420)
        top, left = (rng.integers(length - size) for length in photograph.shape[:2])
        crop = photograph[top : top + size, left : left + size]
        if number % 4 > 1:
            crop = crop[..., 1:2]
        if number % 8 > 5:
            crop = (crop > np.median(crop)).astype(np.uint8) * 255
        yield squares(crop[None], side)[0]
