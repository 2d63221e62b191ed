"""An audit's result, and the tables that users see of it."""

from labelaudit.result.multi_label import MultiLabelAudit
from labelaudit.result.single import COLUMNS, Audit

__all__ = ["COLUMNS", "Audit", "MultiLabelAudit", "Result"]

Result = Audit | MultiLabelAudit
