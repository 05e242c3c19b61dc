"""Validate addresses, and guard against server-side request forgery through users' and feeds' links."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from tdtstream.core.errors import BadInput
from tdtstream.reading.problems import quoted

MAX_URL_CHARACTERS = 2_048

_NAT64 = ip_network("64:ff9b::/96")
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::[0-9]{1,5})?")
_FEED_SCHEME = re.compile(r"^feed:(//)?", re.IGNORECASE)


class Forbidden(BadInput):
    """The address is not on the public internet, and the operator has not allowed its host."""


class AddressGuard:
    """Permits public addresses, and the `allowed` ones. Each of those is a host, HOST:PORT or a network."""

    def __init__(self, allowed: Iterable[str] = ()) -> None:
        self._allowed = tuple(allowed)
        self._networks: list[IPv4Network | IPv6Network] = []
        self._hosts: set[tuple[str, int | None]] = set()
        for entry in self._allowed:
            try:
                self._networks.append(ip_network(entry.strip(), strict=False))
            except ValueError:
                self._hosts.add(_host_and_port(entry))

    def trusting(self, url: str) -> "AddressGuard":
        """A guard that also allows the host of this address."""
        return AddressGuard([*self._allowed, urlsplit(url).hostname or ""])

    def check(self, host: str, port: int, address: str) -> None:
        """Raises Forbidden unless `host`, which has resolved to `address`, may be reached there."""
        ip = _unwrap_ipv4(ip_address(address.partition("%")[0]))
        host = host.lower().rstrip(".")
        if {(host, None), (host, port)} & self._hosts or any(ip in network for network in self._networks):
            return
        if not ip.is_global or ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False):
            kind = "loopback" if ip.is_loopback else "link-local" if ip.is_link_local else "private"
            raise Forbidden(f"{host} is at a {kind} address, which is refused without --allow-host {host}")


def checked_url(url: str) -> str:
    """Validate an http, https or feed: address, and strip the space around it. Raises BadInput."""
    import httpx

    url = _FEED_SCHEME.sub(lambda found: "http://" if found[1] else "", url.strip())
    if len(url) > MAX_URL_CHARACTERS:
        raise BadInput(f"an address is longer than the limit of {MAX_URL_CHARACTERS:,} characters")
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and urlsplit(url).port != 0:
            return url
    raise BadInput(f"an address begins with http:// or https:// and a host, unlike {quoted(url)}")


def typed_url(text: str) -> str:
    """Validate an address that a person typed, in which https:// may be left out. Raises BadInput."""
    first = text.strip().partition("/")[0]
    return checked_url(f"https://{text.strip()}" if "." in first and _HOST.fullmatch(first) else text)


def is_address(text: str) -> bool:
    """Whether what someone has pasted is one web address and nothing else."""
    return bool(re.fullmatch(r"(?:https?://|www\.)\S+", text.strip(), re.IGNORECASE))


def with_credentials(url: str, original: str) -> str:
    """Copy the user name and password of `original` to `url`, if that is on the same origin or its HTTPS upgrade."""
    import httpx

    old, new = httpx.URL(original), httpx.URL(url)
    same_origin = new.netloc == old.netloc and (
        new.scheme == old.scheme or (new.scheme, new.port) == ("https", None)
    )
    return (
        str(new.copy_with(userinfo=old.userinfo))
        if same_origin and old.userinfo and not new.userinfo
        else url
    )


def _host_and_port(entry: str) -> tuple[str, int | None]:
    with suppress(ValueError):
        parts = urlsplit(entry.strip() if "://" in entry else f"//{entry.strip()}")
        if parts.hostname and _HOST.fullmatch(parts.netloc) and parts.path in ("", "/"):
            return parts.hostname.rstrip("."), parts.port
    raise BadInput(f"--allow-host {quoted(entry)} is not a host, HOST:PORT or a network such as 10.0.0.0/8")


def _unwrap_ipv4(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address inside a mapped, 6to4 or NAT64 address. Any other address is returned as it is."""
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
