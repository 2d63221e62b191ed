"""NRRD, MetaImage and enhanced DICOM, each against the same volume in a format read before."""

from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from samples import f1, texture, write_dicom, write_series

import labelaudit
from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels import companion_files, identify, read_image

VOLUME = np.stack([texture(n)[:20, :30] for n in range(5)]).astype(np.int16) * 4 - 100
SAGITTAL = (0, 0, -1, 1, 0, 0, 0, -1, 0)


def write_itk(name, values=VOLUME, direction=None, compress=False):
    volume = SimpleITK.GetImageFromArray(values, isVector=False)
    volume.SetSpacing((0.5, 2, 3, 1)[: values.ndim])
    if direction:
        volume.SetDirection(direction)
    SimpleITK.WriteImage(volume, str(name), compress)
    return Path(name)


def assert_alike(one, other):
    one, other = (read_image(Path(name), full=True) for name in (one, other))
    assert np.array_equal(one.pixels, other.pixels) and np.allclose(one.values, other.values)
    assert one.extent == pytest.approx(other.extent)


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
@pytest.mark.parametrize(
    "options",
    [{}, {"direction": SAGITTAL, "compress": True}, {"values": VOLUME[0]}],
    ids=["axial", "sagittal", "flat"],
)
def test_itk_s_formats_read_as_nifti(suffix, options):
    assert_alike(write_itk(f"v{suffix}", **options), write_itk("v.nii.gz", **options))


def test_a_slicer_file_in_ras_space_and_the_first_of_several_volumes():
    header = (
        "NRRD0004\ntype: short\ndimension: 3\nspace: right-anterior-superior\nsizes: 30 20 5\n"
        "space directions: (1,0,0) (0,2,0) (0,0,3)\nendian: big\nencoding: raw\n\n"
    )
    Path("v.NRRD").write_bytes(header.encode() + VOLUME.astype(">i2").tobytes())
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, np.diag([1, 2, 3, 1])), "v.nii")
    assert_alike("v.NRRD", "v.nii")
    assert_alike(write_itk("4d.mha", np.stack([VOLUME, 0 * VOLUME])), write_itk("3d.mha"))


def test_a_header_is_known_by_its_voxels():
    same, renamed, other = write_itk("a.mhd"), write_itk("b.mhd"), write_itk("c.mhd", VOLUME + 1)
    assert identify(same) == identify(renamed) != identify(other)
    assert companion_files(same) == [Path("a.raw")] and companion_files(write_itk("a.mha")) == []


@pytest.mark.parametrize("name", ["v.nrrd", "v.mha", "v.mhd"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_volume_that_is_cut_short_is_skipped(name, compress):
    file = (companion_files(write_itk(name, compress=compress)) or [Path(name)])[0]
    file.write_bytes(file.read_bytes()[:-1000])
    with pytest.raises(UnreadableError, match="truncated"):
        read_image(Path(name))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("v.raw", "gone.raw", "is missing"),
        ("v.raw", "../v.raw", "outside its own folder"),
        ("30 20 5", "3000 2000 5000", "limit"),
    ],
)
def test_a_bad_header_is_skipped_with_the_cause(old, new, cause):
    header = write_itk("v.mhd")
    header.write_text(header.read_text().replace(old, new))
    with pytest.raises(UnreadableError, match=cause):
        read_image(header)


def test_a_scan_of_headers_beside_their_voxel_files(digits):
    table = digits.table[:150]
    for row, (image, label) in enumerate(table[["image", "label"]].values):
        Path("set", label).mkdir(parents=True, exist_ok=True)
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(image), f"set/{label}/{row}.mhd")
    result = labelaudit.estimate_rate("set")
    wrong = [f"{label}/{row}.mhd" for row, label in table["label"][table["wrong"]].items()]
    assert result.skipped.empty and f1(result.suspects["id"], wrong) > 0.8


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return [dataset]


@pytest.mark.parametrize("phases", [False, True])
def test_each_frame_has_its_own_rescale_and_place(phases):
    groups, stored, cosines = [], [], [0, 1, 0, 0, 0, -1]
    for n in (3, 0, 4, 1, 2):
        rescale = {"RescaleSlope": 1 / (n + 1), "RescaleIntercept": -100 * n}
        place = {"ImagePositionPatient": [0 if phases else 2.5 * n, 0, 0]}
        turn, spacing = {"ImageOrientationPatient": cosines}, {"PixelSpacing": [2, 0.5]}
        stored.append((VOLUME[n] + 100 * n) * (n + 1))
        write_dicom(f"series/{n}", stored[-1], **rescale, **place, **turn, **spacing)
        groups += item(
            PixelValueTransformationSequence=item(**rescale),
            PlanePositionSequence=item(**place),
            PlaneOrientationSequence=item(**turn),
            PixelMeasuresSequence=item(**spacing),
        )
    write_dicom("frames.dcm", np.stack(stored), PerFrameFunctionalGroupsSequence=groups)
    if phases:
        values = read_image(Path("frames.dcm"), full=True).values.squeeze()
        assert np.allclose(values, VOLUME[[3, 0, 4, 1, 2]], atol=0.01)
    else:
        assert_alike("frames.dcm", "series")


@pytest.mark.parametrize("series", ["1.2.3", "1.2.4"])
def test_a_series_is_read_without_its_localizer(series):
    for folder in ("plain", "scouted"):
        write_series(folder, VOLUME, SeriesInstanceUID="1.2.3")
    scout = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
    kind = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    write_dicom("scouted/0", texture(9), SeriesInstanceUID=series, ImageType=kind, **scout)
    assert_alike("scouted", "plain")
