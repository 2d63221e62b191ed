"""Each model turns a dataset into one loss a sample."""

from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.features import Evidence
from labelaudit.models.judgement import Model
from labelaudit.models.probe import Probe

# An estimator holds only for the kind of loss that it was fitted on.
LOSS_KINDS = {"probe": "probe-posterior-2", "network": "network-compact-2"}


def build_model(evidence: Evidence, settings: Settings, progress: Progress) -> Model:
    if settings.model == "probe":
        return Probe(evidence, settings.seed)
    from labelaudit.models.network import Network  # Imports torch, which takes seconds.

    return Network(evidence, settings, progress)
