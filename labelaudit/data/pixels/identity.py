"""What can be learnt of a sample without decoding it: its content's hash, and its patient."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core.errors import UnreadableError
from labelaudit.data.pixels.detached import without_file_names
from labelaudit.data.pixels.sources import (
    Source,
    array_digests,
    companion_files,
    is_dicom,
    load_source,
    open_source,
    slice_files,
)

_PATIENT = ("PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex")


@dataclass(frozen=True)
class Identity:
    digest: bytes
    patient: str = ""  # The values of _PATIENT, joined by DICOM's own separator. Blank with no id.


def identify(source: Source) -> Identity:
    """A hash of the content, whatever its name, and who DICOM's header says the patient is."""
    source = load_source(source)
    if isinstance(source, np.ndarray):
        return Identity(array_digests(source[None])[0])
    try:
        if isinstance(source, Path) and (voxels := companion_files(source)):
            # A missing one is reported when the pixels are read.
            digests = [_digest(file) for file in voxels if file.is_file()]
            return Identity(_digest(b"".join([without_file_names(source), *digests])))
        if isinstance(source, bytes) or source.is_file():
            return Identity(_digest(source), _patient(source))
        if source.is_dir():
            files = slice_files(source)
            return Identity(_digest(b"".join(sorted(map(_digest, files)))), _patient(files[0]))
    except OSError as error:
        raise UnreadableError(f"cannot be opened: {error.strerror}") from None
    raise UnreadableError("file not found")


def _digest(source: Path | bytes) -> bytes:
    with open_source(source) as file:
        digest = hashlib.sha256()
        while chunk := file.read(2**18):  # `file_digest` clears that much for each small file.
            digest.update(chunk)
        return digest.digest()[:16]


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
