"""Pretrained weights and their configs: the only things that labelaudit ever downloads."""

import errno
import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from labelaudit.core.errors import InputError
from labelaudit.core.files import make_folder, replacing
from labelaudit.features.cache import WEIGHTS
from labelaudit.features.encoders.spec import DEFAULT_NETWORKS

_HUB = ("hf-hub:", "hf_hub:")
_MODEL, _CONFIG = "model.safetensors", "config.json"
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


def is_local(name: str) -> bool:
    suffixes = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")
    return not name.startswith(_HUB) and (Path(name).exists() or name.endswith(suffixes))


def weights_file(name: str, cache: Path) -> Path:
    """The user's own file, or the weights of a name, fetched into the cache if need be."""
    if not is_local(name):
        if name.startswith(_HUB):
            _cached(name, _CONFIG, cache)
        return _cached(name, _MODEL, cache)
    file = Path(name) / _MODEL if Path(name).is_dir() else Path(name)
    if file.suffix != ".safetensors":
        raise InputError(
            f"--encoder {file} is not a .safetensors file. Pickled weights can run code, so "
            "they are not loaded; convert them with safetensors.torch.save_file."
        )
    if not file.is_file():
        raise InputError(f"The encoder {file} does not exist. Give its path with --encoder.")
    if fault := _fault(file):
        raise InputError(f"{file} is truncated or damaged ({fault}). Copy or download it again.")
    return file


def fingerprint(name: str, cache: Path) -> str:
    """A timm name stands for fixed weights. A file or a repository may change, so it is hashed."""
    if not (is_local(name) or name.startswith(_HUB)):
        return name
    with weights_file(name, cache).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_config(name: str, cache: Path) -> str:
    """timm's config.json for these weights. Where there is none, one with just the architecture."""
    if name.startswith(_HUB):
        config = _parse(_cached(name, _CONFIG, cache))
        if "architecture" not in config:
            raise InputError(f"{name} is not a timm model: its config.json names no architecture.")
    elif is_local(name):
        file = weights_file(name, cache)
        config = _parse(file.with_name(_CONFIG))
        named = str(config.get("architecture")).split(".")[0]
        # A config.json in the same folder may be another model's.
        if "architecture" not in config or (named != file.stem.split(".")[0] and _is_named(file)):
            config = {"architecture": file.stem}
    else:
        config = {"architecture": name}
    kept = {key: value for key, value in config.items() if not key.startswith("label_")}
    return json.dumps(kept, sort_keys=True)


def bare_config(name: str, cache: Path) -> str:
    """The architecture alone, by the file's name before its config."""
    if is_local(name) and _is_named(file := weights_file(name, cache)):
        return json.dumps({"architecture": file.stem})
    return json.dumps({"architecture": json.loads(read_config(name, cache))["architecture"]})


def _is_named(file: Path) -> bool:
    """After a timm architecture."""
    if file.name == _MODEL:
        return False
    from labelaudit.features.encoders.zoo import timm

    return timm.is_model(file.stem)


def _parse(config: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(config.read_bytes())) if config.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {config} as timm's config: {error}.") from None


def _fault(file: Path) -> str | None:
    """A safetensors header states the file's length, so a truncated one shows at once."""
    try:
        if file.suffix == ".json":
            json.loads(file.read_bytes())
        else:
            safe_open(file, "np")
    except (OSError, ValueError, SafetensorError) as error:
        return str(error)
    return None


def _cached(name: str, part: str, cache: Path) -> Path:
    """A damaged copy is fetched again."""
    stem = name.replace("/", "--").replace(":", "--")
    file = cache / WEIGHTS / f"{stem}{Path(part).suffix}"
    if _fault(file):
        state = "truncated or damaged" if file.exists() else "not"
        downloaded = _download(name, part, f"The weights of {name} are {state} in {cache}")
        make_folder(file.parent)
        with replacing(file) as scratch:
            shutil.copyfile(downloaded, scratch)
    return file


def _repository(name: str) -> tuple[str, str | None]:
    """And its revision."""
    if name.startswith(_HUB):
        repository, _, revision = name.partition(":")[2].partition("@")
        return repository, revision or None
    if name in DEFAULT_NETWORKS:
        return f"timm/{name}", None
    from labelaudit.features.encoders.zoo import timm

    try:
        config: Any = timm.get_pretrained_cfg(name, allow_unregistered=False)
        return config.hf_hub_id.rstrip("/"), None
    except (RuntimeError, AttributeError):
        raise InputError(
            f"{name!r} is neither a file nor a pretrained model that timm knows. A repository on "
            "Hugging Face is named hf-hub:OWNER/NAME."
        ) from None


def _download(name: str, part: str, lack: str) -> str:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True  # The caller may have imported it before us.
    # Mirrors ask for a timeout of years, which overflows the wait for a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    repository, revision = _repository(name)
    try:
        found = try_to_load_from_cache(repository, part, revision=revision)
        if not isinstance(found, str) or _fault(Path(found)):
            again = isinstance(found, str)
            found = hf_hub_download(repository, part, revision=revision, force_download=again)
    except Exception as error:  # Each way of being offline has its own kind of error.
        raise InputError(f"{lack}, and {_cause(error, name, repository, part)}") from None
    if fault := _fault(Path(found)):
        raise InputError(f"{lack}, and the download is damaged ({fault}). Try again.")
    return found


def _cause(error: BaseException, name: str, repository: str, part: str) -> str:
    """Why a download failed, and what to do."""
    from huggingface_hub import constants, errors

    if isinstance(error, errors.GatedRepoError):
        return (
            f"the model is gated. Ask for access at huggingface.co/{repository}, then set "
            "HF_TOKEN or run `hf auth login`."
        )
    missing = (
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.HFValidationError,
    )
    if isinstance(error, missing):
        return f"huggingface.co has no {name}. Check the name; if it is private, set HF_TOKEN."
    if isinstance(error, errors.EntryNotFoundError) and not isinstance(error, FileNotFoundError):
        return f"{repository} has no {part}. It takes a timm model with safetensors weights."
    # Downloads by Xet report a full disk in words only.
    if getattr(error, "errno", None) in _DISK_ERRORS or "No space left" in str(error):
        return (
            f"cannot be written in {constants.HF_HUB_CACHE}: {error}. Free some space, or set "
            "HF_HUB_CACHE to another folder."
        )
    option = "" if name in DEFAULT_NETWORKS else f" --encoder {name}"
    return (
        f"could not be downloaded from huggingface.co ({type(error).__name__}). On a machine with "
        f"a network, run `labelaudit cache fetch{option} --cache-dir DIR`, copy DIR here, and pass "
        "--cache-dir DIR. Or give --encoder a local .safetensors file."
    )
