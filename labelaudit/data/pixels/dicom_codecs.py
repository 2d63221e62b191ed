"""A pydicom decoding plugin for JPEG, JPEG-LS and JPEG 2000, by way of imagecodecs.

pydicom would otherwise prefer GDCM, if installed, which aborts the process on a bad stream.
"""

import io
from typing import Any

import numpy as np
from imagecodecs import jpeg2k_decode, jpeg8_decode, jpegls_decode
from PIL import Image as Pillow
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

PLUGIN = "labelaudit"
_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
_JPEG_2000 = (
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
)
SYNTAXES = (*_JPEG, *_JPEG_LS, *_JPEG_2000)
_END_OF_IMAGE = b"\xff\xd9"


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(stream: bytes, header: DecodeRunner) -> bytes:
    """Raises if the stream is damaged, or is not the picture that the header describes."""
    shape = (header.rows, header.columns, header.samples_per_pixel)
    # The header's size has been checked, so a stream that claims more finds no room.
    room: Any = bytearray(int(np.prod(shape)) * header.pixel_dtype.itemsize)
    if header.transfer_syntax in _JPEG:
        if _END_OF_IMAGE not in stream:  # libjpeg would fill the rest with grey.
            raise ValueError("truncated")
        space = "RGB" if shape[2] == 3 else None  # The same in and out: pydicom converts colours.
        frame = jpeg8_decode(stream, colorspace=space, outcolorspace=space, out=room)
    elif header.transfer_syntax in _JPEG_LS:
        frame = jpegls_decode(stream, out=room)
    else:
        # OpenJPEG allocates for itself, so Pillow reads the size first.
        if Pillow.open(io.BytesIO(stream), formats=["JPEG2000"]).size != shape[1::-1]:
            raise ValueError("not the header's size")
        frame = jpeg2k_decode(stream, out=room)
    if np.atleast_3d(frame).shape != shape:
        raise ValueError("not the header's size")
    header.set_option("planar_configuration", 0)
    return frame.astype(header.pixel_dtype, copy=False).tobytes()


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode_frame.__name__))
