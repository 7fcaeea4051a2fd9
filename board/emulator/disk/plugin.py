"""Serves the disk of model.py for one boot, as a plugin of nbdkit.

Its parameters are `kind`, `seed`, `emulator` (the emulator's pid file) and `folder`, which holds:

    image      the disk's bytes
    wear       what else the disk remembers between boots
    countdown  from the host: cut the power just before this many more flushes have ended
    cut        from the host, before it stops nbdkit: this boot ended in a power cut
    report     to the host: what that cut did
"""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path
from random import Random

import nbdkit  # type: ignore[import-not-found]

from model import PAGE, Cut, Disk, Fate, Kind, Wear

API_VERSION = 2


def load_wear(path: Path) -> Wear:
    if not path.exists():
        return Wear()
    return Wear(**{name: set(numbers) for name, numbers in json.loads(path.read_text()).items()})


def describe(cut: Cut) -> str:
    words = [f"{fate.value}={cut.fates[fate]}" for fate in Fate]
    if cut.damage:
        words.append("unreadable=1" if cut.damage.unreadable else "garbage=1")
        words.append(f"offset={cut.damage.page * PAGE}")
    return " ".join(words)


class Boot:
    def __init__(self, parameters: dict[str, str]) -> None:
        self._folder = Path(parameters["folder"])
        self._emulator = Path(parameters["emulator"])
        self._random = Random(parameters["seed"])
        self._flushes_left: int | None = None
        image = os.open(self._folder / "image", os.O_RDWR)
        self.disk = Disk(image, Kind(parameters["kind"]), load_wear(self._folder / "wear"))

    @property
    def powered(self) -> bool:
        return self._flushes_left != 0

    def flush(self) -> None:
        with suppress(FileNotFoundError):
            countdown = (self._folder / "countdown").replace(self._folder / "counting")
            self._flushes_left = int(countdown.read_text())
        if self._flushes_left is not None:
            self._flushes_left -= 1
        if self.powered:
            self.disk.flush()
            return
        # The emulator dies before this returns, so the guest never hears that the flush has ended.
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(self._emulator.read_text()), signal.SIGKILL)

    def end(self) -> None:
        report = describe(self.disk.cut(self._random)) if (self._folder / "cut").exists() else ""
        (self._folder / "wear").write_text(json.dumps(vars(self.disk.wear), default=sorted))
        (self._folder / "report").write_text(report)


parameters: dict[str, str] = {}
boot: Boot


def config(key: str, value: str) -> None:
    parameters[key] = value


def get_ready() -> None:
    global boot
    boot = Boot(parameters)


def cleanup() -> None:
    boot.end()


def open(readonly: bool) -> Boot:
    return boot


def get_size(handle: Boot) -> int:
    return handle.disk.size()


def pread(handle: Boot, buffer: memoryview, offset: int, flags: int) -> None:
    try:
        buffer[:] = handle.disk.read(offset, len(buffer))
    except OSError as error:
        nbdkit.set_error(error.errno)
        raise


def pwrite(handle: Boot, buffer: memoryview, offset: int, flags: int) -> None:
    if handle.powered:
        handle.disk.write(offset, bytes(buffer))


def flush(handle: Boot, flags: int) -> None:
    if handle.powered:
        handle.flush()
