"""The CI gate: its rules applied to an audit, and the baseline that they may be held against."""
