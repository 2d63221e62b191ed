"""The fastest way to run a backbone on this machine."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from labelaudit.core.errors import InputError
from labelaudit.core.progress import SILENT, Progress
from labelaudit.features.cache import WEIGHTS
from labelaudit.features.encoders.spec import VERSION, Backbone
from labelaudit.features.encoders.weights import weights_file

Runner = Callable[[np.ndarray], np.ndarray]

_BUILDS = "pytorch.org/get-started/locally has a build for each card and driver."


def choose_device(requested: str, note: Callable[[str], None] = SILENT.note) -> str:
    # Importing torch takes seconds, so it is asked only where there could be a GPU.
    if requested == "cpu" or (requested == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present = ["cuda", *cards, "cpu"] if torch.cuda.is_available() else ["cpu"]
    if requested not in (*present, "auto"):
        found = ", ".join(["auto", *present])
        raise InputError(f"--device {requested} is not available here. Choose from {found}.")
    if present == ["cpu"]:
        note(f"Using the CPU: PyTorch {torch.__version__} finds no GPU that it can use. {_BUILDS}")
        return "cpu"
    device = present[0] if requested == "auto" else requested
    try:
        # A card counts as available even if this build of torch has no kernels for it.
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        reason = f"PyTorch {torch.__version__} cannot run on {device} ({cause}). {_BUILDS}"
        if requested != "auto":
            raise InputError(f"{reason} Or pass --device cpu.") from None
        note(f"Using the CPU: {reason}")
        return "cpu"
    return device


def prepare_runner(backbone: Backbone, cache: Path, progress: Progress) -> None:
    """Builds the int8 graph, if that is what will run and the cache lacks it."""
    if backbone.precision != "int8":
        weights_file(backbone.name, cache)
    elif not _graph(backbone, cache).exists():
        progress.note(f"Preparing {backbone.name} for this CPU (once).")
        from labelaudit.features.encoders.quantise import write_quantised

        write_quantised(backbone, cache, _graph(backbone, cache))


def load_runner(backbone: Backbone, device: str, cache: Path) -> Runner:
    """The runner is safe to call from several threads."""
    if backbone.precision != "int8":
        from labelaudit.features.encoders.network import torch_runner

        return torch_runner(backbone, cache, device)
    try:
        return _onnx_runner(_graph(backbone, cache))
    except Exception:  # Missing or damaged. ONNX Runtime's errors share no base class.
        _graph(backbone, cache).unlink(missing_ok=True)
        prepare_runner(backbone, cache, SILENT)
        return _onnx_runner(_graph(backbone, cache))


def _graph(backbone: Backbone, cache: Path) -> Path:
    return cache / WEIGHTS / f"{backbone.name}.{backbone.side}.{backbone.readout}.v{VERSION}.onnx"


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
