"""From samples to features, copies and groups."""

from labelaudit.features.evidence import Evidence, gather_evidence

__all__ = ["Evidence", "gather_evidence"]
