"""A timm model as a function from pictures to features, in PyTorch."""

import json
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn import functional

from labelaudit.core.errors import InputError
from labelaudit.features.encoders import Backbone
from labelaudit.features.weights import is_local, weights_file
from labelaudit.features.zoo import timm


class FeatureNetwork(torch.nn.Module):
    """From N x side x side x 3 bytes to N x features."""

    model: Any
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, backbone: Backbone, cache: Path) -> None:
        super().__init__()
        self.model = create_timm_model(backbone.name, backbone.side, cache)
        config = self.model.pretrained_cfg
        self.register_buffer("mean", 255 * torch.tensor(config["mean"])[:, None, None])
        self.register_buffer("spread", 255 * torch.tensor(config["std"])[:, None, None])
        self.eval().requires_grad_(False)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        x = (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.spread
        model: Any = self.model
        if isinstance(model, timm.models.ResNet):
            # The early stages' quadrants tell more about a scan than the last stage does.
            x = model.maxpool(model.act1(model.bn1(model.conv1(x))))
            stages = []
            for stage in map(model.get_submodule, ("layer1", "layer2", "layer3")):
                x = stage(x)
                stages.append(functional.adaptive_avg_pool2d(x, 2).flatten(1))
            return torch.cat(stages, 1).float().sqrt()
        if isinstance(model, timm.models.VisionTransformer):
            tokens = model.forward_features(x)
            return torch.cat([tokens[:, 0], tokens[:, model.num_prefix_tokens :].mean(1)], 1)
        if model.pretrained_cfg.get("fixed_input_size"):
            x = functional.interpolate(x, model.pretrained_cfg["input_size"][1:], mode="bicubic")
        return model.forward_head(model.forward_features(x), pre_logits=True)


def torch_runner(
    backbone: Backbone, cache: Path, device: str
) -> Callable[[np.ndarray], np.ndarray]:
    network = FeatureNetwork(backbone, cache).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    on_card = device != "cpu"
    # Threads take turns on a card, so that its memory does not grow with their number.
    turn = threading.Lock() if on_card else nullcontext()

    def run(pictures: np.ndarray) -> np.ndarray:
        batches = torch.from_numpy(pictures).split(256 if on_card else 32)
        with turn, torch.inference_mode(), torch.autocast("cuda", enabled=on_card):
            features = torch.cat([network(batch.to(device)) for batch in batches])
        return features.float().cpu().numpy()

    return run


def create_timm_model(name: str, side: int, cache: Path | None) -> Any:
    """Without its classifier; with the weights of `name`, unless `cache` is None."""
    file = cache and weights_file(name, cache)
    architecture = _architecture(file) if file and is_local(name) else name
    try:
        model: Any = timm.create_model(architecture, num_classes=0)
        if isinstance(model, timm.models.VisionTransformer):
            patch = model.patch_embed.patch_size[0]
            model.set_input_size((side // patch * patch,) * 2)
            model.patch_embed.strict_img_size = False
        if file is None:
            return model
        weights = load_file(file)
        if isinstance(model, timm.models.VisionTransformer):
            weights = timm.models.vision_transformer.checkpoint_filter_fn(weights, model)
        missing = model.load_state_dict(weights, strict=False).missing_keys
    except (RuntimeError, SafetensorError) as error:
        raise InputError(f"{name} does not load as {architecture}: {str(error)[:200]}") from None
    if missing:
        raise InputError(f"{name} does not load as {architecture}: it lacks {missing[0]!r}.")
    return model


def _architecture(file: Path) -> str:
    """From the file's name, or from the config.json that timm saves beside its weights."""
    config = file.with_name("config.json")
    name = file.stem
    if not timm.is_model(name) and config.exists():
        name = json.loads(config.read_bytes()).get("architecture", name)
    if not timm.is_model(name):
        raise InputError(
            f"Cannot tell the architecture of {file}. Name it after a timm model, as in "
            "resnet18.safetensors, or keep timm's config.json beside it."
        )
    return name
