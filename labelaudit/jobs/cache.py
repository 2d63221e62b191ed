"""Looking at, emptying and filling the cache."""

from dataclasses import dataclass
from pathlib import Path

from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.features.cache import CHECKPOINTS, FEATURES, WEIGHTS, make_cache
from labelaudit.features.encoders.spec import DEFAULT_NETWORKS
from labelaudit.features.encoders.weights import weights_file

_COMPUTED = (f"{FEATURES}/*.sqlite*", f"{CHECKPOINTS}/*.safetensors")
_WEIGHTS = (f"{WEIGHTS}/*.safetensors", f"{WEIGHTS}/*.onnx", f"{WEIGHTS}/*.json")


@dataclass(frozen=True)
class CacheInfo:
    folder: Path
    feature_bytes: int
    weight_bytes: int
    encoders: list[str]


def cache_info(settings: Settings = DEFAULTS) -> CacheInfo:
    """Says where the cache is and what it holds.

    Args:
        settings: Its `cache_dir` names the cache.

    Example:
        >>> labelaudit.cache_info(labelaudit.Settings(cache_dir="new")).encoders
        []
    """
    folder = settings.cache_folder
    sizes = (sum(f.stat().st_size for f in _files(folder, kind)) for kind in (_COMPUTED, _WEIGHTS))
    return CacheInfo(
        folder, next(sizes), next(sizes), [f.stem for f in _files(folder, _WEIGHTS[:1])]
    )


def cache_clear(settings: Settings = DEFAULTS, *, weights: bool = False) -> CacheInfo:
    """Deletes the cached features.

    Args:
        settings: Its `cache_dir` names the cache.
        weights: Deletes the weights too, which an offline machine could not get back.

    Example:
        >>> labelaudit.cache_clear(labelaudit.Settings(cache_dir="new")).feature_bytes
        0
    """
    for file in _files(settings.cache_folder, _COMPUTED + _WEIGHTS * weights):
        file.unlink(missing_ok=True)
    return cache_info(settings)


def cache_fetch(settings: Settings = DEFAULTS) -> CacheInfo:
    """Downloads weights, to carry to a machine with no network.

    Args:
        settings: Its `cache_dir` names the cache, and its `encoder` the weights, if not the
            default ones.

    Example:
        >>> "resnet18.tv_in1k" in labelaudit.cache_fetch().encoders
        True
    """
    make_cache(settings.cache_folder)
    for name in [str(settings.encoder)] if settings.encoder else DEFAULT_NETWORKS:
        weights_file(name, settings.cache_folder)
    return cache_info(settings)


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted(file for pattern in patterns for file in folder.glob(pattern))
