import io
import json
import sys
from types import SimpleNamespace

import pytest

from tdtstream.cli.app import main
from tests.cluster.wire import connect


@pytest.fixture
def cluster(service):
    with connect(service) as connected:
        yield connected


@pytest.fixture
def cli(service, run):
    """`run`, on the service."""

    def on_service(*arguments, status=0, input=None, **settings):
        return run(*arguments, status=status, input=input, environment=service.environment(**settings))

    return on_service


@pytest.fixture
def run(monkeypatch, capfd):
    """Run `tdtstream` in this process, which saves starting another for each command."""

    def run(*arguments, status=0, input=None, environment=None):
        with monkeypatch.context() as patch:
            for name, value in (environment or {}).items():
                patch.setenv(name, value)
            patch.setattr(sys, "argv", ["tdtstream", *map(str, arguments)])
            if input is not None:
                patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(input.encode()))))
            capfd.readouterr()
            with pytest.raises(SystemExit) as ended:
                main()
        out, err = capfd.readouterr()
        assert (ended.value.code or 0) == status, out + err
        parsed = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
        return SimpleNamespace(out=out, err=err, records=parsed)

    return run
