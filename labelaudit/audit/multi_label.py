"""Several findings in one run: each is audited by itself, on the same features and head."""

from dataclasses import replace

import numpy as np

from labelaudit.audit.auditor import Auditor
from labelaudit.audit.preparation import Prepared
from labelaudit.audit.scorer import make_head
from labelaudit.core.errors import InputError, some
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.data.decisions import Decisions
from labelaudit.data.label_kinds import by_finding
from labelaudit.data.samples import training_mask
from labelaudit.result import Audit, MultiLabelAudit
from labelaudit.scoring.head import SharedHead

_LEAST_KNOWN = 0.8  # A finding that is known for fewer of the training rows gets its own head.


class MultiLabelAuditor:
    def __init__(self, prepared: Prepared, settings: Settings, progress: Progress) -> None:
        self._prepared, self._settings = prepared, settings
        samples = prepared.embedded.samples
        self._training = training = training_mask(samples)
        head = make_head(prepared.embedded.features, prepared.groups, training, settings.seed)
        self._auditors: dict[str, Auditor] = {}
        datasets = by_finding(prepared.dataset)
        for name, dataset in datasets.items():
            if len({*dataset.samples.labels[samples.rows[training]]} - {""}) < 2:
                continue
            own = prepared.for_labels(dataset, prepared.decisions.by_finding[name])
            known = np.isin(samples.rows, own.embedded.samples.rows)
            shared = SharedHead(head, np.flatnonzero(known))
            is_enough = known[training].mean() >= _LEAST_KNOWN
            self._auditors[name] = Auditor(own, settings, progress, shared if is_enough else None)
        if not self._auditors:
            raise InputError(f"No finding of {prepared.dataset.name} is both present and absent.")
        if left := [name for name in datasets if name not in self._auditors]:
            progress.note(f"Not audited, since no two training rows differ on them: {some(left)}.")
        self._last: dict[str, Audit] = {}

    def audit(self, decisions: Decisions) -> MultiLabelAudit:
        for name, auditor in self._auditors.items():
            own = decisions.by_finding[name]
            if name not in self._last or self._last[name].decisions != own:
                self._last[name] = _as_finding(name, auditor.audit(own))
        prepared = self._prepared
        shown = prepared.among(prepared.embedded.after_drops(decisions.dropped))
        return MultiLabelAudit(
            dataset=prepared.dataset,
            settings=self._settings,
            decisions=decisions,
            embedded=shown.embedded,
            training=self._training[~np.isin(prepared.embedded.samples.rows, decisions.dropped)],
            groups=shown.groups,
            inspection=shown.inspection,
            findings=dict(self._last),
        )


def _as_finding(name: str, audit: Audit) -> Audit:
    warnings = [replace(w, message=f"{name}: {w.message}") for w in audit.shortcuts.warnings]
    return replace(audit, shortcuts=audit.shortcuts._replace(warnings=warnings))
