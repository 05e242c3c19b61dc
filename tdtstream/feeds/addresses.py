"""Which addresses may be fetched. They come from the desk's users and from other people's feeds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from tdtstream.core.errors import BadInput
from tdtstream.reading.problems import quoted

LONGEST_ADDRESS = 2_048

_NAT64 = ip_network("64:ff9b::/96")
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::[0-9]{1,5})?")
_FEED_SCHEME = re.compile(r"^feed:(//)?", re.IGNORECASE)


class Forbidden(BadInput):
    """The address is not on the public internet, and the operator has not allowed its host."""


class AddressGuard:
    """Lets through public addresses, and those that are `allowed`: each a host, HOST:PORT or a network."""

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
        ip = _innermost(ip_address(address.partition("%")[0]))
        host = host.lower().rstrip(".")
        if {(host, None), (host, port)} & self._hosts or any(ip in network for network in self._networks):
            return
        if not ip.is_global or ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False):
            kind = "loopback" if ip.is_loopback else "link-local" if ip.is_link_local else "private"
            raise Forbidden(f"{host} is at a {kind} address, which only --allow-host {host} lets through")


def checked_url(url: str) -> str:
    """An http or https address, without the space around it. Raises BadInput."""
    import httpx

    url = _FEED_SCHEME.sub(lambda found: "http://" if found[1] else "", url.strip())
    if len(url) > LONGEST_ADDRESS:
        raise BadInput(f"an address is longer than the limit of {LONGEST_ADDRESS:,} characters")
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and urlsplit(url).port != 0:
            return url
    raise BadInput(f"an address begins with http:// or https:// and a host, unlike {quoted(url)}")


def typed_url(text: str) -> str:
    """An address as people type it, where https:// may be left out. Raises BadInput."""
    first = text.strip().partition("/")[0]
    return checked_url(f"https://{text.strip()}" if "." in first and _HOST.fullmatch(first) else text)


def is_address(text: str) -> bool:
    """Whether what someone has pasted is one web address and nothing else."""
    return bool(re.fullmatch(r"(?:https?://|www\.)\S+", text.strip(), re.IGNORECASE))


def _host_and_port(entry: str) -> tuple[str, int | None]:
    with suppress(ValueError):
        parts = urlsplit(entry.strip() if "://" in entry else f"//{entry.strip()}")
        if parts.hostname and _HOST.fullmatch(parts.netloc) and parts.path in ("", "/"):
            return parts.hostname.rstrip("."), parts.port
    raise BadInput(f"--allow-host {quoted(entry)} is not a host, HOST:PORT or a network such as 10.0.0.0/8")


def _innermost(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address may only wrap an IPv4 one."""
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
