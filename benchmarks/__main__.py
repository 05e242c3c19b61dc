"""`python -m benchmarks [PART ...]`: print each figure beside its baseline, as a Markdown table."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.figures import HEADER
from benchmarks.workload import Workload

PARTS = [
    "speed",
    "watches",
    "growth",
    "stages",
    "moments",
    "copies",
    "cluster",
    "desk",
    "search",
    "archive",
    "subscriptions",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds reuters/")
    parser.add_argument("--small", action="store_true", help="only show that they run")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")
    workload = Workload.read(arguments.data, arguments.small)
    print(HEADER)
    for part in arguments.parts or PARTS:
        for figure in import_module(f"benchmarks.{part}").measure(workload, arguments.small):
            print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
