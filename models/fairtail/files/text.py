"""A file's text, gzipped or not, in pieces that end where a line does."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import charset_normalizer

from fairtail.errors import BadInput

_PIECE = 2**21
_LONGEST_LINE = 2**21
_SAMPLE_BYTES = 2**16
_UNICODE = ["utf_8", "utf_16", "utf_32"]
_OTHER_ALPHABET = re.compile(rb"[\x80-\xff]{4}")  # Western words have no such run of accents.


class TextFile(NamedTuple):
    path: Path
    encoding: str

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> "TextFile":
        encoding = encoding or _detect_encoding(path)
        try:
            "".encode(encoding)
        except LookupError:
            raise BadInput(f"--encoding {encoding} is unknown. Try utf-8 or cp1252.") from None
        return cls(path, codecs.lookup(encoding).name)

    def pieces(self, size: int = _PIECE) -> Iterator[tuple[str, float]]:
        """Each comes with the share of the file read so far."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with _bytes_of(self.path) as (raw, stream):
            text = io.TextIOWrapper(stream, encoding, newline="")
            try:
                while piece := text.read(size):
                    rest = text.readline(_LONGEST_LINE)
                    if len(rest) == _LONGEST_LINE:
                        raise BadInput(f"{self.path.name} has a line of over 2 MB: it is no table.")
                    yield piece + rest, raw.tell() / self.path.stat().st_size
            except UnicodeError:
                raise _unknown_text(self.path) from None

    def head(self) -> str:
        return next(self.pieces(_SAMPLE_BYTES), ("", 1.0))[0]


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, only at CR and LF."""
    return io.StringIO(text, newline="").readlines()


def _detect_encoding(path: Path) -> str:
    """From the first stretch that is not plain ASCII, which may lie anywhere in the file."""
    with _bytes_of(path) as (_, stream):
        while (sample := stream.read(_SAMPLE_BYTES)) and sample.isascii():
            pass
        # Up to an ASCII byte, so as not to end inside a character.
        while (following := stream.read(4)) and not following.isascii():
            sample += following
    # Left a free choice, the library takes Latin-1 for Central European or Chinese.
    likely = _UNICODE if _OTHER_ALPHABET.search(sample) else [*_UNICODE, "cp1252"]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=likely, threshold=100)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    for name in likely:
        if name in fitting:
            return name
    raise _unknown_text(path)


def _unknown_text(path: Path) -> BadInput:
    return BadInput(
        f"The text of {path.name} is damaged, or in an unexpected encoding. "
        "Save it as UTF-8, or name its encoding with --encoding."
    )


@contextmanager
def _bytes_of(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The file as it is, and unpacked."""
    with path.open("rb") as raw:
        packed = raw.peek(2).startswith(b"\x1f\x8b")
        try:
            yield raw, cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if packed else raw
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise BadInput(f"{path.name} is cut short or damaged. Copy it again.") from None
