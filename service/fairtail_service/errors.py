"""Failures of the service, beside those of the library."""

from fairtail.errors import FairtailError


class Unavailable(FairtailError):
    """The same request may work later: a 503 with `Retry-After`."""


class Unreachable(Unavailable):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The database is not available: {reason}. "
            "Try again, and check database_url if this lasts."
        )


class ReadOnly(Unreachable):
    def __init__(self) -> None:
        super().__init__("it is read-only, as a standby is after a failover")


class Busy(Unavailable):
    def __init__(self) -> None:
        super().__init__("The database is busy with another write. Try again.")


class OutOfSpace(Unavailable):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Could not write {what}: the disk is full. Free some space and try again."
        )


class Conflict(FairtailError):
    """The request does not fit the present state: a 409."""


class NoLiveModel(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "No model is live yet. Import events, then run `fairtail train` or POST /retrain."
        )
