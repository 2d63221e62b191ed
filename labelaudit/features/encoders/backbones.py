"""From the name of a network to its full description."""

import json
from dataclasses import replace
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.features.cache import Store, make_cache
from labelaudit.features.encoders.defaults import Choice
from labelaudit.features.encoders.spec import DINO, RESNET, Backbone, Readout
from labelaudit.features.encoders.weights import bare_config, fingerprint, read_config

# Stated here, since asking the network takes seconds of importing PyTorch.
_WIDTHS: dict[Readout, tuple[int, ...]] = {
    "quadrants": (256, 512, 1024),
    "mean-and-max": (256, 512, 1024),
    "middle-blocks": (768, 768, 768),
    "class-and-mean": (768,),
}
_READOUTS: dict[str, Readout] = {RESNET: "quadrants", DINO: "class-and-mean"}


def find_backbone(choice: Choice, cache: Path, config: str | None = None) -> Backbone:
    """`config` stands in for the weights' own."""
    name, side = choice.name, choice.side
    identity = (fingerprint(name, cache), config or read_config(name, cache), side)
    if name in _READOUTS:
        own = choice.readout or _READOUTS[name]
        # int8 doubles a CPU's speed, and its accuracy is measured only for these networks.
        return Backbone(name, *identity, own, _WIDTHS[own], "int8", choice.weight)
    store, key = Store(cache, "readouts"), repr(identity).encode()
    if not (known := store.read([key])):
        from labelaudit.features.encoders.network import default_readout

        known = {key: json.dumps(default_readout(name, identity[1], side, cache)).encode()}
        store.write(known)
    readout, widths = json.loads(known[key])
    return Backbone(name, *identity, readout, tuple(widths))


def restore_backbone(stored: Backbone, name: str, cache: Path) -> Backbone:
    """A model's backbone, whose weights are now at `name`. They may have moved, but not changed."""
    make_cache(cache)
    if fingerprint(name, cache) != stored.fingerprint:
        raise InputError(
            f"{name} does not hold the weights that the model was trained on, which came from "
            f"{stored.name}. Give those with --encoder, or retrain."
        )
    if stored.config:
        return replace(stored, name=name)
    # Format 1 stored no config, and took nothing from one but the architecture.
    found = find_backbone(Choice(name, stored.side), cache, bare_config(name, cache))
    return replace(found, precision=stored.precision)
