"""Small files to read, and what came of them as plain values."""

import itertools
import math
from datetime import datetime

import pytest

from fairtail.data.events import NO_TIME


@pytest.fixture
def saved(tmp_path):
    """Gives the path of a new file that holds the text or bytes."""
    numbers = itertools.count(1)

    def save(content, name=None):
        path = tmp_path / (name or f"file-{next(numbers)}.csv")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def ms(iso):
    return round(datetime.fromisoformat(iso + "Z").timestamp() * 1000)


def event_rows(events):
    """(user, item, time, type, rating, quantity), with None for what is absent."""
    return [
        (
            events.user_ids[events.user[at]],
            events.item_ids[events.item[at]],
            None if events.time[at] == NO_TIME else int(events.time[at]),
            events.type_names[events.type[at]],
            *(
                None if math.isnan(n[at]) else float(n[at])
                for n in (events.rating, events.quantity)
            ),
        )
        for at in range(len(events))
    ]


def read(path, **options):
    """A file's events as rows, and its summary."""
    from fairtail.files import read_events

    summaries = []
    return event_rows(read_events(path, on_summary=summaries.append, **options)), summaries[0]


def skipped_lines(summary):
    return {reason: skipped.lines for reason, skipped in summary.skipped.items()}
