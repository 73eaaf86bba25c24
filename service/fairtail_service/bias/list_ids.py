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
from fairtail_service.bias.cells import Labels
from fairtail_service.bias.statistics import BUCKETS

VALID_FOR = timedelta(days=7)
MAX_LIST_ID_LENGTH = 6000
KEY_TYPE = np.dtype("<i4")

# An id is its version and a dot, then these in base64: signature, nonce, stamp, "weights/tag", item
# keys. Each version signs with a key of its own. The ids of release 0.1.0 name no version. In an
# experiment the names go on with "/experiment/arm". The nonce's remainder is the list's bucket.
_VERSION = "2"
_KEY_PURPOSES = {"": b"list ids", "2": b"lists 2"}
_SIGNATURE_BYTES = 12
_NONCE = struct.Struct("<q")
_STAMP = struct.Struct("<IIBB")  # Unix seconds, model version, alpha step, length of the names.


class ArmKey(NamedTuple):
    experiment: int
    arm: int  # Its position. The baseline's is 0.


class ServedList(NamedTuple):
    nonce: int
    time: int  # Milliseconds.
    labels: Labels
    item_keys: Rows
    arm: ArmKey | None

    @property
    def bucket(self) -> int:
        return self.nonce % BUCKETS


def stamp(time: int, labels: Labels, arm: ArmKey | None = None) -> bytes:
    """The part of an id that lists of one moment and one set of labels share."""
    names = "/".join([labels.weights, labels.tag, *map(str, arm or ())]).encode()
    return _STAMP.pack(time // 1000, labels.model_version, labels.alpha_step, len(names)) + names


class ListIds:
    def __init__(self, secret: bytes) -> None:
        self._signers = {
            version: hashlib.blake2s(
                key=hashlib.blake2s(secret, person=purpose).digest(), digest_size=_SIGNATURE_BYTES
            )
            for version, purpose in _KEY_PURPOSES.items()
        }
        self._nonces = itertools.count(secrets.randbits(55) * BUCKETS, BUCKETS)

    def issue(self, stamped: bytes, item_keys: bytes, bucket: int = 0) -> str:
        body = _NONCE.pack(next(self._nonces) + bucket) + stamped + item_keys
        token = urlsafe_b64encode(self._sign(_VERSION, body) + body).rstrip(b"=")
        return f"{_VERSION}.{token.decode()}"

    def read(self, list_id: str, now: int) -> ServedList | None:
        """None for an id that we did not issue, or issued too long ago."""
        id_version, _, text = list_id.rpartition(".")
        if id_version not in self._signers:
            return None
        try:
            token = b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
        except ValueError:
            return None
        signature, body = token[:_SIGNATURE_BYTES], token[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, self._sign(id_version, body)):
            return None
        (nonce,) = _NONCE.unpack_from(body)
        seconds, version, step, length = _STAMP.unpack_from(body, _NONCE.size)
        if now / 1000 - seconds > VALID_FOR.total_seconds():
            return None
        rest = body[_NONCE.size + _STAMP.size :]
        weights, tag, *numbers = rest[:length].decode().split("/")
        labels, keys = Labels(version, step, weights, tag), np.frombuffer(rest[length:], KEY_TYPE)
        arm = ArmKey(*map(int, numbers)) if numbers else None
        return ServedList(nonce, seconds * 1000, labels, keys, arm)

    def _sign(self, version: str, body: bytes) -> bytes:
        signer = self._signers[version].copy()
        signer.update(body)
        return signer.digest()
