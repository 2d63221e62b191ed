"""What is still known to be wrong with an export, in sentences."""

import numpy as np
import pandas as pd

from labelaudit.core.errors import counted, some
from labelaudit.exporting.selection import SUSPECT, Labels
from labelaudit.features import Embedded
from labelaudit.features.values import ImageFeatures
from labelaudit.result import Result
from labelaudit.similarity import Groups

_UNREVIEWED = {
    ("suspect", "doubtful"): "whose label the model disputes",
    ("outlier",): "unlike the rest",
    ("quality",): "of low quality",
}


def what_remains(audit: Result, kept: Embedded, groups: Groups, *, redrawn: bool) -> list[str]:
    samples, lines = kept.samples, []
    each = [Labels.of(part).conflicts(samples, groups, settled=True) for part in audit.parts]
    if len(conflicts := np.unique(np.concatenate(each))):
        lines.append(
            f"Conflicts: {counted(len(conflicts), 'held-out or reviewed image')} with a copy under "
            f"another label: {some(samples.ids[conflicts], 20)}."
        )
    if spare := pd.Index(groups.copy_sets[samples.held_out]).duplicated().sum():
        lines.append(f"Held-out copies of other held-out images, which all stay: {spare:,}.")
    for kinds, what in _UNREVIEWED.items():
        if count := int(np.isin(audit.rows_with(*kinds), samples.rows).sum()):
            lines.append(f"Unreviewed: {counted(count, 'image')} {what}.")
    sizes = pd.crosstab(samples.labels, samples.splits)
    if audit.dataset.label_column.findings:
        unknown = counted(sum(label.count("?") for label in samples.labels), "unknown cell")
        lines.append(f"Train from manifest.csv, not the folders, and mask its {unknown} (-1).")
        sizes = sizes[[]]
    for split in sizes.columns[(sizes == 0).any()]:
        lines.append(
            f"The split {split!r} has no {some(sizes.index[sizes[split] == 0])}, so a loader that "
            "counts its folders will number the classes differently."
        )
    if redrawn and (kept.skipped.reasons == SUSPECT).any():
        lines.append("Suspects went before the splits were drawn, so scores may be a little high.")
    if not isinstance(kept.features, ImageFeatures):
        lines.append("No image was read, so near-copies were not sought.")
    shown = (w for w in audit.warnings if not (redrawn and w.column == "split"))
    return lines + [f"Before the export: {warning.message}" for warning in shown]
