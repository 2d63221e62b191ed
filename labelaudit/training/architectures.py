"""Networks for 2D and 3D. Each takes channels-first pixels from 0 to 1."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from labelaudit.core.errors import InputError
from labelaudit.training.plan import Plan


def build_network(plan: Plan, classes: int, cache: Path | None = None) -> nn.Module:
    """A timm model starts from pretrained weights, fetched into `cache`, unless that is None."""
    if not plan.pretrained:
        build = _compact if plan.architecture == "compact" else _resnet18
        return build(3 if plan.volumes else 2, classes)
    if plan.volumes:
        raise InputError(f"--architecture {plan.architecture} is 2D. Use compact or resnet18.")
    return _Timm(plan, classes, cache)


def input_side(plan: Plan) -> int:
    """The plan's, unless a timm model takes one size alone, as Swin, MaxViT and BEiT do."""
    from labelaudit.features.encoders.network import create_timm_model

    with torch.device("meta"):
        outline = create_timm_model(plan.architecture, plan.config, plan.side, None)
    return max(_fixed_size(outline) or [plan.side])


def _fixed_size(model: Any) -> tuple[int, ...] | None:
    """A plain vision transformer is built for the plan's size, whatever its config says."""
    config, embedding = model.pretrained_cfg, getattr(model, "patch_embed", None)
    if not config.get("fixed_input_size") or not getattr(embedding, "strict_img_size", True):
        return None
    return tuple(config["input_size"][1:])


def _conv(
    dims: int, inputs: int, outputs: int, size: int = 3, stride: int | tuple = 1
) -> nn.Module:
    conv, norm = (nn.Conv2d, nn.BatchNorm2d) if dims == 2 else (nn.Conv3d, nn.BatchNorm3d)
    return nn.Sequential(conv(inputs, outputs, size, stride, size // 2, bias=False), norm(outputs))


def _pooled_linear(dims: int, grid: int, width: int, classes: int) -> list[nn.Module]:
    pool = nn.AdaptiveAvgPool2d(grid) if dims == 2 else nn.AdaptiveAvgPool3d(grid)
    return [pool, nn.Flatten(), nn.Linear(width * grid**dims, classes)]


def _compact(dims: int, classes: int) -> nn.Module:
    """Four narrow convolutions, three of them strided, for a CPU."""
    widths = (3, 16, 32, 32, 64) if dims == 2 else (1, 8, 16, 16, 32)
    layers: list[nn.Module] = [_Levelled()]
    for inputs, outputs, stride in zip(widths, widths[1:], (2, 2, 1, 2), strict=False):
        layers += [_conv(dims, inputs, outputs, stride=stride), nn.ReLU(inplace=True)]
    *pooling, linear = _pooled_linear(dims, 2, widths[-1], classes)
    return nn.Sequential(*layers, *pooling, nn.Dropout(0.3), linear)


class _Levelled(nn.Module):
    """Evens out brightness and contrast, but not wholly, since they can carry the label."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        axes = tuple(range(1, x.ndim))
        mean = x.mean(axes, keepdim=True)
        spread = (x - mean).square().mean(axes, keepdim=True).sqrt()
        return (x - 0.9 * mean) / (spread + 0.02)


def _resnet18(dims: int, classes: int) -> nn.Module:
    """As in Li and Tarroni's release: a light stem in 2D, and the usual one in 3D."""
    layers: list[nn.Module] = [_conv(2, 3, 64), nn.ReLU()]
    if dims == 3:
        layers = [_conv(3, 1, 64, 7, (2, 2, 1)), nn.ReLU(), nn.MaxPool3d(3, 2, 1)]
    for inputs, outputs in ((64, 64), (64, 128), (128, 256), (256, 512)):
        layers += [_Block(dims, inputs, outputs), _Block(dims, outputs, outputs)]
    return nn.Sequential(*layers, *_pooled_linear(dims, 1, 512, classes))


class _Block(nn.Module):
    def __init__(self, dims: int, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            _conv(dims, inputs, outputs, stride=stride), nn.ReLU(), _conv(dims, outputs, outputs)
        )
        self.shortcut = _conv(dims, inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.body(x) + self.shortcut(x)).relu()


class _Timm(nn.Module):
    def __init__(self, plan: Plan, classes: int, cache: Path | None) -> None:
        from labelaudit.features.encoders.network import create_timm_model, in_channels_of

        super().__init__()
        self.body = create_timm_model(plan.architecture, plan.config, plan.side, cache)
        self.body.reset_classifier(classes)
        self._in_channels_of = in_channels_of
        config = self.body.pretrained_cfg
        self.mean, self.spread = (
            nn.Buffer(torch.tensor(config[k])[:, None, None]) for k in ("mean", "std")
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if (size := _fixed_size(self.body)) and size != x.shape[2:]:  # It is not square.
            x = functional.interpolate(x, size, mode="bilinear", antialias=True)
        return self.body(self._in_channels_of(self.body, (x - self.mean) / self.spread))
