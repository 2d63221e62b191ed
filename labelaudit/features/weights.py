"""Pretrained weights: the only thing that labelaudit ever downloads."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from labelaudit.core.errors import InputError
from labelaudit.core.files import make_folder, replacing
from labelaudit.features.cache import WEIGHTS
from labelaudit.features.encoders import DEFAULT_NETWORKS


def is_local(name: str) -> bool:
    return Path(name).exists() or name.endswith((".safetensors", ".pt", ".pth", ".bin", ".ckpt"))


def weights_file(name: str, cache: Path) -> Path:
    """The weights of a timm name, fetched into the cache if need be, or the user's own file."""
    if is_local(name):
        file = Path(name) / "model.safetensors" if Path(name).is_dir() else Path(name)
        if file.suffix != ".safetensors":
            raise InputError(
                f"--encoder {file} is not a .safetensors file. Pickled weights can run code, so "
                "they are not loaded; convert them with safetensors.torch.save_file."
            )
        if not file.is_file():
            raise InputError(f"The encoder {file} does not exist. Give its path with --encoder.")
        return file
    file = cache / WEIGHTS / f"{name.replace('/', '--')}.safetensors"
    if not file.exists():
        downloaded = _download(name, cache)
        make_folder(file.parent)
        with replacing(file) as scratch:
            shutil.copyfile(downloaded, scratch)
    return file


def fingerprint(name: str, cache: Path) -> str:
    """Names the weights in cache keys: a user's file by its content, since it may change."""
    if not is_local(name):
        return name
    with weights_file(name, cache).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(name: str, cache: Path) -> str:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True  # The caller may have imported it before us.
    repository = f"timm/{name}"
    if name not in DEFAULT_NETWORKS:
        from labelaudit.features.zoo import timm

        try:
            config: Any = timm.get_pretrained_cfg(name, allow_unregistered=False)
            repository = config.hf_hub_id.rstrip("/")
        except (RuntimeError, AttributeError):
            raise InputError(
                f"{name!r} is neither a file nor a pretrained model that timm knows."
            ) from None
    if isinstance(found := try_to_load_from_cache(repository, "model.safetensors"), str):
        return found
    try:
        return hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # Each way of being offline has its own kind of error.
        option = "" if name in DEFAULT_NETWORKS else f" --encoder {name}"
        raise InputError(
            f"The weights of {name} are not in {cache}, and could not be downloaded from "
            f"huggingface.co ({type(error).__name__}). On a machine with a network, run "
            f"`labelaudit cache fetch{option} --cache-dir DIR`, copy DIR here, and pass "
            "--cache-dir DIR. Or give --encoder a local .safetensors file."
        ) from None
