"""The desk behind nginx, which ends TLS, rewrites Host, and connects from an address that uvicorn does not trust."""

import os
import shutil
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from tdtstream.core.errors import BadInput
from tdtstream.web.server import provider_from, public_url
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
def issuer():
    """An OpenID Connect provider on loopback. Its users have their names as addresses, unless a test says otherwise."""
    with run_server_in_thread(require_client_registration=True, require_nonce=True) as server:
        yield f"http://localhost:{server.server_port}"


@pytest.fixture(scope="module")
def proxied(tmp_path_factory, issuer):
    """A desk, its public address, and a client that goes through the proxy and sends Origin as a browser does."""
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    public = f"https://localhost:{port}"
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert nginx, "nginx is missing: run deploy/install-tools"
    openssl = ["openssl", *CERTIFICATE.split(), "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    trusting = ssl.create_default_context(cafile=folder / "cert.pem")

    redirect = {"redirect_uris": [f"{public}/sign-in/oidc/callback"]}
    registered = httpx.post(f"{issuer}/oauth2/clients", json=redirect, trust_env=False).json()
    settings = {
        "TDTSTREAM_DESK_URL": f"{public}/",
        "TDTSTREAM_TOKEN": "sesame",
        "TDTSTREAM_OIDC_ISSUER": issuer,
        "TDTSTREAM_OIDC_CLIENT_ID": registered["client_id"],
        "TDTSTREAM_OIDC_CLIENT_SECRET": registered["client_secret"],
    }

    def is_up():
        with suppress(httpx.TransportError):
            return client.get("/healthz").is_success

    with (
        Desk(folder, os.environ | settings) as desk,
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


@pytest.mark.slow
def test_single_sign_on_lets_in_only_the_providers_user_who_has_the_account(proxied, issuer):
    desk, public, client = proxied
    added = desk.api("POST", "/people", 201, json={"address": "editor@example.org", "role": "editor"})
    assert added["invitation"].startswith(f"{public}/invitation/")

    def callback(user, **claims):
        client.cookies.clear()
        client.put(f"{issuer}/users/{user}", json=claims).raise_for_status()
        authorize = client.get("/sign-in/oidc", params={"back": "/stories"}).headers["location"]
        assert "code_challenge_method=S256" in authorize
        return client.post(authorize, data={"sub": user}).headers["location"]

    def refusal(address):
        response = client.get(address)
        assert (response.status_code, client.get("/api/me").status_code) == (403, 401)
        return response.text

    assert "no account for other@example.org" in refusal(callback("1", email="other@example.org"))
    assert "no verified" in refusal(callback("2", email="editor@example.org", email_verified=False))
    address = callback("3", email="Editor@example.org", email_verified=True)
    assert address.startswith(f"{public}/sign-in/oidc/callback?")
    back = client.get(address)
    assert back.headers["location"] == "/stories"
    assert all("secure" in cookie.lower() for cookie in back.headers.get_list("set-cookie"))
    assert client.get("/api/me").json() == added["person"]
    assert "another user" in refusal(callback("4", email="editor@example.org"))
    begun_elsewhere = callback("3", email="editor@example.org")
    client.cookies.clear()
    assert "did not work" in refusal(begun_elsewhere)


@pytest.mark.slow
def test_single_sign_on_in_a_browser(proxied, issuer, browser):
    desk, public, _ = proxied
    desk.api("POST", "/people", 201, json={"address": "viewer@example.org", "role": "viewer"})
    with browser.new_context(ignore_https_errors=True) as context:  # the proxy's certificate is self-signed
        context.route(lambda url: not url.startswith((public, issuer)), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{public}/account")
        page.get_by_role("link", name="single sign-on").click()
        page.get_by_placeholder("sub").fill("viewer@example.org")
        page.get_by_role("button", name="Authorize").click()
        expect(page.locator("main")).to_contain_text("You sign in as viewer@example.org")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (("https://id.example", "desk", ""), "needs all of"),
        (("http://id.example", "desk", "x"), "https address"),
    ],
)
def test_settings_for_single_sign_on_that_cannot_be_used_are_refused(settings, cause):
    with pytest.raises(BadInput, match=cause):
        provider_from(*settings)


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" HTTPS://Desk.Example:443/ ", "https://desk.example"),
        ("http://bücher.example:81", "http://xn--bcher-kva.example:81"),
    ],
)
def test_the_public_address_is_spelt_as_an_origin(typed, origin):
    assert public_url(typed, guarded=True) == origin


@pytest.mark.parametrize(
    ("typed", "guarded", "cause"),
    [
        ("desk.example", True, "scheme"),
        ("https://example.org/desk", True, "no path"),
        ("https://desk.example", False, "token"),
    ],
)
def test_a_public_address_that_cannot_work_or_is_unguarded_is_refused(typed, guarded, cause):
    with pytest.raises(BadInput, match=cause):
        public_url(typed, guarded)
