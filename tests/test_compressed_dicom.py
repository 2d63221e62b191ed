from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from samples import texture, write_dicom

import labelaudit
from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels import read_image

GREY, COLOUR = texture(1)[:48], texture(2, colour=True)[:48]
DEEP = GREY.astype(np.uint16) * 16
ENCODERS = {
    uid.JPEGBaseline8Bit: partial(imagecodecs.jpeg8_encode, level=98),
    uid.JPEGExtended12Bit: partial(imagecodecs.jpeg8_encode, level=98, bitspersample=12),
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k"),
    uid.HTJ2KLossless: partial(imagecodecs.htj2k_encode, reversible=True),
}


def compressed(syntax, pixels=None, *, path="a.dcm", keep=1.0, **attributes):
    if pixels is None:
        pixels = GREY if syntax == uid.JPEGBaseline8Bit else DEEP
    write_dicom(path, pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2")
    dicom = pydicom.dcmread(path)
    stream = bytes(ENCODERS[syntax](pixels))
    dicom.PixelData = encapsulate([stream[: int(keep * len(stream))]])
    dicom["PixelData"].VR = "OB"
    dicom.file_meta.TransferSyntaxUID = syntax
    dicom.update(attributes)
    dicom.save_as(path)
    return Path(path)


def assert_shows(file, expected, tolerance=1):
    assert np.abs(read_image(file).pixels.squeeze() - expected.astype(int)).mean() < tolerance


@pytest.mark.parametrize("syntax", ENCODERS)
def test_grey(syntax):
    assert_shows(compressed(syntax), GREY)


@pytest.mark.parametrize(
    ("syntax", "photometric"),
    [
        (uid.JPEGBaseline8Bit, "YBR_FULL_422"),
        (uid.JPEGLSLossless, "RGB"),
        (uid.JPEG2000Lossless, "YBR_RCT"),
    ],
)
def test_colour(syntax, photometric):
    assert_shows(compressed(syntax, COLOUR, PhotometricInterpretation=photometric), COLOUR, 8)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_signed_values_in_an_unsigned_stream(syntax):
    signed = (DEEP.astype(np.int16) - 100).view(np.uint16)
    assert_shows(compressed(syntax, signed, PixelRepresentation=1), GREY)


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize(
    "fault",
    [
        {"Rows": 24},
        {"Rows": 96},
        {"Rows": 64, "Columns": 48},
        {"SamplesPerPixel": 3, "PlanarConfiguration": 0, "PhotometricInterpretation": "RGB"},
        {"NumberOfFrames": 2},
        {"keep": 0.6},
        {"keep": 0.01},
    ],
    ids=str,
)
def test_a_stream_that_is_not_what_the_header_says_is_refused(syntax, fault):
    with pytest.raises(UnreadableError, match="damaged"):
        read_image(compressed(syntax, **fault))


def test_a_scan_lists_it_and_goes_on(manifest):
    bad = manifest.parent / "one" / "bad.dcm"
    compressed(uid.JPEGLSLossless, path=bad, BitsAllocated=8, BitsStored=8, HighBit=7)
    manifest.write_text(manifest.read_text() + "one/bad.dcm,one\n")
    skipped = dict(labelaudit.estimate_rate(manifest).skipped.values)
    assert "disagree with its header" in skipped["one/bad.dcm"]


def test_video_is_skipped_as_unsupported_and_not_as_damaged():
    dicom = pydicom.dcmread(compressed(uid.JPEGBaseline8Bit))
    dicom.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    dicom.save_as("video.dcm")
    with pytest.raises(UnreadableError, match=r"not supported \(MPEG-4"):
        read_image(Path("video.dcm"))
