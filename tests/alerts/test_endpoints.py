import pytest

from tdtstream.alerts.endpoints import Slack, Webhook
from tdtstream.alerts.endpoints_file import read_endpoints
from tdtstream.core.errors import BadInput, Incompatible
from tests.alerts.receivers import SECRET

HOOK = f'[endpoints.hook]\ntype = "webhook"\nurl = "http://127.0.0.1/private"\nsecret = "{SECRET}"\n'


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "alerts.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_endpoints(tmp_path / "alerts.toml")

    return read


def test_endpoints_take_secrets_from_variables(read, monkeypatch):
    monkeypatch.setenv("CHAT_URL", "https://chat.example/private\n")
    assert read(HOOK + '[endpoints.chat]\ntype = "slack"\nurl = "env:CHAT_URL"\ntags = ["uk"]') == [
        Webhook(name="hook", url="http://127.0.0.1/private", secret=SECRET),
        Slack(name="chat", url="https://chat.example/private", tags=frozenset({"uk"})),
    ]


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read("\ufeff" + HOOK.replace("\n", "\r\n")) == read(HOOK)


def test_no_file_or_an_empty_one_has_no_endpoints(read):
    assert read("# none yet") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HOOK.replace("http:", "ftp:"), "endpoint 'hook': `url` must be an http"),
        (HOOK.replace("127.0.0.1", "127.0.0.1:private"), "`url` must be an http"),
        (HOOK.replace("127.0.0.1", "127.0.0.1:99999"), "`url` must be an http"),
        (HOOK.replace("127.0.0.1", "a..example"), "`url` must be an http"),
        (HOOK.replace(SECRET, "private"), "`secret` must be whsec_"),
        (HOOK.replace(SECRET, ""), "`secret` must be whsec_"),
        (HOOK.replace(SECRET, "env:NOT_SET_ANYWHERE"), "NOT_SET_ANYWHERE, which is not set"),
        (HOOK.replace(SECRET, "env:whsec_private"), "must name a variable"),
        (HOOK.replace("secret =", "#"), "missing required field `secret`"),
        (HOOK.replace("webhook", "http://private"), '"webhook", "slack" or'),
        (HOOK + 'tag = ["uk"]', "unknown field `tag`"),
        (HOOK + 'tags = "uk"', "Expected `array`"),
        (HOOK + "burst = 0", "burst"),
        (HOOK + HOOK, "line 5"),
        (HOOK.replace("[endpoints.hook]", "[[endpoints]]"), r"such as \[endpoints.newsroom\]"),
        (HOOK.replace(".hook", '."a hook"'), "a name is"),
        (HOOK.encode("utf-16"), "not UTF-8"),
        pytest.param("#" * 2_000_000, "larger than", id="huge"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(read, content, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        read(content)
    message = str(raised.value).split("alerts.toml")[1]
    assert not any(secret in message for secret in ["private", SECRET[6:], "\n"])


def test_a_newer_format_is_refused(read):
    with pytest.raises(Incompatible, match="upgrade"):
        read("format = 2\nnovelty = 1\n")
