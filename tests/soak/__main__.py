import argparse
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from soak import level
from soak.run import Soak
from support.harness import Lake
from support.servers.kafka import shared_broker
from support.sources import Source
from torture.arguments import positive


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="./dev soak",
        description="Runs pgbench into a mirror, dynamic tables and a topic, with readers and kills. Fails unless all "
        "ends equal to the source, and memory, files and lag are level.",
    )
    parser.add_argument("--minutes", type=positive(float), default=30, help="30; in far fewer, nothing is level yet")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the work and the kills")
    parser.add_argument("--keep", action="store_true", help="keep the lake, logs and samples of a run that passes too")
    return parser.parse_args()


def main():
    # So that the processes of the run are ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    arguments = parse_arguments()
    folder = Path(tempfile.mkdtemp(prefix="moulin-soak-"))
    print(f"{arguments.minutes:g} minutes, seed {arguments.seed}, in {folder}", flush=True)
    with Soak(Lake(folder / "lake"), Source("postgres"), shared_broker(), arguments.seed) as soak:
        figures = soak.run(max(1, round(60 * arguments.minutes)))
    print(f"{level.table(figures)}\n\n{soak.tally.report()}")
    if not soak.tally.findings and not arguments.keep:
        shutil.rmtree(folder)
    return 1 if soak.tally.findings else 0


sys.exit(main())
