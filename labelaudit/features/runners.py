"""The fastest way to run a backbone on this machine."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from labelaudit.core.errors import InputError
from labelaudit.core.progress import SILENT, Progress
from labelaudit.features.cache import WEIGHTS
from labelaudit.features.encoders import DEFAULT_NETWORKS, Backbone
from labelaudit.features.weights import weights_file

Runner = Callable[[np.ndarray], np.ndarray]

# Raise it with any change to the readers, the views or the networks' outputs.
FEATURES_VERSION = 1


def choose_device(requested: str) -> str:
    # Importing torch takes seconds, so it is asked only where there could be a GPU.
    if requested == "cpu" or (requested == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present = ["cuda", *cards, "cpu"] if torch.cuda.is_available() else ["cpu"]
    if requested not in (*present, "auto"):
        found = ", ".join(["auto", *present])
        raise InputError(f"--device {requested} is not available here. Choose from {found}.")
    return present[0] if requested == "auto" else requested


def precision(backbone: Backbone, device: str) -> str:
    """int8 doubles a CPU's speed, and its accuracy is measured only for the default networks."""
    if device == "cpu" and backbone.name in DEFAULT_NETWORKS and backbone.int8:
        return "int8"
    return "float16" if device.startswith("cuda") else "float32"


def prepare_runner(backbone: Backbone, device: str, cache: Path, progress: Progress) -> None:
    """Builds the int8 graph, if that is what will run and the cache lacks it."""
    if precision(backbone, device) != "int8":
        weights_file(backbone.name, cache)
    elif not _graph(backbone, cache).exists():
        progress.note(f"Preparing {backbone.name} for this CPU (once).")
        from labelaudit.features.quantise import write_quantised

        write_quantised(backbone, cache, _graph(backbone, cache))


def load_runner(backbone: Backbone, device: str, cache: Path) -> Runner:
    """The runner is safe to call from several threads."""
    if precision(backbone, device) != "int8":
        from labelaudit.features.network import torch_runner

        return torch_runner(backbone, cache, device)
    try:
        return _onnx_runner(_graph(backbone, cache))
    except Exception:  # Missing or damaged. ONNX Runtime's errors share no base class.
        _graph(backbone, cache).unlink(missing_ok=True)
        prepare_runner(backbone, device, cache, SILENT)
        return _onnx_runner(_graph(backbone, cache))


def _graph(backbone: Backbone, cache: Path) -> Path:
    return cache / WEIGHTS / f"{backbone.name}.{backbone.side}.v{FEATURES_VERSION}.onnx"


def _onnx_runner(graph: Path) -> Runner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows' own tracing ignores the variable.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each worker decodes and encodes its own batch.
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    # A graph that picks its scales as it runs takes one picture at a time, so that features
    # never depend on their neighbours in a batch.
    step = 1 if session.get_inputs()[0].shape[0] == 1 else 16

    def run(pictures: np.ndarray) -> np.ndarray:
        batches = (pictures[start : start + step] for start in range(0, len(pictures), step))
        return np.concatenate([session.run(None, {"pictures": batch})[0] for batch in batches])

    return run
