"""timm, which cannot be imported where torch and torchvision come from different builds."""

from labelaudit.core.errors import InputError

try:
    import timm
except RuntimeError as error:
    raise InputError(
        f"The installed torch and torchvision do not work together ({error}). Uninstall both, and "
        "install them with one command, as pytorch.org/get-started/locally describes."
    ) from None

__all__ = ["timm"]
