"""The errors that fairtail raises on purpose. Each message names the cause and the next step."""

from pydantic import ValidationError


class FairtailError(Exception):
    """A failure to show to the user as it is, with no traceback."""


class BadInput(FairtailError):
    """A file, setting or parameter is wrong."""


class NotFound(FairtailError):
    """The named thing does not exist."""


class TooLittleData(FairtailError):
    """There is nothing to learn from yet."""


class Diverged(FairtailError):
    """Training produced numbers that are not finite."""


class DamagedModel(FairtailError):
    """A stored model is not the one that was saved."""


def describe_invalid(error: ValidationError, subject: str) -> str:
    """One line for all of pydantic's findings. It leaves the values out: they may be secrets."""
    findings = []
    for finding in error.errors():
        name = ".".join(str(part) for part in finding["loc"])
        unknown = finding["type"] == "extra_forbidden"
        problem = "there is no such setting" if unknown else finding["msg"]
        findings.append(f"{name}: {problem}" if name else problem)
    return f"Bad {subject}. " + "; ".join(findings).replace("Value error, ", "")
