"""What one request may ask for. docs/api.md states each of these."""

BODY_BYTES = 8 << 20
WEIGHTS_BODY_BYTES = 32 << 20
BATCH = 10_000  # Events or items.
WAITING_EVENTS = 200_000
K = 1000
OFFSET = 10_000
HISTORY = 1000
LISTED_IDS = 10_000  # In `exclude` or `candidates`.
WEIGHTED_ITEMS = 2_000_000
