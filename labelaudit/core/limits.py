"""The largest input that labelaudit accepts. docs/inputs.md repeats these figures."""

PIXELS = 170_000_000
VOXELS = 2**30
CLASSES = 2_000
FINDINGS = 500
UNPACKED_BYTES = 16 * 2**30
WORKBOOK_BYTES = 500 * 2**20
SHEET_CELLS = 10_000_000
LINE_BYTES = 16 * 2**20
