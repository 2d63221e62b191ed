"""Finds wrong labels in image datasets. See docs/python.md."""

import os
import sys
import warnings

import lazy_loader

__version__ = "0.1.0"

# Both libraries read these once, as they load. Every way in passes here, a Dask worker's too.
if "onnxruntime" in sys.modules and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
    warnings.warn(
        "onnxruntime was imported before labelaudit, so its telemetry has started. Import "
        "labelaudit first, or set ORT_DISABLE_TELEMETRY=1.",
        stacklevel=2,
    )
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

# What __init__.pyi lists is imported on first use, so that `labelaudit --help` starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
