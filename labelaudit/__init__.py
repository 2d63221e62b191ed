"""Finds wrong labels in image datasets. See docs/python.md."""

import os
import sys
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelaudit.audit import Audit as Audit
    from labelaudit.core.errors import CannotTellError as CannotTellError
    from labelaudit.core.errors import InputError as InputError
    from labelaudit.core.progress import Progress as Progress
    from labelaudit.core.rules import Rules as Rules
    from labelaudit.core.settings import Settings as Settings
    from labelaudit.jobs.cache import cache_clear as cache_clear
    from labelaudit.jobs.cache import cache_fetch as cache_fetch
    from labelaudit.jobs.cache import cache_info as cache_info
    from labelaudit.jobs.clean import clean as clean
    from labelaudit.jobs.corrupt import corrupt as corrupt
    from labelaudit.jobs.demo import demo as demo
    from labelaudit.jobs.fit_estimator import fit_estimator as fit_estimator
    from labelaudit.jobs.gate import gate as gate
    from labelaudit.jobs.predict import predict as predict
    from labelaudit.jobs.retrain import retrain as retrain
    from labelaudit.jobs.scan import estimate_rate as estimate_rate
    from labelaudit.jobs.scan import scan as scan

__version__ = "0.1.0"

# Both libraries read these once, as they load. Every way in passes here, a Dask worker's too.
if "onnxruntime" in sys.modules and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
    warnings.warn(
        "onnxruntime was imported before labelaudit, so its telemetry has started. Import "
        "labelaudit first, or set ORT_DISABLE_TELEMETRY=1.",
        stacklevel=2,
    )
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

# Imported on first use, so that `labelaudit --help` starts at once.
_EXPORTS = {
    "audit": ("Audit",),
    "core.errors": ("CannotTellError", "InputError"),
    "core.progress": ("Progress",),
    "core.rules": ("Rules",),
    "core.settings": ("Settings",),
    "jobs.cache": ("cache_clear", "cache_fetch", "cache_info"),
    "jobs.clean": ("clean",),
    "jobs.corrupt": ("corrupt",),
    "jobs.demo": ("demo",),
    "jobs.fit_estimator": ("fit_estimator",),
    "jobs.gate": ("gate",),
    "jobs.predict": ("predict",),
    "jobs.retrain": ("retrain",),
    "jobs.scan": ("estimate_rate", "scan"),
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
