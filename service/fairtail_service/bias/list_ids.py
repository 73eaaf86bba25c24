"""Signed list ids. Lists are not stored: an id carries all that a click needs to be credited."""

import hashlib
import hmac
import itertools
import secrets
import struct
from base64 import b64decode, urlsafe_b64encode
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Rows
from fairtail_service.bias.labels import Labels

VALID_FOR = timedelta(days=7)
MAX_LIST_ID_LENGTH = 6000
KEY_TYPE = np.dtype("<i4")

# An id is these, in base64: signature, nonce, stamp, "weights/tag", item keys.
_SIGNATURE_BYTES = 12
_NONCE = struct.Struct("<q")
_STAMP = struct.Struct("<IIBB")  # Unix seconds, model version, alpha step, length of the names.


class ServedList(NamedTuple):
    nonce: int
    time: int  # Milliseconds.
    labels: Labels
    item_keys: Rows


def stamp(time: int, labels: Labels) -> bytes:
    """The part of an id that lists of one moment and one set of labels share."""
    names = f"{labels.weights}/{labels.tag}".encode()
    return _STAMP.pack(time // 1000, labels.model_version, labels.alpha_step, len(names)) + names


class ListIds:
    def __init__(self, secret: bytes) -> None:
        key = hashlib.blake2s(secret, person=b"list ids").digest()
        self._signer = hashlib.blake2s(key=key, digest_size=_SIGNATURE_BYTES)
        self._nonces = itertools.count(secrets.randbits(62))

    def issue(self, stamped: bytes, item_keys: bytes) -> str:
        body = _NONCE.pack(next(self._nonces)) + stamped + item_keys
        return urlsafe_b64encode(self._sign(body) + body).rstrip(b"=").decode()

    def read(self, list_id: str, now: int) -> ServedList | None:
        """None for an id that we did not issue, or issued too long ago."""
        try:
            token = b64decode(list_id + "=" * (-len(list_id) % 4), b"-_", validate=True)
        except ValueError:
            return None
        signature, body = token[:_SIGNATURE_BYTES], token[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, self._sign(body)):
            return None
        (nonce,) = _NONCE.unpack_from(body)
        seconds, version, step, length = _STAMP.unpack_from(body, _NONCE.size)
        if now / 1000 - seconds > VALID_FOR.total_seconds():
            return None
        rest = body[_NONCE.size + _STAMP.size :]
        labels = Labels(version, step, *rest[:length].decode().split("/"))
        return ServedList(nonce, seconds * 1000, labels, np.frombuffer(rest[length:], KEY_TYPE))

    def _sign(self, body: bytes) -> bytes:
        signer = self._signer.copy()
        signer.update(body)
        return signer.digest()
