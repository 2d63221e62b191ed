"""Where a sample's pixels lie, and what can be learnt of them without decoding."""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import UnreadableError

# A file, a folder of DICOM slices, a file embedded in a table, or a row of an archive.
Source = Path | bytes | np.ndarray

_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "icon\r"}
_NOTES = {"dicomdir", "license", "readme"}
_NOT_IMAGES = {
    ".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".csv", ".tsv", ".parquet", ".xlsx", ".log",
    ".html", ".py", ".ipynb", ".zip", ".bval", ".bvec", ".dvc",
}  # fmt: skip
_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_OTHER_SUFFIXES = (".png", ".jpg", ".jpeg", ".npy", ".nii", ".nii.gz")
_PATIENT = ("PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex")


@dataclass(frozen=True)
class Identity:
    digest: bytes
    patient: str = ""  # The values of _PATIENT, joined by DICOM's own separator. Blank with no id.


def is_clutter(name: str) -> bool:
    """What operating systems and editors leave behind."""
    return name.startswith(".") or name.lower() in _CLUTTER


def may_be_image(name: str) -> bool:
    """Unknown kinds count, so that they are listed as skipped and not silently passed over."""
    is_note = name.lower() in _NOTES or os.path.splitext(name)[1].lower() in _NOT_IMAGES
    return not is_clutter(name) and not is_note


def open_source(source: Path | bytes) -> io.BufferedReader | io.BytesIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def is_dicom(source: Path | bytes) -> bool:
    """By name where that is telling, since scanners often write no extension at all."""
    if isinstance(source, Path):
        name = source.name.lower()
        if name.endswith(_OTHER_SUFFIXES) or not source.is_file():
            return False
        if name.endswith(_DICOM_SUFFIXES):
            return True
    with suppress(OSError), open_source(source) as file:
        return file.read(132)[128:] == b"DICM"
    return False


def slice_files(folder: Path) -> list[Path]:
    files = [f for f in sorted(folder.iterdir()) if may_be_image(f.name) and is_dicom(f)]
    if not files:
        raise UnreadableError("a folder with no DICOM slices directly in it")
    return files


def identify(source: Source) -> Identity:
    """A hash of the content, whatever its name, and who DICOM's header says the patient is."""
    if isinstance(source, np.ndarray):
        return Identity(array_digests(source[None])[0])
    try:
        if isinstance(source, bytes) or source.is_file():
            return Identity(_digest(source), _patient(source))
        if source.is_dir():
            files = slice_files(source)
            return Identity(_digest(b"".join(sorted(map(_digest, files)))), _patient(files[0]))
    except OSError as error:
        raise UnreadableError(f"cannot be opened: {error.strerror}") from None
    raise UnreadableError("file not found")


def array_digests(rows: np.ndarray) -> list[bytes]:
    kind = f"{rows.dtype}{rows.shape[1:]}".encode()
    return [hashlib.sha256(kind + row.tobytes()).digest()[:16] for row in rows]


def _digest(source: Path | bytes) -> bytes:
    with open_source(source) as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]


def _patient(source: Path | bytes) -> str:
    if is_dicom(source):
        from labelaudit.data.pixels.dicom import open_dicom

        with suppress(Exception):  # A damaged file is reported when its pixels are read.
            header = open_dicom(source, header_only=True)
            values = [str(header.get(name) or "").strip().replace("\\", "/") for name in _PATIENT]
            return "\\".join(values) if values[0] else ""
    return ""


def number_patients(patients: pd.Series) -> np.ndarray:
    """Serial numbers from 1 for identities' patients, so that no header value reaches an output.

    A patient is an id with its issuer. Without one, birth date and sex tell two hospitals' "000"
    apart. Splitting one patient would hide a true leak, so a field counts only if all of an id's
    files state it, and InstitutionName never does: patients move, and its spelling varies.
    """
    table = pd.DataFrame([patient.split("\\") for patient in patients], columns=_PATIENT)
    ids, issuers, births, sexes = (table[name] for name in _PATIENT)

    def where_all_are(values: pd.Series, stated: pd.Series) -> pd.Series:
        return values.where(stated.groupby(ids).transform("all"), "")

    issuers = where_all_are(issuers, issuers != "")
    births = where_all_are(births, (births != "") & (issuers == ""))
    sexes = where_all_are(sexes, sexes.isin(["F", "M"]) & (issuers == ""))
    return table.groupby([ids, issuers, births, sexes], sort=False).ngroup().to_numpy() + 1
