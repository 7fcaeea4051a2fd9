"""Builds a card, and runs scenarios on copies of it. tests/card/run describes the arguments."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cuts
import damage
import fallbacks
import first_boot
import inputs
import own_app
import updates
from card import Card, build
from console import REPO, Failure


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/card/run", add_help=False)
    parser.add_argument("--board", choices=["pi-3", "pi-zero"], default="pi-3")
    parser.add_argument("--cuts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("names", nargs="*", default=["inputs", "first-boot"])
    arguments = parser.parse_args()
    scenarios: dict[str, Callable[[Card, Path], None]] = {
        "inputs": inputs.run,
        "first-boot": first_boot.run,
        "own-app": own_app.run,
        "updates": updates.run,
        "fallbacks": fallbacks.run,
        "damage": damage.run,
        "cuts": partial(cuts.run, cuts=arguments.cuts, seed=arguments.seed),
    }
    for name in set(arguments.names) - set(scenarios):
        parser.error(f"there is no scenario '{name}', only {', '.join(scenarios)}")

    results = REPO / "target/card" / arguments.board
    # The tests sign with a key of their own, never the user's.
    os.environ["XDG_CONFIG_HOME"] = str(results / "config")
    # So that the emulator is ended on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    built, failures = build(arguments.board, results), 0
    for name in arguments.names:
        folder = results / (f"cuts-{arguments.seed}" if name == "cuts" else name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        print(f"== {name}", flush=True)
        try:
            scenarios[name](built, folder)
        except Failure as failure:
            print(f"{name} has failed: {failure}\nIts card and its console are in {folder}", flush=True)
            failures += 1
        else:
            for large in [*folder.glob("*.img"), *folder.glob("*.raucb"), *folder.glob("record")]:
                large.unlink()
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as error:
        sys.exit(str(error))
