import struct
import zlib
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image
from samples import f1, texture, write_dicom, write_series

import labelaudit
from labelaudit.core.errors import UnreadableError
from labelaudit.data.noise import plant_noise
from labelaudit.data.pixels import read_image

GREY, COLOUR = texture(1)[:48], texture(2, colour=True)[:48]
DEEP = GREY.astype(np.uint16) * 16
VOLUME = np.stack([texture(n)[:20, :30] for n in range(3)])


def pixels(name):
    return read_image(Path(name)).pixels.squeeze().astype(int)


def assert_shows(name, expected, tolerance=0.5):
    assert pixels(name).shape == expected.shape
    assert np.abs(pixels(name) - expected).mean() <= tolerance


@pytest.mark.parametrize(
    ("name", "stored", "shown", "tolerance"),
    [
        ("a.PNG", GREY, GREY, 0),
        ("a.png", DEEP, GREY, 0.5),
        ("a.tif", DEEP.astype(">u2"), GREY, 0.5),
        ("a.tiff", GREY.astype(np.float32) / 99 - 1, GREY, 0.5),
        ("a.bmp", COLOUR, COLOUR, 0),
        ("a.JPG", COLOUR, COLOUR, 9),
        ("a.webp", COLOUR, COLOUR, 9),
        ("a.gif", COLOUR, COLOUR, 12),
    ],
)
def test_rasters(name, stored, shown, tolerance):
    Image.fromarray(stored).save(name)
    assert_shows(name, shown, tolerance)


def test_orientation_alpha_and_cmyk():
    exif = Image.Exif()
    exif[274] = 6
    for name in ("turned.png", "turned.tif"):
        Image.fromarray(np.rot90(COLOUR)).save(name, exif=exif)
        assert_shows(name, COLOUR)
    Image.fromarray(COLOUR).convert("CMYK").save("print.tif")
    assert_shows("print.tif", COLOUR)
    Image.fromarray(np.dstack([COLOUR, (GREY > 128) * np.uint8(255)])).save("cut.png")
    assert_shows("cut.png", COLOUR * (GREY > 128)[..., None])
    Image.fromarray(np.dstack([0 * GREY, GREY])).save("ink.png")
    assert_shows("ink.png", np.dstack([255 - GREY] * 3))


def test_a_hot_pixel_does_not_black_out_the_rest():
    hot = DEEP.copy()
    hot[0, 0] = 65535
    assert read_image(hot).pixels.std() > 0.5 * GREY.std()


def test_dicom_rescale_window_and_inversion():
    write_dicom("plain", DEEP)
    write_dicom("inverted.DCM", 4080 - DEEP, "MONOCHROME1")
    assert_shows("plain", GREY)
    assert_shows("inverted.DCM", GREY)
    window = {"WindowCenter": [40, 0], "WindowWidth": [2000, 5]}
    write_dicom("ct.dcm", DEEP, RescaleSlope=0.5, RescaleIntercept=-1000, **window)
    assert_shows("ct.dcm", ((DEEP * 0.5 - 1000 - 39.5) / 1999 + 0.5).clip(0, 1) * 255)


def test_dicom_padding_and_bits_above_those_stored():
    padded = np.pad(DEEP.astype(np.int16), 10, constant_values=-30000)
    write_dicom("padded.dcm", padded, PixelPaddingValue=-30000)
    assert_shows("padded.dcm", np.pad(GREY, 10))
    write_dicom(
        "overlaid.dcm", DEEP | (GREY % 2).astype(np.uint16) << 15, BitsStored=12, HighBit=11
    )
    assert_shows("overlaid.dcm", GREY)


def test_every_form_of_a_volume_reads_alike_and_three_slices_are_not_colour():
    np.save("v.npy", VOLUME.astype(np.float32))
    first, *rest = map(Image.fromarray, VOLUME)
    first.save("v.tif", save_all=True, append_images=rest)
    write_series("series", VOLUME.astype(np.int16) * 4 - 100)
    write_dicom("frames.dcm", VOLUME)
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, np.diag([-1, -1, 1, 1])), "lps.nii")
    nibabel.save(nibabel.Nifti1Image(VOLUME.T[::-1, ::-1], np.eye(4)), "ras.nii.gz")
    timed = np.stack([VOLUME.T, 0 * VOLUME.T], axis=3)
    nibabel.save(nibabel.Nifti2Image(timed, np.diag([-1, -1, 1, 1])), "4d.nii")
    for name in ("v.npy", "v.tif", "series", "frames.dcm", "lps.nii", "ras.nii.gz", "4d.nii"):
        assert_shows(name, VOLUME)


def test_voxel_spacing_and_nan():
    values = VOLUME.T.astype(np.float32)
    values[0, 0, 0] = np.nan
    nibabel.save(nibabel.Nifti1Image(values, np.diag([-0.5, -2, 5, 1])), "v.nii")
    assert_shows("v.nii", VOLUME)
    assert read_image(Path("v.nii")).extent == (15, 40, 15)
    write_series("series", VOLUME, PixelSpacing=[2, 0.5])
    assert read_image(Path("series")).extent == (3, 40, 15)


def test_series_are_never_merged_or_chosen_between():
    for seed in range(2):
        write_series("two", VOLUME, seed)
        write_series("phases", VOLUME, seed, SeriesInstanceUID="1.2.3")
    with pytest.raises(UnreadableError, match="2 DICOM series"):
        pixels("two")
    with pytest.raises(UnreadableError, match="share a position"):
        pixels("phases")


