"""Parse an Apprise URL without losing part of a password. No error message quotes the URL.

Apprise silently cuts a password at the first character that has a meaning in a URL, and may take the rest for the
host. Such characters are percent-encoded here where the intent is clear, and the URL is refused where it is not.
"""

import logging
import re
from typing import Any
from urllib.parse import quote, unquote

import apprise

from tdtstream.alerts.failures import TIMEOUT_SECONDS

MAIL = "E-Mail"

_URL = re.compile(r"(\w+://)(?:([^/?]*)@)?([^/?]*)([^?]*)(?:\?(.*))?", re.DOTALL)
_AMBIGUOUS = (
    "`url` is ambiguous: in a user name, password or recipient, "
    "write @ as %40, / as %2F, ? as %3F, & as %26, ; as %3B and % as %25"
)


def service_for(url: str) -> Any:
    """The Apprise plug-in that the URL configures. Raises ValueError."""
    logging.getLogger("apprise").disabled = True  # it logs URLs, which hold passwords
    asset = apprise.AppriseAsset(app_id="tdtstream", image_url_mask="", image_url_logo="", async_mode=False)
    parts = _URL.fullmatch(url)
    service: Any = parts and apprise.Apprise.instantiate(_encoded(*parts.groups("")), asset=asset)
    if service is None or (service.service_name == MAIL and not service.smtp_host):
        raise ValueError(
            "`url` must be an Apprise URL, such as mailtos://USER:PASSWORD@HOST?from=ADDRESS&to=ADDRESS "
            "or discord://..., with / in a password written as %2F and ? as %3F"
        )
    if _cuts_a_credential(url.partition("?")[2], service):
        raise ValueError(_AMBIGUOUS)
    if service.service_name == MAIL and service.invalid_targets:
        raise ValueError("`url` has a recipient that is not an e-mail address")
    service.socket_connect_timeout = max(service.socket_connect_timeout, TIMEOUT_SECONDS)
    service.socket_read_timeout = max(service.socket_read_timeout, TIMEOUT_SECONDS)
    return service


def _encoded(scheme: str, login: str, host: str, path: str, query: str) -> str:
    if scheme.lower().startswith("mailto"):
        has_bad_port = re.search(r":\d*[^\d\]][^\]]*$", host)
        # In user:a@b/c@host?to=... the password may end at either @.
        has_second_host = ":" in login and re.search(r"@[^&?]*\?(.*&)?to=", f"{path}?{query}")
        if has_bad_port or has_second_host:
            raise ValueError(_AMBIGUOUS)
        # Apprise decodes these fields twice.
        query = re.sub(r"(?i)((?:^|[&;])(?:pass|password)=)([^&;]*)", _encoded_twice, query)
    login = ":".join(
        re.sub(r"[@:#\[\]]", lambda found: quote(found[0]), part) for part in login.split(":", 1)
    )
    return f"{scheme}{login and f'{login}@'}{host}{path}{query and f'?{query}'}"


def _encoded_twice(field: re.Match[str]) -> str:
    return field[1] + quote(quote(unquote(field[2]), safe=""))


def _cuts_a_credential(query: str, service: Any) -> bool:
    """Whether a credential is followed by `&` or `;` and then by something that is not an option, as in pass=a;b."""
    mail_options = {*service.template_args, "user", "pass", "password", "name", "port"}
    for after in re.findall(r"(?i)(?:^|[&;])(?:user|pass|password)=[^&;]*(?=[&;]([^&;]*))", query):
        name, equals, _ = after.lower().partition("=")
        is_known = service.service_name != MAIL or name in mail_options or name.startswith("+")
        if not (equals and is_known):
            return True
    return False
