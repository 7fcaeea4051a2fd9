"""Power cuts on a card that lies about its last writes.

Each boot runs on a copy, and its writes are recorded. It is first judged, and then given some work. The
card itself then gets those writes up to a seeded one, and a cut. So one boot serves to judge the last
cut and to make the next, also when that falls early in the boot.
"""

import json
import time
from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path
from random import Random

from card import Card, Partition
from checks import FETCH, GREETING, same, status
from console import PATIENCE, Boot, Failure
from model import Kind
from record import cut_after, writes

# Seconds from the console's prompt, for the app to answer.
RECOVERY = 420


class Work(Enum):
    BOOT = "boot"
    SETTING = "setting"
    RESTART = "restart"
    INSTALL = "install"
    SHUTDOWN = "shutdown"


# The first two fall in the card's first start, with its growth and the loading of the app's image.
ORDER = [
    *(Work.BOOT, Work.BOOT, Work.SETTING, Work.SHUTDOWN, Work.BOOT),
    *(Work.RESTART, Work.SETTING, Work.BOOT, Work.INSTALL, Work.SETTING),
]


@dataclass(frozen=True)
class Verdict:
    app_up: bool
    seconds: int
    e2fsck_mended: bool
    repairs: list[str]
    losses: list[str]
    reasons: list[str]

    @property
    def passed(self) -> bool:
        return self.app_up or bool(self.losses)


def judge(boot: Boot, pages: set[str]) -> Verdict:
    same(boot.slot(), "A")
    boot.log_in()
    deadline = boot.seconds + RECOVERY
    # The page alone may come from a container that stoker is about to replace.
    boot.run(f"stoker wait hello --timeout {RECOVERY}s")
    while not (up := boot.run(FETCH).output in pages) and boot.seconds < deadline:
        time.sleep(2)
    seconds, found = boot.seconds, status(boot)
    if not up:
        boot.type("stoker status; stoker logs -n 30; cat /run/card/e2fsck.log")
        boot.run("true")
    return Verdict(
        app_up=up,
        seconds=seconds,
        e2fsck_mended="e2fsck has mended" in boot.shown,
        repairs=[repair["name"] for repair in found["repairs"]],
        losses=[loss["what"] for loss in found["losses"]],
        reasons=found["reasons"],
    )


def work(boot: Boot, kind: Work, page: str) -> None:
    """The commands may fail on a device that has lost something. Their writes are what is wanted."""
    match kind:
        case Work.BOOT:
            pass
        case Work.SETTING:
            boot.run(f"timeout {PATIENCE} stoker set hello.greeting={page}")
        case Work.RESTART:
            boot.run(f"timeout {PATIENCE} stoker restart docker hello")
        case Work.INSTALL:
            boot.type("rauc install /data/update.raucb")
            boot.expect("Copying image to rootfs")
            time.sleep(10)
        case Work.SHUTDOWN:
            boot.reboot()


def run(built: Card, folder: Path, cuts: int, seed: int) -> None:
    card, record, random = built.flash(folder / "card.img"), folder / "record", Random(seed)
    card.edit(Partition.DATA, f"write {built.bundle} update.raucb")
    pages, verdicts = {GREETING}, []
    last_cut: dict[str, object] = {}
    for number in range(cuts + 1):
        kind = ORDER[number % len(ORDER)]
        with card.copy(folder / "running.img").boot(record=record) as boot:
            verdict = judge(boot, pages)
            if last_cut:
                verdicts.append(verdict)
                report(folder, last_cut, verdict)
            if not verdict.passed or not (last_cut or verdict.app_up):
                raise Failure(f"the app is down, and status names no loss; see {folder}")
            if number == cuts:
                break
            if kind is not Work.BOOT:
                boot.must("stoker acknowledge && sync")
            start = 0 if kind is Work.BOOT else record.stat().st_size
            pages.add(f"page-{number}")
            work(boot, kind, f"page-{number}")
        choices = [count for count, write in enumerate(writes(record), 1) if write.position >= start]
        if not choices:
            raise Failure(f"the work '{kind.value}' wrote nothing")
        count = random.choice(choices)
        fates = cut_after(count, record, card.image, Kind.LYING, random).fates
        last_cut = {"cut": number + 1, "in": kind.value, "write": f"{count} of {choices[-1]}"}
        last_cut |= {fate.value: fates[fate] for fate in fates}
    up, lost = sum(v.app_up for v in verdicts), sum(bool(v.losses) for v in verdicts)
    print(f"{len(verdicts)} cuts: the app was up after {up}, and status named a loss after {lost}")


def report(folder: Path, cut: dict[str, object], verdict: Verdict) -> None:
    line = json.dumps(cut | asdict(verdict))
    with (folder / "results.jsonl").open("a") as results:
        print(line, file=results)
    print(f"{'ok' if verdict.passed else 'not ok'} - {line}", flush=True)
