"""Builds cards with board/card, and changes a copy as a card reader on a PC would."""

import hashlib
import os
import struct
import subprocess
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from console import REPO, Boot, Failure

SECTOR = 512


class Partition(IntEnum):
    BOOT = 0
    A = 1
    B = 2
    DATA = 3


def host(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode != 0:
        raise Failure(f"{command} exited {result.returncode}: {result.stdout}{result.stderr}")
    return result.stdout


def write_files(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@dataclass(frozen=True)
class Card:
    board: str
    image: Path

    @property
    def bundle(self) -> Path:
        return self.image.with_suffix(".raucb")

    def boot(self, *ports: int, record: Path | None = None) -> Boot:
        return Boot(self.board, self.image, ports, record)

    def copy(self, image: Path) -> "Card":
        host("cp", "--sparse=always", self.image, image)
        return Card(self.board, image)

    def flash(self, image: Path) -> "Card":
        """Writes it to a card of twice its size."""
        card = self.copy(image)
        os.truncate(image, 2 * image.stat().st_size)
        return card

    def read(self, offset: int, length: int) -> bytes:
        with self.image.open("rb") as file:
            return os.pread(file.fileno(), length, offset)

    def write(self, offset: int, data: bytes) -> None:
        with self.image.open("r+b") as file:
            os.pwrite(file.fileno(), data, offset)

    def span(self, partition: Partition) -> range:
        start, sectors = struct.unpack("<II", self.read(446 + 16 * partition + 8, 8))
        return range(start * SECTOR, (start + sectors) * SECTOR)

    def digest(self, partition: Partition) -> str:
        span, digest, step = self.span(partition), hashlib.sha1(), 1 << 20
        for offset in span[::step]:
            digest.update(self.read(offset, min(step, span.stop - offset)))
        return digest.hexdigest()

    def save_on_fat(self, name: str, content: bytes) -> None:
        file = self.image.with_suffix(".file")
        file.write_bytes(content)
        host("mcopy", "-o", "-i", f"{self.image}@@{self.span(Partition.BOOT).start}", file, f"::{name}")

    def file_system(self, partition: Partition) -> str:
        return f"{self.image}?offset={self.span(partition).start}"

    def debugfs(self, partition: Partition, request: str) -> str:
        return host("debugfs", "-R", request, self.file_system(partition))

    def edit(self, partition: Partition, request: str) -> None:
        host("debugfs", "-w", "-R", request, self.file_system(partition))


def build(board: str, out: Path, *options: str | Path) -> Card:
    host(REPO / "board/card", board, "--out", out, *options)
    return Card(board, out / f"{board}.img")
