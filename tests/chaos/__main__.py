"""Stream news through workers under seeded faults, on servers of its own, and account for all of it."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos import faults, worker
from tests.chaos.run import Pace, Run
from tests.chaos.wire import corpus, generated
from tests.servers import Servers, Service

_FORGETFUL = {
    "kafka": """connections.max.idle.ms=30000
transactional.id.expiration.ms=30000
transaction.remove.expired.transaction.cleanup.interval.ms=2000
producer.id.expiration.ms=30000
producer.id.expiration.check.interval.ms=2000
""",
    "redis": "timeout 30\n",
}
"""So that an idle spell of 45 seconds costs all that one of a week would."""


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="chooses the faults and their order")
    parser.add_argument("--faults", type=int, default=200, help="(default: %(default)s)")
    parser.add_argument("--generated", action="store_true", help="use generated stories instead of real news")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="tdtstream-chaos-"))
    print(f"The workers' logs are in {folder}, and stay there after a failure", file=sys.stderr)
    dealt, began = faults.dealt(random.Random(arguments.seed), arguments.faults), time.monotonic()

    worker.with_small_windows()
    with Servers(folder / "servers", "--brokers", "3") as servers:
        for server in ("kafka", "kafka-2", "kafka-3", "redis"):
            servers.kill(server)
            with (servers.folder / f"{server}.conf").open("a") as file:
                file.write(_FORGETFUL[server.partition("-")[0]])
        service = Service(servers.up(), folder)
        stories = generated(6_000) if arguments.generated else corpus()
        with Run(service, stories, arguments.seed, Pace(), worker.with_small_windows) as run:
            for number, fault in enumerate(dealt, 1):
                print(f"{time.monotonic() - began:5.0f} s  {number}: {faults.name(fault)}", file=sys.stderr)
                run.strike(fault)
            audit = run.audit()

    kinds = Counter(getattr(fault, "func", fault).__name__.replace("_", " ") for fault in dealt)
    print(f"{len(dealt)} faults in {time.monotonic() - began:.0f} seconds")
    for what, number in [*sorted(kinds.items()), *audit.totals.items()]:
        print(f"{number:8,}  {what}")
    print(
        "Seconds from each broker's kill until ingest had gone on:", *(f"{stall:.0f}" for stall in run.stalls)
    )
    for problem, cases in audit.problems.items():
        print(f"FAILED: {problem}: {len(cases)}, such as {cases[:5]}")
    if audit.problems:
        sys.exit(1)
    shutil.rmtree(folder)
    print("Nothing was lost, repeated or sent against the model")


if __name__ == "__main__":
    main()
