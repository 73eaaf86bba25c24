"""Who may call what: two keys or, with none set, only programs and pages on this machine."""

from collections.abc import Mapping
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address

from fastapi import Depends, HTTPException
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer
from pydantic import SecretStr

from fairtail_service.settings import Settings

Headers = Mapping[bytes, bytes]
SET_KEYS = "Set FAIRTAIL_API_KEY and FAIRTAIL_ADMIN_KEY"
_PAGES = ("/", "/docs")


class Access:
    """Once either key is set, every guarded route needs one. The admin key opens them all."""

    def __init__(self, settings: Settings) -> None:
        self._api_key = _bytes_of(settings.api_key)
        self._admin_key = _bytes_of(settings.admin_key)
        self.keyless = not (self._api_key or self._admin_key)

    def require_key(self, headers: Headers, *, admin: bool = False) -> None:
        if self.keyless:
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and (key := key.strip()):
            if compare_digest(key, self._admin_key):
                return
            if compare_digest(key, self._api_key):
                if admin:
                    detail = "This route needs the admin key (FAIRTAIL_ADMIN_KEY)."
                    raise HTTPException(403, detail + self._unset(admin))
                return
        detail = "The key is missing or wrong. Send it as `Authorization: Bearer KEY`."
        raise HTTPException(401, detail + self._unset(admin), {"WWW-Authenticate": "Bearer"})

    def _unset(self, admin: bool) -> str:
        """With one key set, the caller may be looking for another that does not exist."""
        name, key = ("ADMIN", self._admin_key) if admin else ("API", self._api_key)
        return "" if key else f" FAIRTAIL_{name}_KEY is not set on the server: set it and restart."


def refuse_other_sites(path: str, headers: Headers) -> None:
    """With no keys, any page in a browser on this machine could otherwise use the service."""
    host = headers.get(b"host", b"localhost")
    # A page can point its own name at 127.0.0.1, and so become our origin. Its name gives it away.
    if not _names_this_machine(host):
        raise HTTPException(403, f"Only localhost is served while there are no keys. {SET_KEYS}.")
    origin = headers.get(b"origin")
    # An image or a link sends no Origin, and would still count as a list served.
    foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    if foreign and path in _PAGES and headers.get(b"sec-fetch-dest") == b"document":
        return
    if foreign or (origin is not None and origin.partition(b"://")[2] != host):
        raise HTTPException(403, "Pages on other origins are refused. Call from your own server.")


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name.lower() == "localhost"


@lru_cache(maxsize=16)
def _names_this_machine(host: bytes) -> bool:
    name, _, port = host.decode("latin-1").rpartition(":")
    return is_loopback((name if port.isdigit() else host.decode("latin-1")).strip("[]"))


def _bytes_of(key: SecretStr | None) -> bytes:
    return key.get_secret_value().strip().encode() if key else b""


class _Guard(HTTPBearer):
    """A dependency that checks a key, and tells OpenAPI which one."""

    def __init__(self, name: str, *, admin: bool) -> None:
        super().__init__(scheme_name=name, description="Not needed while no key is set.")
        self._admin = admin

    async def __call__(self, request: HTTPConnection) -> None:
        request.app.state.access.require_key(dict(request.scope["headers"]), admin=self._admin)


API_KEY = Depends(_Guard("api_key", admin=False))
ADMIN_KEY = Depends(_Guard("admin_key", admin=True))
