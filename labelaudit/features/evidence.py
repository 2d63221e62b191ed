"""Everything that a model needs to know of a dataset, in an order that content alone decides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelaudit.core import limits
from labelaudit.core.errors import InputError, UnreadableError, some
from labelaudit.core.parallel import map_batches
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.dataset import learnt_from
from labelaudit.data.decisions import Decisions, match_decisions, read_decisions
from labelaudit.data.pixels import Source, identify
from labelaudit.features.duplicates import connect, near_copies
from labelaudit.features.extract import Extractor
from labelaudit.features.sketch import Sketches
from labelaudit.features.supplied import read_vectors


@dataclass(frozen=True)
class Evidence:
    """`samples` are the rows to score, with the dataset's row numbers and its columns, plus:

    - `hash`: of the content;
    - `vector`: the row of `features` and of `sketches`;
    - `cluster`: shared by copies;
    - `unit`: shared by rows that must not vouch for each other: copies, and one group's rows;
    - `reviewed`: whether a person has settled the label.
    """

    samples: pd.DataFrame
    skipped: pd.DataFrame  # id, reason, unreadable
    features: np.ndarray
    blocks: Sequence[tuple[int, float]]
    sketches: Sketches | None
    decisions: Decisions
    encoder: str
    device: str

    def subset(self, rows: np.ndarray) -> "Evidence":
        return replace(self, samples=self.samples.iloc[rows])


def gather_evidence(dataset: Dataset, settings: Settings, progress: Progress) -> Evidence:
    samples = dataset.samples.assign(unreadable=False)
    _check_classes(dataset, samples)
    if settings.decisions:
        read_decisions(Path(settings.decisions))  # So that a slip shows before the long work.
    if settings.needs_images:
        extractor = Extractor(settings, progress)
    else:
        file = Path(settings.embeddings or settings.probs or "")
        features = read_vectors(file, dataset, probabilities=settings.probs is not None)
        samples["source"] = pd.Series(np.fromiter(np.asarray(features), object, len(features)))
        _skip(samples, samples["source"].map(lambda v: "" if np.isfinite(v).all() else "no vector"))
    _identify(samples, settings, progress)
    decisions = _decide(samples, dataset, settings, progress)
    _check_readable(dataset, samples)
    if settings.needs_images:
        usable = _in_content_order(samples).sort_values("training", ascending=False, kind="stable")
        images = extractor.extract(dict(zip(usable["digest"], usable["source"], strict=True)))
        _skip(samples, samples["digest"].map(lambda digest: extractor.unreadable.get(digest, "")))
        _check_readable(dataset, samples)
        assert images is not None
        usable = _in_content_order(samples)
        usable["vector"] = usable["digest"].map({d: i for i, d in enumerate(images.digests)})
        clusters = connect(len(images.digests), near_copies(images.sketches))[usable["vector"]]
        features, blocks, sketches = images.features, images.blocks, images.sketches
        encoder, device = str(images.encoder), extractor.device
    else:
        usable = _in_content_order(samples)
        usable["vector"] = usable.index
        # Unrelated samples can have the same probabilities, but not the same embedding.
        clusters = pd.factorize(usable["digest"] if settings.embeddings else usable.index)[0]
        blocks, sketches = [(features.shape[1], 1.0)], None
        encoder, device = "embeddings" if settings.embeddings else "probabilities", "cpu"
    _check_classes(dataset, samples)
    skipped = samples.loc[samples["skip"] != "", ["id", "skip", "unreadable"]]
    return Evidence(
        _with_units(usable.assign(cluster=clusters)),
        skipped.rename(columns={"skip": "reason"}),
        features,
        blocks,
        sketches,
        decisions,
        encoder,
        device,
    )


def _skip(samples: pd.DataFrame, reasons: pd.Series) -> None:
    rows = reasons.index[(reasons != "") & (samples["skip"][reasons.index] == "")]
    samples.loc[rows, "skip"] = reasons[rows]
    samples.loc[rows, "unreadable"] = True


def _identify(samples: pd.DataFrame, settings: Settings, progress: Progress) -> None:
    """Adds the content hashes, and the groups that DICOM headers give."""

    def work(sources: Sequence[Source]) -> list[tuple[bytes, str, str]]:
        found = []
        for source in sources:
            try:
                identity = identify(source)
                found.append((identity.digest, identity.patient, ""))
            except UnreadableError as error:
                found.append((b"", "", str(error)))
        return found

    sources = samples["source"][samples["skip"] == ""]
    found: list[tuple[bytes, str, str]] = []
    with progress.task("Reading files", len(sources)) as advance:
        for batch in map_batches(work, sources.tolist(), 256, settings.workers):
            found += batch
            advance(len(batch))
    table = pd.DataFrame(found, sources.index, ["digest", "patient", "problem"], dtype=object)
    samples["digest"] = table["digest"].reindex(samples.index, fill_value=b"")
    samples["hash"] = samples["digest"].map(bytes.hex)
    _skip(samples, table["problem"])
    if settings.group_column is None and (samples["group"] == "").all():
        # Serial numbers, so that no header value reaches an output.
        patients = table[table["patient"] != ""].sort_values("digest")["patient"]
        samples.loc[patients.index, "group"] = (pd.factorize(patients)[0] + 1).astype(str)
    if (
        samples["group"][samples["group"] != ""].nunique() == 1
        and (samples["group"] != "").mean() > 0.5
    ):
        samples["group"] = ""  # One id for everybody is a placeholder.


def _decide(
    samples: pd.DataFrame, dataset: Dataset, settings: Settings, progress: Progress
) -> Decisions:
    decisions = Decisions()
    if settings.decisions:
        decisions = match_decisions(Path(settings.decisions), dataset, samples["hash"])
        progress.note(
            f"Decisions: {len(decisions.kept):,} kept, {len(decisions.relabelled):,} relabelled, "
            f"{len(decisions.dropped):,} dropped."
        )
        for reason, count in pd.Series(decisions.lapsed, dtype=object).value_counts().items():
            progress.note(f"Lapsed decisions: {count:,} ({reason}).")
    samples.loc[list(decisions.relabelled), "label"] = list(decisions.relabelled.values())
    samples.loc[sorted(decisions.dropped), ["skip", "unreadable"]] = ["dropped in review", False]
    samples["reviewed"] = samples.index.isin(decisions.reviewed)
    return decisions


def _in_content_order(samples: pd.DataFrame) -> pd.DataFrame:
    """`training` becomes the rows to learn from; `held_out` are those never to clean."""
    usable = samples[samples["skip"] == ""].sort_values(["hash", "id"])
    return usable.assign(held_out=~usable["training"], training=learnt_from(samples))


def _with_units(samples: pd.DataFrame) -> pd.DataFrame:
    rows = pd.Series(np.arange(len(samples)), samples.index)
    grouped = samples["group"] != ""
    links = [
        (part, part.groupby(samples[key]).transform("min"))
        for key, part in (("cluster", rows), ("group", rows[grouped]))
    ]
    samples["unit"] = connect(len(rows), np.hstack([np.stack(link) for link in links]).astype(int))
    return samples.drop(columns=["skip", "digest", "unreadable"])


def _check_readable(dataset: Dataset, samples: pd.DataFrame) -> None:
    bad = samples[samples["unreadable"]]
    if len(bad) > (samples["skip"] == "").sum() or not (samples["skip"] == "").any():
        reasons = (bad if len(bad) else samples)["skip"]
        reason = reasons.mode()[0]
        hint = f" Paths were looked up under {dataset.root}; see --root." * ("not found" in reason)
        raise InputError(
            f"{dataset.path}: {len(reasons):,} of {len(samples):,} samples cannot be read. "
            f"The commonest reason: {reason}.{hint}"
        )


def _check_classes(dataset: Dataset, samples: pd.DataFrame) -> None:
    labels = samples["label"][(samples["skip"] == "") & learnt_from(samples)]
    classes = sorted(labels.unique())
    if len(classes) < 2:
        found = f"only one class, {some(classes)}" if classes else "no labelled samples"
        raise InputError(
            f"{dataset.path} has {found} in its usable training rows, and an audit needs two. "
            "Check --label-column, and --blank-label if blank means negative."
        )
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"{dataset.path} has {len(classes):,} classes, over the limit of {limits.CLASSES:,}. "
            "Check --label-column."
        )
