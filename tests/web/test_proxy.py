"""The desk behind nginx, which ends TLS, rewrites Host, and connects from an address that uvicorn does not trust."""

import os
import shutil
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest

from tdtstream.core.errors import BadInput
from tdtstream.web.server import public_url
from tests.kit import filler
from tests.servers import free_port, until
from tests.web.running import Desk, Subject

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:%d ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / { proxy_pass %s; proxy_bind 127.0.0.2; proxy_redirect off; }
    }
}
"""
CERTIFICATE = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """A desk, its public address, and a client that goes through the proxy and sends Origin as a browser does."""
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    public = f"https://localhost:{port}"
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert nginx, "nginx is missing: run deploy/install-tools"
    openssl = ["openssl", *CERTIFICATE.split(), "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    trusting = ssl.create_default_context(cafile=folder / "cert.pem")

    def is_up():
        with suppress(httpx.TransportError):
            return client.get("/healthz").is_success

    with (
        Desk(folder, os.environ | {"TDTSTREAM_DESK_URL": f"{public}/", "TDTSTREAM_TOKEN": "sesame"}) as desk,
        httpx.Client(base_url=public, verify=trusting, trust_env=False, headers={"origin": public}) as client,
    ):
        desk.http.headers["authorization"] = "Bearer sesame"
        desk.publish(*filler(120))
        (folder / "nginx.conf").write_text(CONFIGURATION % (port, desk.url))
        with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
            try:
                until(is_up)
                yield desk, public, client
            finally:
                proxy.terminate()


@pytest.mark.slow
def test_forms_cookies_redirects_and_atom_addresses_are_the_public_ones(proxied):
    (desk, public, client), story = proxied, Subject()
    desk.register("e", story(0))
    desk.publish(story(1))
    signed_in = client.post("/sign-in", data={"token": "sesame"})
    assert (signed_in.status_code, "Secure" in signed_in.headers["set-cookie"]) == (303, True)
    assert client.get("/stories/").headers["location"] == f"{public}/stories"
    atom = client.get("/api/atom", params={"event": "e"}).json()["url"]
    assert atom.startswith(f"{public}/atom/")
    assert atom in client.get("/subscribe", params={"event": "e"}).text
    assert f'href="{atom}"' in client.get(atom).text
    with client.stream("GET", "/api/stream", params={"after": 0}) as stream:
        assert story(1)["id"] in next(line for line in stream.iter_lines() if line.startswith("data:"))
    other = {"origin": "https://other.example"}
    assert client.post("/events/e/pause", data={"paused": True}, headers=other).status_code == 403
    assert client.post("/events/e/pause", data={"paused": True}).status_code == 303
    cookie = signed_in.headers["set-cookie"].partition(";")[0]
    client.post("/sign-out")
    for spelling in cookie, f"{cookie}=":  # base64 gives one signature several spellings
        assert client.get("/api/events", headers={"cookie": spelling}).status_code == 401


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" HTTPS://Desk.Example:443/ ", "https://desk.example"),
        ("http://bücher.example:81", "http://xn--bcher-kva.example:81"),
    ],
)
def test_the_public_address_is_spelt_as_an_origin(typed, origin):
    assert public_url(typed, "sesame") == origin


@pytest.mark.parametrize(
    ("typed", "token", "cause"),
    [
        ("desk.example", "x", "scheme"),
        ("https://example.org/desk", "x", "no path"),
        ("https://desk.example", "", "token"),
    ],
)
def test_a_public_address_that_cannot_work_or_is_unguarded_is_refused(typed, token, cause):
    with pytest.raises(BadInput, match=cause):
        public_url(typed, token)
