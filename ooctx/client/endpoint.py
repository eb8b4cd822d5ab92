"""A server's URL, and what the client shows it: a certificate, an API key, or both."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import grpc

from ooctx.errors import InvalidEntity, PermissionDenied, quote, suggest

_SECONDS = {"timeout": 60.0, "retry": 2.0}
_LONGEST_SECONDS = 10**7
_FILES = ("ca", "cert", "cert_key")
_IN_CLEAR = "send_key_in_clear"
_FORM = (
    "A server's URL is grpc://host:port, or grpcs://host:port for TLS, with "
    "?timeout=SECONDS&retry=SECONDS if you wish. An API key goes in key= or OOCTX_API_KEY."
)


@dataclass(frozen=True)
class Endpoint:
    address: str
    timeout: float
    retry: float
    loopback: bool
    tls: grpc.ChannelCredentials | None
    key: str = field(repr=False)

    def channel(self, options: list[tuple[str, Any]]) -> grpc.Channel:
        target = f"dns:///{self.address}"
        if self.loopback:  # gRPC would send even these calls, and the key, through $http_proxy
            options = [*options, ("grpc.enable_http_proxy", 0)]
        if self.tls:
            return grpc.secure_channel(target, self.tls, options)
        return grpc.insecure_channel(target, options)


def parse(url: str, key: str | None = None) -> Endpoint:
    """No error quotes a value, in case a key was put where it doesn't belong."""
    try:
        parts = urlsplit(url)
        given = dict(parse_qsl(parts.query, keep_blank_values=True))
        timeout, retry = (float(given.get(name, usual)) for name, usual in _SECONDS.items())
        valid = parts.port and not parts.path.strip("/") and "@" not in parts.netloc
    except ValueError:
        raise InvalidEntity(_FORM) from None
    in_range = all(0 <= seconds <= _LONGEST_SECONDS for seconds in (timeout, retry))
    if not (valid and parts.hostname and in_range) or "key" in given:
        raise InvalidEntity(_FORM)
    known = [*_SECONDS, *_FILES, _IN_CLEAR]
    for name in given.keys() - known:
        raise InvalidEntity(f"A URL has no setting {quote(name[:20])}. {suggest(name, known)}")
    secure, loopback, key = parts.scheme == "grpcs", _is_loopback(parts.hostname), _key(key)
    if not secure and given.keys() & _FILES:
        raise InvalidEntity("`ca`, `cert` and `cert_key` are for TLS. Start the URL with grpcs://.")
    if key and not (secure or loopback or given.get(_IN_CLEAR) == "true"):
        raise PermissionDenied(
            f"The API key would travel unencrypted to {parts.netloc}. Use grpcs://, or if the "
            f"network is private, add ?{_IN_CLEAR}=true to the URL."
        )
    return Endpoint(parts.netloc, timeout, retry, loopback, _tls(given) if secure else None, key)


def _key(given: str | None) -> str:
    key = os.environ.get("OOCTX_API_KEY", "") if given is None else given
    if not isinstance(key, str) or not re.fullmatch(r"\s*[!-~]{0,256}\s*", key):
        raise InvalidEntity(
            "That is not an API key. Give the line that `ooctx keys create` printed."
        )
    return key.strip()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tls(given: dict[str, str]) -> grpc.ChannelCredentials:
    """The files are tried here first, since gRPC would say only that it can't connect."""
    if ("cert" in given) != ("cert_key" in given):
        raise InvalidEntity("Give both `cert` and `cert_key`, or neither.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        need = "`ca` must be the path of certificates in PEM."
        if "ca" in given:
            context.load_verify_locations(given["ca"])
        need = "`cert` and `cert_key` must be paths of a certificate and its private key, in PEM."
        if "cert" in given:
            context.load_cert_chain(given["cert"], given["cert_key"], password="")
        ca, cert, cert_key = (Path(given[n]).read_bytes() if n in given else None for n in _FILES)
    except (OSError, ValueError):
        raise InvalidEntity(need) from None
    return grpc.ssl_channel_credentials(ca, cert_key, cert)
