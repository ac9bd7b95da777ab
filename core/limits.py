"""The sizes past which input is refused. The reference page lists them from here."""

LINE_BYTES = 16 * 2**20
COLUMNS = 2_000
NESTING = 32
SEQUENCE_STEPS = 100_000
CLUSTERS = 1_000
KEYS = 100_000
KEY_BYTES = 1_000
WINDOWS = 1_000_000
# A longer gap may well be a stray date, so it gets `empty` rows only for an incident.
EMPTY_WINDOWS = 100
FIRST_YEAR, LAST_YEAR = 1700, 2200

DESCRIBED = (
    ("A line or a message", f"{LINE_BYTES // 2**20} MiB", "The run is refused."),
    ("Columns in a file", f"{COLUMNS:,}", "The run is refused."),
    ("JSON nesting", f"{NESTING} levels", "The row is rejected."),
    ("Steps in a sequence or a case", f"{SEQUENCE_STEPS:,}", "The sequence is rejected."),
    ("`--k`", f"{CLUSTERS:,}", "The run is refused."),
    ("Keys in one batch run", f"{KEYS:,}", "The run is refused."),
    ("A key's length", f"{KEY_BYTES:,} bytes", "The row is rejected."),
    (
        "Windows in one batch run, over all keys, with the empty ones",
        f"{WINDOWS:,}",
        "The run is refused.",
    ),
    ("A row's year", f"{FIRST_YEAR} to {LAST_YEAR}", "The row is rejected."),
)
