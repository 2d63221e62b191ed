"""A sample's pixels for the page, and the samples that look like others."""

from typing import Any

import numpy as np

from labelaudit.core.errors import UnreadableError
from labelaudit.core.vectors import Vectors, chunks
from labelaudit.data.pixels import Image, read_image
from labelaudit.features import Embedded
from labelaudit.features.values import ImageFeatures
from labelaudit.outputs.report.pictures import geometry, picture
from labelaudit.similarity.neighbours import evenly_spaced, unit_length

_PREVIEW_SIDE, _PREVIEW_SLICES = 448, 24
_SENT_TYPES = ("uint8", "int16", "uint16")
_MID_GREYS = 60, 210
_BELOW_LUNG = -900  # Hounsfield units.


def preview(embedded: Embedded, sample: int) -> dict[str, Any]:
    """Thinning can lose a thin line, so only volumes, which are slow to read, are thinned."""
    image = _read(embedded, sample, full=False)
    image = image if image.is_volume else _read(embedded, sample, full=True)
    return picture(image, _PREVIEW_SIDE, _PREVIEW_SLICES)


def original(embedded: Embedded, sample: int) -> tuple[dict[str, Any], bytes]:
    """A description, and every value as the file has it."""
    image = _read(embedded, sample, full=True)
    assert image.values is not None
    kind = image.values.dtype.name if image.values.dtype.name in _SENT_TYPES else "float32"
    values = np.ascontiguousarray(image.values, kind)
    description = {
        "type": kind,
        "shape": values.shape,
        "window": _window(values, image.pixels),
        "hounsfield": bool(values.min() < _BELOW_LUNG),
    }
    return geometry(image) | description, values.tobytes()


def most_similar(vectors: Vectors, examples: np.ndarray) -> np.ndarray:
    """All samples, by their cosine to the nearest of `examples`, on standardised features."""
    some = vectors[evenly_spaced(vectors.shape[0], 2_000)].astype(np.float32)
    mean, spread = some.mean(axis=0), some.std(axis=0) + 1e-6

    def points(samples: np.ndarray) -> np.ndarray:
        return unit_length((vectors[samples] - mean) / spread)

    targets, parts = points(examples), chunks(np.arange(vectors.shape[0]))
    return np.argsort(-np.concatenate([(points(part) @ targets.T).max(axis=1) for part in parts]))


def _read(embedded: Embedded, sample: int, *, full: bool) -> Image:
    if not isinstance(embedded.features, ImageFeatures):
        raise UnreadableError("this run has features in place of images")
    return read_image(embedded.samples.sources[sample], embedded.features.spec.window, full=full)


def _window(values: np.ndarray, pixels: np.ndarray) -> list[float]:
    """The values to show as black and as white, so that mid greys are as the model saw them.

    A line through those greys covers every format's rules at once, inverted X-rays included.
    """
    step = values.size // 50_000 | 1
    some, greys = values.flat[::step].astype(float), pixels.flat[::step]
    finite = np.isfinite(some)
    for used in (finite & (greys > _MID_GREYS[0]) & (greys < _MID_GREYS[1]), finite):
        if len(np.unique(greys[used])) > 1:
            return np.polyval(np.polyfit(greys[used], some[used], 1), [0, 255]).tolist()
    return [float(np.nan_to_num(end(values))) for end in (np.nanmin, np.nanmax)]
