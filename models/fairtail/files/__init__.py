"""The one reader of users' files and frames."""

from fairtail.files.event_file import events_from_frame, read_events
from fairtail.files.item_file import catalogue_from_frame, read_catalogue

__all__ = ["catalogue_from_frame", "events_from_frame", "read_catalogue", "read_events"]