def test_oversized_images_are_refused_from_their_headers():
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 0, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    write_dicom("huge.dcm", GREY, NumberOfFrames=10**6)
    nifti = nibabel.Nifti1Header()
    nifti.set_data_shape((2000, 2000, 2000))
    Path("huge.nii").write_bytes(nifti.binaryblock + bytes(100))
    for name in ("huge.png", "huge.dcm", "huge.nii"):
        with pytest.raises(UnreadableError, match="limit"):
            pixels(name)


def test_patient_ids_group_samples_and_reach_no_output(cli, digits, cache):
    for row, (image, label) in enumerate(digits.table[["image", "label"]].values[:200]):
        write_dicom(
            f"set/{label}/{row}", image, PatientID=f"SECRET{row // 2}", PatientName="SECRET"
        )
    printed = cli("scan", "set")
    groups = labelaudit.estimate_rate("set").scores["group"]
    assert sorted(groups.astype(int)) == sorted([*range(1, 101)] * 2)
    assert "SECRET" not in printed.out + printed.err
    for file in (*Path("labelaudit-out").iterdir(), *cache.glob("features/*")):
        assert b"SECRET" not in file.read_bytes()


@pytest.mark.parametrize(
    ("first", "second", "patients"),
    [
        ({"IssuerOfPatientID": "A"}, {"IssuerOfPatientID": "B"}, 60),
        ({"PatientBirthDate": "19500101"}, {"PatientBirthDate": "19610203"}, 60),
        ({"PatientSex": "F"}, {"PatientSex": "M"}, 60),
        ({"IssuerOfPatientID": "A", "PatientBirthDate": "19500101", "PatientSex": "F"}, {}, 30),
        ({"InstitutionName": "St Mary"}, {"InstitutionName": "ST MARYS"}, 30),
    ],
)
def test_one_id_is_two_patients_only_if_the_headers_say_so(digits, first, second, patients):
    for row, (image, label) in enumerate(digits.table[["image", "label"]].values[:60]):
        header = second if row % 2 else first
        write_dicom(f"set/{label}/{row}", image, PatientID=f"{row // 2:03}", **header)
    groups = labelaudit.estimate_rate("set").scores["group"]
    assert set(groups.astype(int)) == set(range(1, patients + 1))


def test_the_probe_sees_inside_a_volume():
    """Both classes have the same three projections."""
    rng, truth = np.random.default_rng(0), np.arange(60) % 2
    labels = plant_noise(truth, 0.1, "symmetric", rng)
    checks = 80 * (-1) ** (np.indices((12, 12, 12)) // 2).sum(axis=0)
    for row, label in enumerate(labels):
        write_series(
            f"set/{label}/{row}",
            (rng.normal(500, 40, checks.shape) + truth[row] * checks).astype(np.int16),
        )
    suspects = labelaudit.scan("set").suspects["id"]
    assert f1(suspects, [f"{labels[row]}/{row}" for row in np.flatnonzero(labels != truth)]) > 0.9


def test_large_images_keep_their_proportions():
    wide = np.tile(GREY, (20, 30))
    Image.fromarray(wide).save("wide.png")
    write_dicom("wide.dcm", wide)
    assert pixels("wide.png").shape == pixels("wide.dcm").shape == (480, 960)


def test_a_large_colour_profile_and_a_mistyped_exif_tag():
    Image.fromarray(COLOUR).save("profiled.png", icc_profile=bytes(1_500_000))
    assert_shows("profiled.png", COLOUR)
    # Orientation 6, and an XResolution that is text instead of a fraction.
    tags = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray(np.rot90(COLOUR)).save("turned.jpg", exif=exif, quality=95)
    assert_shows("turned.jpg", COLOUR, 9)
    assert read_image(Path("turned.jpg"), full=True).pixels.shape[1:] == COLOUR.shape


@pytest.mark.parametrize("stored", [65535 - DEEP, 1 - GREY.astype(np.float32), 255 - GREY])
@pytest.mark.parametrize("pages", [1, 2])
def test_white_is_zero(stored, pages):
    tiff = imagecodecs.tiff_encode(np.stack([stored] * pages).squeeze(), photometric="miniswhite")
    Path("a.tif").write_bytes(tiff)
    assert_shows("a.tif", np.stack([GREY] * pages).squeeze())


@pytest.mark.parametrize(
    ("function", "shown"),
    [
        ("SIGMOID", 1 / (1 + np.exp(-4 * (DEEP - 2000.0) / 1000))),
        ("LINEAR_EXACT", ((DEEP - 2000.0) / 1000 + 0.5).clip(0, 1)),
    ],
)
def test_dicom_window_functions(function, shown):
    write_dicom("a.dcm", DEEP, WindowCenter=2000, WindowWidth=1000, VOILUTFunction=function)
    assert_shows("a.dcm", 255 * shown)


@pytest.mark.parametrize(("bits", "dtype"), [(8, "u1"), (8, "<u2"), (16, "<u2")])
def test_dicom_voi_tables_of_many_entries(bits, dtype):
    curve = np.linspace(0, 1, 3000) ** 0.5
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [3000, 500, bits])
    table.add_new("LUTData", "OW", np.rint(curve * (2**bits - 1)).astype(dtype).tobytes())
    write_dicom("a.dcm", DEEP, VOILUTSequence=[table])
    assert_shows("a.dcm", 255 * curve[(DEEP.astype(int) - 500).clip(0, 2999)])
