"""What can be checked of the deployment files with no server running."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import get_args

import kubernetes_validate
import pytest
import typer
import yaml

from tdtstream.cli.app import app
from tdtstream.core.problem import ProblemKind
from tdtstream_workers.cli import app as worker_app

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
WORKERS = ["ingest", "score", "develop", "discover", "notify", "archive", "feeds"]
KUBERNETES = "1.34"


def load(path):
    return list(yaml.safe_load_all((DEPLOY / path).read_text()))


def parse(words):
    """Raises unless the command and its flags exist."""
    command = typer.main.get_command({"tdtstream": app, "tdtstream-worker": worker_app}[words[0]])
    words = words[1:]
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("test", words)


def test_compose_publishes_on_loopback_only(compose):
    ports = [port for service in compose.values() for port in service.get("ports", [])]
    hosts = [port.split(":")[0] if isinstance(port, str) else port.get("host_ip") for port in ports]
    assert hosts == ["127.0.0.1"] * 6


def test_postgres_gets_a_random_private_password_once_and_its_clients_get_the_file(compose, tmp_path):
    for name, script in [("docker-entrypoint.sh", "echo $POSTGRES_PASSWORD"), ("chown", "")]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def start():
        command = [
            word.replace("$$", "$").replace("/secrets", str(tmp_path))
            for word in compose["postgres"]["command"]
        ]
        return subprocess.check_output(command, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, text=True).strip()

    first, file = start(), tmp_path / "pgpass"
    assert (len(first), start(), file.read_text()) == (48, first, f"*:*:*:tdtstream:{first}\n")
    assert file.stat().st_mode & 0o077 == 0
    file.unlink()
    assert start() != first
    for name in ("init", "desk", *WORKERS):
        assert compose[name]["environment"]["PGPASSFILE"] == "/secrets/pgpass"
        assert "/secrets" in str(compose[name]["volumes"])


def test_every_worker_can_be_scaled_and_is_scraped(compose):
    (job,) = load("prometheus/prometheus.yml")[0]["scrape_configs"]
    (discovery,) = job["dns_sd_configs"]
    assert sorted(discovery["names"]) == sorted(WORKERS)
    assert f"TDTSTREAM_METRICS_PORT={discovery['port']}" in (DEPLOY / "Dockerfile").read_text()
    for name in WORKERS:
        assert not compose[name].keys() & {"ports", "container_name", "hostname"}
        parse(compose[name]["command"])


def test_whatever_keeps_running_has_a_health_check(compose):
    assert [name for name, service in compose.items() if "healthcheck" not in service] == ["init"]


def test_whatever_compose_mounts_exists():
    mounted = re.findall(r"\./(deploy/[\w./]+)", (ROOT / "docker-compose.yml").read_text())
    assert len(mounted) == 5
    assert [path for path in mounted if not (ROOT / path).exists()] == []


def test_the_rules_pass_their_cases():
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "rules.test.yml"]):
        done = subprocess.run(
            ["promtool", *arguments], cwd=DEPLOY / "prometheus", capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_case_that_fires_and_a_runbook_section():
    alerts = [rule["alert"] for rule in load("prometheus/rules.yml")[0]["groups"][0]["rules"]]
    cases = [
        case for test in load("prometheus/rules.test.yml")[0]["tests"] for case in test["alert_rule_test"]
    ]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == set(alerts)
    assert re.findall(r"^## (\w+)", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE) == alerts


def test_every_kind_of_problem_has_a_rule_and_is_in_the_manual():
    patterns = re.findall(
        r'tdtstream_problems\{kind=~"(.*?)"', (DEPLOY / "prometheus" / "rules.yml").read_text()
    )
    manual = (ROOT / "docs" / "operations.md").read_text()
    for kind in get_args(ProblemKind):
        assert re.fullmatch("|".join(patterns), kind)
        assert f"`{kind}`" in manual


def test_no_probe_that_restarts_a_pod_depends_on_another_server():
    for manifest in (*load("kubernetes/every-worker.yaml"), load("kubernetes/desk.yaml")[1]):
        (container,) = manifest["spec"]["template"]["spec"]["containers"]
        paths = [
            container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "liveness", "readiness")
        ]
        assert paths == ["/healthz", "/healthz", "/readyz"]


def test_the_runbooks_commands_exist():
    commands = set(re.findall(r"`(tdtstream [^`]+)`", (ROOT / "docs" / "runbook.md").read_text()))
    assert len(commands) > 10
    for command in commands - {"tdtstream warm", "tdtstream evaluate"}:
        parse(command.split())


def test_the_manifests_fit_the_kubernetes_schemas_and_name_real_commands():
    (kustomization,) = load("kubernetes/kustomization.yaml")
    resources = [each for name in kustomization["resources"] for each in load(f"kubernetes/{name}")]
    for resource in resources:
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    pods = [resource["spec"]["template"] for resource in resources if "template" in resource.get("spec", {})]
    assert len(pods) == len(["init", *WORKERS, "desk"])
    for pod in pods:
        parse([word.replace("$(PARTITIONS)", "6") for word in pod["spec"]["containers"][0]["command"]])
    for patch in kustomization["patches"]:
        (body,) = load(f"kubernetes/{patch['path']}")
        body["spec"]["selector"] = {}
        kubernetes_validate.validate(body, KUBERNETES, strict=True)


@pytest.fixture
def install_tools(tmp_path):
    """Runs the script with nothing on PATH but stand-ins for the given programs."""

    def run(programs, java):
        for name in ("sed", "tr"):
            (tmp_path / name).symlink_to(shutil.which(name))
        for name in programs.split():
            (tmp_path / name).write_text(f"#!/bin/sh\necho 'openjdk version \"{java}\"' >&2\n")
            (tmp_path / name).chmod(0o755)
        env = {"PATH": str(tmp_path)}
        return subprocess.run(
            [DEPLOY / "install-tools"], env=env, capture_output=True, text=True, check=False
        )

    return run


def test_install_tools_is_silent_when_nothing_is_missing(install_tools):
    done = install_tools(
        "java mvn redis-server postgres prometheus promtool docker chromium nginx openssl", "21.0.1"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_install_tools_names_what_it_cannot_install(install_tools):
    done = install_tools(
        "java mvn redis-server postgres prometheus docker-compose chromium nginx openssl", "1.8.0_402"
    )
    assert done.returncode == 1
    assert "need java promtool on PATH" in done.stderr
    assert "no apt-get" in done.stderr
