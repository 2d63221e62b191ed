"""The pipeline: dataset -> features -> groups -> label scores -> verdict -> review."""

from labelaudit.audit.auditor import Auditor
from labelaudit.audit.multi_label import MultiLabelAuditor
from labelaudit.audit.preparation import Prepared, prepare
from labelaudit.core.progress import Progress, Unrepeated
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.features import FeatureSource
from labelaudit.result import Result

__all__ = ["AnyAuditor", "Auditor", "Prepared", "make_auditor", "prepare", "run_audit"]

AnyAuditor = Auditor | MultiLabelAuditor


def run_audit(
    dataset: Dataset, settings: Settings, progress: Progress, source: FeatureSource | None = None
) -> Result:
    """`source` stands in for the features that `settings` ask for."""
    prepared = prepare(dataset, settings, progress, source)
    return make_auditor(prepared, settings, progress).audit(prepared.decisions)


def make_auditor(prepared: Prepared, settings: Settings, progress: Progress) -> AnyAuditor:
    kind = MultiLabelAuditor if prepared.dataset.label_column.findings else Auditor
    return kind(prepared, settings, Unrepeated(progress))
