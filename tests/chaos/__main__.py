"""Stream news through workers under seeded faults, on servers of its own, and account for all of it."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos import faults
from tests.chaos.run import Pace, Run
from tests.chaos.wire import corpus
from tests.servers import Servers, Service

MOST_FAULTS = 400
"""The checker needs Redis to retain every story of the run."""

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
    parser.add_argument("--faults", type=int, default=4 * len(faults.DECK), help="(default: %(default)s)")
    arguments = parser.parse_args()
    if not 0 <= arguments.faults <= MOST_FAULTS:
        parser.error(f"give up to {MOST_FAULTS} faults")
    folder = Path(tempfile.mkdtemp(prefix="tdtstream-chaos-"))
    print(f"The workers' logs are in {folder}, and stay there after a failure", file=sys.stderr)
    dealt, began = faults.dealt(random.Random(arguments.seed), arguments.faults), time.monotonic()

    with Servers(folder / "servers") as servers:
        for server, settings in _FORGETFUL.items():
            servers.kill(server)
            with (servers.folder / f"{server}.conf").open("a") as file:
                file.write(settings)
        with Run(Service(servers.up(), folder), corpus(), arguments.seed, Pace()) as run:
            for number, fault in enumerate(dealt, 1):
                print(f"{time.monotonic() - began:5.0f} s  {number}: {faults.name(fault)}", file=sys.stderr)
                run.strike(fault)
            audit = run.audit()

    kinds = Counter(faults.name(fault).replace(" score", " ingest").split(" ingest")[0] for fault in dealt)
    print(f"{len(dealt)} faults in {time.monotonic() - began:.0f} seconds")
    for what, number in [*sorted(kinds.items()), *audit.totals.items()]:
        print(f"{number:8,}  {what}")
    for problem, cases in audit.problems.items():
        print(f"FAILED: {problem}: {len(cases)}, such as {cases[:5]}")
    if audit.problems:
        sys.exit(1)
    shutil.rmtree(folder)
    print("Nothing was lost or repeated")


if __name__ == "__main__":
    main()
