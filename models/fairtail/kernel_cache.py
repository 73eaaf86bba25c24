"""numba's cache of compiled kernels, made safe across upgrades and against damage.

numba looks only at a kernel's own file, though the compiled code includes the kernels and constants
that it uses from others. It also trusts whatever it finds on the disk.
"""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching, serialize

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from fairtail\.([\w.]+) import", re.MULTILINE)


@cache
def _sources_digest() -> bytes:
    """Of every module that has kernels, and of the modules that those import."""
    texts = {path: path.read_text("utf-8") for path in sorted(_PACKAGE.rglob("*.py"))}
    compiled = {path for path, text in texts.items() if "@kernel" in text or "numba" in text}
    imported = {
        _PACKAGE / f"{name.replace('.', '/')}.py"
        for path in compiled
        for name in _IMPORT.findall(texts[path])
    }
    sources = (text for path, text in texts.items() if path in compiled | imported)
    return hashlib.sha256("".join(sources).encode()).digest()


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, _sources_digest())


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Whatever cannot be read, or fails its checksum, is compiled again and overwritten."""

    def save(self, key: object, data: object) -> None:
        payload = serialize.dumps(data)
        with suppress(OSError):  # A full disk only costs the next start some time.
            super().save(key, (self._checksum(payload), payload))

    def load(self, key: object) -> object:
        with suppress(Exception):  # Unpickling can raise anything.
            checksum, payload = super().load(key)
            if checksum == self._checksum(payload):
                return pickle.loads(payload)
        return None

    def _load_index(self) -> object:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _checksum(self, payload: bytes) -> bytes:
        # With the sources, since numba writes a new index before it replaces the old code.
        return hashlib.sha256(self._source_stamp + payload).digest()
