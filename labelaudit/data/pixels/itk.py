"""NRRD and MetaImage. Of a 4D file or one of several components, the first volume is read."""

import math
import threading
from pathlib import Path

import numpy as np
import SimpleITK

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.detached import voxel_files
from labelaudit.data.pixels.image import Image, check_size
from labelaudit.data.pixels.orientation import LPS_TO_RAS
from labelaudit.data.pixels.voxels import from_voxels

_nrrd = threading.Lock()  # Its library keeps errors and the locale in globals.


def read_itk(path: Path, window: str, full: bool) -> Image:
    if not all(file.is_file() for file in voxel_files(path)):
        raise UnreadableError("the voxel file that its header names is missing")
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    with _nrrd if is_nrrd else threading.Lock():
        reader.ReadImageInformation()
        columns, rows, *rest = reader.GetSize()
        check_size(math.prod(rest) * reader.GetNumberOfComponents(), rows, columns)
        volume = reader.Execute()
    size, channels = (*volume.GetSize(), 1)[:3], volume.GetNumberOfComponentsPerPixel()
    values = SimpleITK.GetArrayViewFromImage(volume).reshape(-1, *size[::-1], channels)[0]
    is_colour = channels in (3, 4) and values.dtype == np.uint8
    values = values[..., : 3 if is_colour else 1].transpose(2, 1, 0, 3)
    # The view ends with `volume`, and a full image keeps its values.
    return from_voxels(values.copy("K") if full else values, _affine(volume), window, full)


def _affine(volume: SimpleITK.Image) -> np.ndarray:
    axes = volume.GetDimension()
    steps = np.reshape(volume.GetDirection(), (axes, axes)) * volume.GetSpacing()
    affine = np.eye(4)
    affine[: min(axes, 3), : min(axes, 3)] = steps[:3, :3]
    return LPS_TO_RAS @ affine
