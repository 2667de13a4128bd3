import argparse
import contextlib
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from support.harness import Lake
from support.servers.kafka import shared_broker
from support.servers.postgres import postgres
from support.sources import Source
from torture.arguments import positive
from torture.run import Torture


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="./dev torture",
        description="Kills and freezes writers, pipes, a mirror, consumers, servers, optimizers and cleanup at "
        "random, and verifies the lake as it goes. A run that has not yet hit every role goes on until it has.",
    )
    parser.add_argument("--minutes", type=positive(float), help="in all; 2 unless --kills is given")
    parser.add_argument("--kills", type=positive(int), help="stop after this many in all")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the work and the signals")
    parser.add_argument("--catalog", choices=["sqlite", "postgres"], help="by default each, for half of the run")
    parser.add_argument("--kafka", action="store_true", help="also start a broker, and load a topic")
    return parser.parse_args()


def survives(catalog, arguments, share):
    """A lake that fails is kept, with its logs."""
    folder = Path(tempfile.mkdtemp(prefix="moulin-torture-"))
    minutes = arguments.minutes or (0 if arguments.kills else 2)
    print(f"{catalog}, seed {arguments.seed}, in {folder}", flush=True)
    start = time.monotonic()
    with postgres().database() if catalog == "postgres" else contextlib.nullcontext() as url:
        lake = Lake(folder / "lake", url)
        with Torture(lake, arguments.seed, shared_broker() if arguments.kafka else None, Source("postgres")) as torture:
            torture.run(60 * minutes * share, (arguments.kills or 0) * share)
        print(f"{torture.tally.report()}\nseconds: {time.monotonic() - start:.0f}\n", flush=True)
    if not torture.tally.findings:
        shutil.rmtree(folder)
    return not torture.tally.findings


def main():
    # So that the processes of the run are ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    arguments = parse_arguments()
    catalogs = [arguments.catalog] if arguments.catalog else ["sqlite", "postgres"]
    outcomes = [survives(catalog, arguments, 1 / len(catalogs)) for catalog in catalogs]
    return 0 if all(outcomes) else 1


sys.exit(main())
