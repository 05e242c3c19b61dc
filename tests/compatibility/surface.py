"""List what the installed tdtstream offers: a line for each command, flag, route, metric and so on.

To record a release, run `PYTHON surface.py CHECKOUT` with that release's Python and checkout, and save the output in
`surfaces/`. It then lists only what the README and the manual of that checkout show.
"""

import inspect
import re
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import prometheus_client
import typer
from fastapi import APIRouter

import tdtstream
import tdtstream_workers
from tdtstream.cli.app import app
from tdtstream.cluster import Cluster
from tdtstream.cluster.settings import TOPICS, ClusterSettings
from tdtstream_workers.cli import app as workers


def commands(command, path):
    yield f"command {path}"
    for each in command.params:
        yield from (f"flag {path} {name}" for name in each.opts if name.startswith("-"))
        if each.envvar:
            yield f"variable {each.envvar}"
    for name, part in getattr(command, "commands", {}).items():
        yield from commands(part, f"{path} {name}")


def api_routes(module):
    for router in vars(module).values():
        for route in router.routes if isinstance(router, APIRouter) else ():
            if getattr(route, "path", "").startswith("/api/"):
                for method in route.methods:
                    yield f"route {method} {route.path}"
                    for query in route.dependant.query_params:
                        yield f"query {method} {route.path} {query.alias}"


def metrics(module):
    for metric in vars(module).values():
        if isinstance(metric, prometheus_client.metrics.MetricWrapperBase):
            name = metric._name + ("_total" if metric._type == "counter" else "")
            yield f"metric {name}"
            yield from (f"label {name} {label}" for label in metric._labelnames)


def python():
    yield from (f"name {name}" for name in tdtstream.__all__)
    yield from (f"field {name}" for name in tdtstream.Decision.__annotations__)
    for owner in (tdtstream.Tracker, Cluster):
        for name, method in inspect.getmembers(owner, inspect.isroutine):
            if name == "register" if owner is Cluster else name == "__init__" or not name.startswith("_"):
                yield f"method {owner.__name__}.{name}"
                parameters = [
                    one for one in inspect.signature(method).parameters.values() if one.name != "self"
                ]
                for place, one in enumerate(parameters, 1):
                    given = "keyword" if one.kind is one.KEYWORD_ONLY else place
                    yield f"parameter {owner.__name__}.{name} {given} {one.name}"


def surface():
    lines = {*python(), *(f"topic {name}" for name in TOPICS)}
    lines |= {f"variable TDTSTREAM_{name.upper()}" for name in ClusterSettings.__struct_fields__}
    lines |= {*commands(typer.main.get_command(app), "tdtstream")}
    lines |= {*commands(typer.main.get_command(workers), "tdtstream-worker")}
    for package in (tdtstream, tdtstream_workers):
        for found in walk_packages(package.__path__, f"{package.__name__}."):
            if found.name.endswith(".migrations.env"):  # a script, which only Alembic can run
                continue
            module = import_module(found.name)
            lines |= {*api_routes(module), *metrics(module)}
    return lines


def is_named(line, text):
    """Whether the text has the name that ends the line, as a whole word. A variable may lack its prefix."""
    name = line.split()[-1].removeprefix("TDTSTREAM_").rpartition(".")[2]
    return re.search(rf"(?<![a-zA-Z0-9-]){re.escape(name)}(?![\w-])", text) is not None


def documented(lines, checkout):
    """Leave out what the manual does not show. It shows the whole API, by pointing to /openapi.json."""
    pages = [checkout / "README.md", *checkout.glob("docs/*.md"), *checkout.glob("docs/schemas/*")]
    manual = "\n".join(page.read_text("utf-8") for page in pages)
    settings = re.findall(r"`(\w+)` \*", manual)  # marked * if they are flags too
    manual += " __init__ " + " ".join(f"--{name.lower().replace('_', '-')}" for name in settings)
    return {line for line in lines if line.startswith(("route", "query")) or is_named(line, manual)}


if __name__ == "__main__":
    print(*sorted(documented(surface(), Path(sys.argv[1])) if sys.argv[1:] else surface()), sep="\n")
