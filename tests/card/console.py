"""One boot of a card under board/card-boot, driven through the root shell on its serial console."""

import base64
import gzip
import os
import re
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Self

REPO = Path(__file__).resolve().parents[2]
# Seconds. Only a failure waits this long, so it allows for a very busy host.
PATIENCE = 900


class Failure(Exception):
    """A check has failed."""


@dataclass(frozen=True)
class Result:
    status: int
    output: str


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Boot:
    """Leaving its `with` block cuts the power."""

    def __init__(
        self, board: str, image: Path, ports: tuple[int, ...] = (), record: Path | None = None
    ) -> None:
        self.ports = {guest: free_port() for guest in ports}
        self.shown = ""
        self._read_to = 0
        self._commands = 0
        self._started = time.monotonic()
        self._log = image.with_suffix(".console").open("ab", buffering=0)
        command = [str(REPO / "board/card-boot"), board, "--image", str(image), "--deadline", "3600"]
        for guest, host in self.ports.items():
            command += ["--forward", f"{host}:{guest}"]
        if record:
            command += ["--record", str(record)]
        self._keyboard, self._screen, self._emulator = start(command)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._emulator.poll() is None:
            os.killpg(self._emulator.pid, signal.SIGKILL)
        self._emulator.wait()
        # The pipe ends only when QEMU itself has gone, and can write no more to the card.
        while os.read(self._screen, 65536):
            pass
        os.close(self._keyboard)
        os.close(self._screen)
        self._log.close()

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self._started)

    def _read(self, deadline: float, awaited: str) -> bool:
        """Returns false once the emulator has ended."""
        left = deadline - time.monotonic()
        if left <= 0 or not select.select([self._screen], [], [], left)[0]:
            raise Failure(f"no {awaited} in time; the console ends:\n{self.shown[-3000:]}")
        data = os.read(self._screen, 65536)
        self._log.write(data)
        self.shown += data.decode("latin-1").replace("\r", "")
        return bool(data)

    def expect(self, pattern: str, patience: float = PATIENCE) -> re.Match[str]:
        """Waits for the console to show this, after what was last expected."""
        deadline = time.monotonic() + patience
        while not (match := re.compile(pattern).search(self.shown, self._read_to)):
            if not self._read(deadline, repr(pattern)):
                raise Failure(f"the board stopped before {pattern!r}:\n{self.shown[-3000:]}")
        self._read_to = match.end()
        return match

    def slot(self) -> str:
        return self.expect(r"card: booting slot (\w)")[1]

    def log_in(self) -> None:
        self.expect(r":~# ")

    def type(self, line: str) -> None:
        os.write(self._keyboard, line.encode() + b"\n")

    def run(self, command: str) -> Result:
        # The answer is one write, which stoker's events on the same console cannot split.
        self._commands += 1
        answer = f"answer {self._commands}"
        self.type(f'({command}) >/tmp/out 2>&1; echo "{answer} $? $(gzip </tmp/out | base64 -w0) end"')
        match = self.expect(rf"{answer} (\d+) (\S*) end", 2 * PATIENCE)
        output = gzip.decompress(base64.b64decode(match[2])).decode(errors="replace")
        return Result(int(match[1]), output.strip())

    def must(self, command: str) -> str:
        result = self.run(command)
        if result.status != 0:
            status = self.run("stoker status; stoker logs -n 10").output
            raise Failure(f"{command!r} exited {result.status}: {result.output}\n{status}")
        return result.output

    def eventually(self, command: str, patience: int = PATIENCE) -> str:
        """Runs it until it succeeds."""
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            result = self.run(command)
            if result.status == 0:
                return result.output
            time.sleep(2)
        return self.must(command)

    def await_end(self) -> None:
        """Waits for the board to restart or turn off by itself."""
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline, "restart"):
            pass
        if self._emulator.wait() != 0:
            raise Failure(f"the emulator has failed:\n{self.shown[-3000:]}")

    def reboot(self) -> None:
        self.type("stoker reboot")
        self.await_end()


def start(command: list[str]) -> tuple[int, int, subprocess.Popen[bytes]]:
    """Returns the descriptors of its input and its output, and the process, which leads a group."""
    (its_input, keyboard), (screen, its_output) = os.pipe(), os.pipe()
    process = subprocess.Popen(
        command, stdin=its_input, stdout=its_output, stderr=its_output, start_new_session=True
    )
    os.close(its_input)
    os.close(its_output)
    return keyboard, screen, process
