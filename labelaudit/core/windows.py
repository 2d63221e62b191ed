"""The values of --window, which says how deep pixels become 256 grey levels."""

import math

from labelaudit.core.errors import InputError, some

AUTO, CT, RANGE = "auto", "ct", "range"
# Centre and width in Hounsfield units, as radiologists set them.
PRESETS = {
    "soft-tissue": "40,400",
    "lung": "-600,1500",
    "bone": "400,1800",
    "brain": "40,80",
    "liver": "60,160",
}


def parse_window(window: str) -> str:
    """auto, ct, range or "CENTRE,WIDTH", spelt one way, since it is part of the cache's key."""
    if window in (AUTO, CT, RANGE):
        return window
    try:
        centre, width = map(float, PRESETS.get(str(window), str(window)).split(","))
    except ValueError:
        centre = width = math.nan
    if not (math.isfinite(centre + width) and width > 0):
        raise InputError(
            f"--window is one of {some([AUTO, CT, RANGE, *PRESETS])}, or a centre and a positive "
            f"width such as '40,400', not {window!r}."
        )
    return f"{centre:.10g},{width:.10g}"
