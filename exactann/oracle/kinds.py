"""The kinds and sizes of fault in an answer: their codes, and their names in a report."""

KINDS = (
    "wrong neighbour",
    "wrong order",
    "repeated index",
    "index out of range",
    "missing",
    "wrong distance",
    "query itself",
    "skipped point",
)
NEIGHBOUR, ORDER, REPEATED, OUT_OF_RANGE, MISSING, DISTANCE, QUERY_ITSELF, SKIPPED_POINT = range(len(KINDS))
RIGHT = -1  # no fault

SIZES = ("float64 last bit", "float32 last bit", "gross")
FLOAT64_ULP, FLOAT32_ULP, GROSS = range(len(SIZES))
