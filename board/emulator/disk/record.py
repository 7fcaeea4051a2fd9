"""Cuts the power of an SD card after the event, from QEMU's record of its writes.

QEMU's card writes one sector at a time and never flushes, and Linux takes each finished command for
durable. So a run of neighbouring sectors counts as one write, and every second write as flushed,
which is about what ext4 asks of a disk that has a cache.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

from model import SECTOR, Cut, Disk, Kind, Wear

# An entry of dm-log-writes: the first sector, the number of sectors, flags, and a length that is unused.
ENTRY = struct.Struct("<QQQQ")
DISCARD = 4
LONGEST_WRITE = 512 * 1024
WRITES_PER_FLUSH = 2


@dataclass
class Recorded:
    # Where in the record it begins, and where on the card.
    position: int
    offset: int
    data: bytearray


def writes(record: Path) -> Iterator[Recorded]:
    """Reads to the end of the file, since a killed emulator leaves the count in its header behind."""
    run: Recorded | None = None
    with record.open("rb") as file:
        position = file.seek(SECTOR)
        while len(header := file.read(SECTOR)) == SECTOR:
            sector, count, flags, _ = ENTRY.unpack_from(header)
            length = 0 if flags & DISCARD else count * SECTOR
            data = file.read(length)
            if len(data) < length:
                break
            if run and run.offset + len(run.data) == sector * SECTOR and len(run.data) < LONGEST_WRITE:
                run.data += data
            elif data:
                if run:
                    yield run
                run = Recorded(position, sector * SECTOR, bytearray(data))
            position += SECTOR + length
    if run:
        yield run


def cut_after(count: int, record: Path, image: Path, kind: Kind, random: Random) -> Cut:
    """Gives the image, which is as it was before the record began, that many writes and then a cut."""
    descriptor = os.open(image, os.O_RDWR)
    try:
        disk = Disk(descriptor, kind, Wear())
        for number, write in enumerate(islice(writes(record), count)):
            if number % WRITES_PER_FLUSH == 0:
                disk.flush()
            disk.write(write.offset, bytes(write.data))
        return disk.cut(random)
    finally:
        os.close(descriptor)
