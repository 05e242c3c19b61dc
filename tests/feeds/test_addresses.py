"""The guard is tried on plain values, and on servers that the tests start on loopback."""

import pytest

from tdtstream.core.errors import BadInput
from tdtstream.feeds.addresses import AddressGuard, Forbidden
from tdtstream.feeds.articles import pasted_article
from tdtstream.feeds.autodiscovery import find_feed
from tests.dam import BURST
from tests.feeds.news_site import Site, article, rss


@pytest.mark.parametrize(
    "address",
    [
        *(
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.1.1",
            "100.64.0.1",
            "224.0.0.1",
        ),
        *("::1", "::", "fe80::1%eth0", "fc00::1", "::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"),
    ],
)
def test_an_address_that_is_not_public_is_refused_unless_its_host_is_allowed(address):
    with pytest.raises(Forbidden, match=r"--allow-host news\.example"):
        AddressGuard(["other.example", "news.example:8080"]).check("news.example", 80, address)
    AddressGuard(["NEWS.example"]).check("news.example.", 80, address)


def test_a_public_address_and_an_allowed_network_pass():
    AddressGuard().check("news.example", 443, "93.184.216.34")
    AddressGuard(["10.0.0.0/8"]).check("intranet.example", 80, "10.1.2.3")


def test_each_redirect_is_checked_before_it_is_followed():
    with Site() as allowed, Site() as other:
        guard, page = AddressGuard([f"127.0.0.1:{allowed.server_port}"]), article(BURST)
        assert pasted_article(allowed.serve("/a", page), guard).title == BURST["title"]
        with pytest.raises(BadInput, match="loopback"):
            pasted_article(allowed.serve("/b", status=302, Location=other.serve("/a", page)), guard)
        assert other.requests == []


def test_a_sites_address_leads_to_its_feed():
    with Site() as site:
        feed = site.serve("/news.xml", rss("<title>Dam bursts</title>"))
        home = site.serve(
            "/", b'<html><head><link rel="alternate" type="application/rss+xml" href="news.xml">'
        )
        assert find_feed(home, AddressGuard(["127.0.0.1"])) == feed


@pytest.mark.parametrize(("meta", "encoding"), [("", "cp1252"), ('<meta charset="utf-8">', "utf-8")])
def test_a_page_is_read_in_its_declared_charset_or_else_in_its_servers(meta, encoding):
    text = "Un incendie s'est déclaré à l'aube près du port, où les élèves ont été évacués très vite."
    page = f"<html><head>{meta}</head><body><article><p>{text}</p></article></body></html>".encode(encoding)
    with Site() as site:
        url = site.serve("/a", page, Content_Type="text/html; charset=ISO-8859-1")
        assert pasted_article(url, AddressGuard(["127.0.0.1"])).text == text
