"""One frame's attributes, wherever its file keeps them."""

from functools import cached_property
from typing import Any

import numpy as np
from pydicom import Dataset

# Enhanced multi-frame files keep in functional groups what others keep at the top (PS3.3 C.7.6.16).
_GROUPS = {
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "WindowCenter": "FrameVOILUTSequence",
    "WindowWidth": "FrameVOILUTSequence",
    "VOILUTFunction": "FrameVOILUTSequence",
    "VOILUTSequence": "FrameVOILUTSequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
}


class Frame:
    def __init__(self, dicom: Dataset, number: int = 0) -> None:
        self.dicom, self._number = dicom, number

    @cached_property
    def _groups(self) -> list[Dataset]:
        own = self.dicom.get("PerFrameFunctionalGroupsSequence") or []
        shared = self.dicom.get("SharedFunctionalGroupsSequence") or []
        return [*([own[self._number]] if self._number < len(own) else []), *shared]

    def get(self, name: str) -> Any:
        for group in self._groups if name in _GROUPS else ():
            if items := group.get(_GROUPS[name]):
                return items[0].get(name)
        return self.dicom.get(name)

    def number(self, name: str) -> float | None:
        """The first, where there are several."""
        value = self.get(name)
        if value is None or value == "":
            return None
        return float(value if isinstance(value, float) else np.ravel(value)[0])

    @property
    def is_localizer(self) -> bool:
        return "LOCALIZER" in (self.get("ImageType") or ())
