"""A disk that suffers when its power is cut.

Every write goes straight to a file, and the bytes that it replaced are kept for as long as the
write is at risk. A cut takes those writes back, and then lets the seed decide the fate of each.
"""

import errno
import os
from collections import Counter, deque
from dataclasses import dataclass, field
from enum import Enum
from random import Random

SECTOR = 512
PAGE = 16 * 1024
# A lying disk has not yet carried out this many of the flushes that it acknowledged.
LIES = 8


class Kind(Enum):
    HONEST = "honest"
    LYING = "lying"
    DAMAGING = "damaging"


class Fate(Enum):
    KEPT = "kept"
    LOST = "lost"
    TORN = "torn"


@dataclass(frozen=True)
class Write:
    offset: int
    old: bytes
    new: bytes


@dataclass
class Wear:
    """What a disk remembers from one boot to the next, beside its bytes."""

    flushed_pages: set[int] = field(default_factory=set)
    unreadable_sectors: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Damage:
    page: int
    unreadable: bool


@dataclass(frozen=True)
class Cut:
    fates: Counter[Fate]
    damage: Damage | None


def units(offset: int, length: int, size: int) -> range:
    """Returns the numbers of the sectors or pages that a span of bytes touches."""
    return range(offset // size, (offset + length - 1) // size + 1)


class Disk:
    """A disk from its power-on to the next cut or clean reboot."""

    def __init__(self, descriptor: int, kind: Kind, wear: Wear) -> None:
        self.wear = wear
        self._descriptor = descriptor
        self._kind = kind
        self._unflushed: list[Write] = []
        self._lied_about: deque[list[Write]] = deque(maxlen=LIES if kind is Kind.LYING else 0)
        self._recent_pages: set[int] = set()

    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def read(self, offset: int, length: int) -> bytes:
        if not self.wear.unreadable_sectors.isdisjoint(units(offset, length, SECTOR)):
            raise OSError(errno.EIO, "a sector is unreadable")
        return os.pread(self._descriptor, length, offset)

    def write(self, offset: int, data: bytes) -> None:
        self._unflushed.append(Write(offset, os.pread(self._descriptor, len(data), offset), data))
        self._store(offset, data)
        self.wear.unreadable_sectors.difference_update(units(offset, len(data), SECTOR))

    def flush(self) -> None:
        for write in self._unflushed:
            pages = units(write.offset, len(write.new), PAGE)
            self._recent_pages.update(pages)
            self.wear.flushed_pages.update(pages)
        self._lied_about.append(self._unflushed)
        self._unflushed = []

    def cut(self, random: Random) -> Cut:
        at_risk = [write for writes in (*self._lied_about, self._unflushed) for write in writes]
        self._lied_about.clear()
        self._unflushed = []
        for write in reversed(at_risk):
            self._store(write.offset, write.old)
        fates = Counter(self._replay(write, random) for write in at_risk)
        return Cut(fates, self._damage(random) if self._kind is Kind.DAMAGING else None)

    def _replay(self, write: Write, random: Random) -> Fate:
        sectors = len(write.new) // SECTOR
        fate = random.choice(list(Fate) if sectors > 1 else [Fate.KEPT, Fate.LOST])
        if fate is Fate.KEPT:
            self._store(write.offset, write.new)
        elif fate is Fate.TORN:
            self._store(write.offset, write.new[: random.randrange(1, sectors) * SECTOR])
        return fate

    def _damage(self, random: Random) -> Damage | None:
        # Ever more of a long run's pages hold deleted files, so half of the cuts aim at this boot's.
        recent = self._recent_pages and random.random() < 0.5
        pages = self._recent_pages if recent else self.wear.flushed_pages
        if not pages:
            return None
        damage = Damage(random.choice(sorted(pages)), unreadable=random.random() < 0.5)
        self._store(damage.page * PAGE, random.randbytes(PAGE))
        if damage.unreadable:
            self.wear.unreadable_sectors.update(units(damage.page * PAGE, PAGE, SECTOR))
        return damage

    def _store(self, offset: int, data: bytes) -> None:
        if os.pwrite(self._descriptor, data, offset) != len(data):
            raise OSError(errno.ENOSPC, "the host's disk is full")
