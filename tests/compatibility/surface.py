"""The public surface of the installed tdtstream, a line for each thing that a program may rely on.

To record a release, run this file with that release's Python, and save what it prints in `surfaces/`.
"""

import inspect
from importlib import import_module
from pkgutil import walk_packages

import prometheus_client
import typer
from fastapi import APIRouter

import tdtstream
import tdtstream_workers
from tdtstream.cli.app import app
from tdtstream.cluster.settings import TOPICS
from tdtstream_workers.cli import app as workers


def commands(command, path):
    yield f"command {path}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"argument {path} {place} {each.name}" for place, each in enumerate(arguments, 1))
    for each in command.params:
        yield from (f"flag {path} {name}" for name in each.opts if name.startswith("-"))
        if each.envvar:
            yield f"variable {path} {each.envvar}"
    for name, part in getattr(command, "commands", {}).items():
        yield from commands(part, f"{path} {name}")


def routes(module):
    for router in vars(module).values():
        for route in router.routes if isinstance(router, APIRouter) else ():
            for method in getattr(route, "methods", ()):
                yield f"route {method} {route.path}"
                if route.path.startswith("/api"):
                    yield from (
                        f"query {method} {route.path} {one.alias}" for one in route.dependant.query_params
                    )


def python():
    yield from (f"name {name}" for name in tdtstream.__all__)
    yield from (f"field {name}" for name in tdtstream.Decision.__required_keys__)
    for name, method in inspect.getmembers(tdtstream.Tracker, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            for place, each in enumerate(inspect.signature(method).parameters.values()):
                given = "by name" if each.kind is each.KEYWORD_ONLY else f"at {place}"
                yield f"parameter Tracker.{name} {each.name} {given}"


def surface():
    lines = {*python(), *(f"topic {name}" for name in TOPICS)}
    lines |= {*commands(typer.main.get_command(app), "tdtstream")}
    lines |= {*commands(typer.main.get_command(workers), "tdtstream-worker")}
    for package in (tdtstream, tdtstream_workers):
        for found in walk_packages(package.__path__, f"{package.__name__}."):
            module = import_module(found.name)
            lines |= {*routes(module)}
            for metric in vars(module).values():
                if isinstance(metric, prometheus_client.metrics.MetricWrapperBase):
                    lines.add(f"metric {metric._type} {metric._name} {','.join(metric._labelnames)}".strip())
    return lines


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
