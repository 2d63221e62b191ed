"""A timm model as a function from pictures to features, in PyTorch."""

import json
import tempfile
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from labelaudit.core.errors import InputError
from labelaudit.core.parallel import bound_torch
from labelaudit.features.cache import writing_in
from labelaudit.features.encoders.spec import MIDDLE_BLOCKS, Backbone, Readout, central
from labelaudit.features.encoders.weights import weights_file
from labelaudit.features.encoders.zoo import timm


def _quadrants(model: Any, x: Tensor) -> list[Tensor]:
    """Of a ResNet's first three stages, which tell more about a scan than the last one does."""
    x = model.maxpool(model.act1(model.bn1(model.conv1(x))))
    blocks = []
    for stage in (model.layer1, model.layer2, model.layer3):
        x = stage(x)
        blocks.append(functional.adaptive_avg_pool2d(x, 2).flatten(1).float().sqrt())
    return blocks


def _mean_and_max(model: Any, x: Tensor) -> list[Tensor]:
    """Of a ResNet's last three stages. The maximum keeps a small finding, wherever it lies."""
    stages = model.forward_intermediates(x, indices=3, intermediates_only=True)
    return [torch.cat([s.mean((2, 3)), s.amax((2, 3))], 1).float().sqrt() for s in stages]


def _middle_blocks(model: Any, x: Tensor) -> list[Tensor]:
    """A transformer's class token and mean central patch, after each of MIDDLE_BLOCKS."""
    options = {"norm": True, "return_prefix_tokens": True, "intermediates_only": True}
    blocks = []
    for patches, prefix in model.forward_intermediates(x, [*MIDDLE_BLOCKS], **options):
        centre = central(patches.shape[2])
        blocks.append(torch.cat([prefix[:, 0], patches[..., centre, centre].mean((2, 3))], 1))
    return blocks


def _class_and_mean(model: Any, x: Tensor) -> list[Tensor]:
    """A transformer's class token and mean patch, after its last block."""
    tokens = model.forward_features(x)
    return [torch.cat([tokens[:, 0], tokens[:, model.num_prefix_tokens :].mean(1)], 1)]


def _pre_logits(model: Any, x: Tensor) -> list[Tensor]:
    if model.pretrained_cfg.get("fixed_input_size"):
        x = functional.interpolate(x, model.pretrained_cfg["input_size"][1:], mode="bicubic")
    return [model.forward_head(model.forward_features(x), pre_logits=True)]


_READOUTS: dict[Readout, Callable[[Any, Tensor], list[Tensor]]] = {
    "quadrants": _quadrants,
    "mean-and-max": _mean_and_max,
    "middle-blocks": _middle_blocks,
    "class-and-mean": _class_and_mean,
    "pre-logits": _pre_logits,
}


def default_readout(name: str, config: str, side: int, cache: Path) -> tuple[Readout, list[int]]:
    """The readout that suits a network, and the widths of its blocks."""
    model = create_timm_model(name, config, side, cache).eval()
    readout: Readout = "pre-logits"
    if isinstance(model, timm.models.ResNet):
        readout = "quadrants"
    elif isinstance(model, timm.models.VisionTransformer):
        readout = "class-and-mean"
    blank = torch.zeros(1, model.pretrained_cfg["input_size"][0], side, side)
    with torch.inference_mode():
        return readout, [block.shape[1] for block in _READOUTS[readout](model, blank)]


def in_channels_of(model: Any, x: Tensor) -> Tensor:
    """RGB pictures, made grey for a network that takes one channel."""
    return x.mean(1, keepdim=True) if model.pretrained_cfg["input_size"][0] == 1 else x


class FeatureNetwork(torch.nn.Module):
    """From N x side x side x 3 bytes to N x features."""

    model: Any
    mean: Tensor
    spread: Tensor

    def __init__(self, backbone: Backbone, cache: Path) -> None:
        super().__init__()
        self.model = create_timm_model(backbone.name, backbone.config, backbone.side, cache)
        self._read = _READOUTS[backbone.readout]
        config = self.model.pretrained_cfg
        self.register_buffer("mean", 255 * torch.tensor(config["mean"])[:, None, None])
        self.register_buffer("spread", 255 * torch.tensor(config["std"])[:, None, None])
        self.eval().requires_grad_(False)

    def forward(self, pictures: Tensor) -> Tensor:
        x = (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.spread
        return torch.cat(self._read(self.model, in_channels_of(self.model, x)), 1)


def torch_runner(
    backbone: Backbone, cache: Path, device: str
) -> Callable[[np.ndarray], np.ndarray]:
    network = FeatureNetwork(backbone, cache).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    on_card = device != "cpu"
    # Threads take turns on a card, so that its memory does not grow with their number.
    turn = threading.Lock() if on_card else nullcontext()

    def run(pictures: np.ndarray) -> np.ndarray:
        bound_torch()
        batches = torch.from_numpy(pictures).split(256 if on_card else 32)
        with turn, torch.inference_mode(), torch.autocast("cuda", enabled=on_card):
            features = torch.cat([network(batch.to(device)) for batch in batches])
        return features.float().cpu().numpy()

    return run


def create_timm_model(name: str, config: str, side: int, cache: Path | None) -> Any:
    """As `config` describes it, with exactly the weights of `name`, unless `cache` is None."""
    described = json.loads(config)
    architecture, file = str(described["architecture"]), cache and weights_file(name, cache)
    if not timm.is_model(architecture):
        raise InputError(
            f"Cannot tell the architecture of {name}: timm knows no {architecture!r}. Name the "
            "file after a timm model, as in resnet18.safetensors, or keep timm's config.json "
            "beside it."
        )
    # timm reads a config only from a folder, and this one may come from a stored model.
    with writing_in(None), tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(config)
        try:
            return _create(
                f"local-dir:{folder}" if len(described) > 1 else architecture, side, file
            )
        except (RuntimeError, ValueError, TypeError, KeyError, AssertionError) as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"{name} does not load as {architecture}: {cause}") from None


def _create(source: str, side: int, file: Path | None) -> Any:
    with torch.device("meta"):
        outline: Any = timm.create_model(source)
    options: dict[str, Any] = {}
    if is_vit := isinstance(outline, timm.models.VisionTransformer):
        patch = outline.patch_embed.patch_size[0]
        options["img_size"] = side // patch * patch
    if file:
        # timm is strict only while the classes of the model and of its config are as many.
        options["num_classes"] = classes = _stored_classes(file, outline)
        overlay = {"source": "", "file": str(file), "custom_load": False, "label_offset": 0}
        options["pretrained_cfg_overlay"] = overlay | {"num_classes": classes}
    model: Any = timm.create_model(source, pretrained=bool(file), **options)
    if is_vit:
        model.patch_embed.strict_img_size = False
    return model


def _stored_classes(file: Path, outline: Any) -> int:
    """The classifier is never used, so it may have any size, or be missing."""
    classifier = outline.get_classifier()
    classifier = classifier[0] if isinstance(classifier, tuple) else classifier  # If distilled.
    layers = {name for name, layer in outline.named_modules() if layer in classifier.modules()}
    with safe_open(file, "pt") as stored:
        shapes = {key: stored.get_slice(key).get_shape() for key in stored.keys()}  # noqa: SIM118
    # Older checkpoints call it by the name of the module around it: `head` for `head.fc`.
    names = [*sorted(layers, reverse=True), *{layer.split(".")[0] for layer in layers}, "head"]
    return next((shapes[f"{name}.weight"][0] for name in names if f"{name}.weight" in shapes), 0)
