"""Shows that each disk does what it says: python3 -B -m unittest discover board/emulator/disk"""

import errno
import os
import unittest
from random import Random
from tempfile import TemporaryFile

from model import LIES, PAGE, SECTOR, Disk, Fate, Kind, Wear

SEEDS = range(60)
PAGES = 32
FLUSHED = 20
OLD, NEW = b"o" * PAGE, b"n" * PAGE


def fate_of(disk: Disk, page: int) -> Fate | None:
    """Returns None if the page holds anything but whole new sectors followed by old ones."""
    try:
        data = disk.read(page * PAGE, PAGE)
    except OSError:
        return None
    new = len(data) - len(data.lstrip(b"n"))
    if new % SECTOR or data[new:] != OLD[new:]:
        return None
    return {0: Fate.LOST, PAGE: Fate.KEPT}.get(new, Fate.TORN)


class Disks(unittest.TestCase):
    def used(self, kind: Kind) -> Disk:
        """Returns a disk that had FLUSHED pages written and flushed in turn, and one more written."""
        self.image = self.enterContext(TemporaryFile()).fileno()
        os.write(self.image, OLD * PAGES)
        disk = Disk(self.image, kind, Wear())
        for page in range(FLUSHED):
            disk.write(page * PAGE, NEW)
            disk.flush()
        disk.write(FLUSHED * PAGE, NEW)
        return disk

    def fates(self, kind: Kind) -> list[set[Fate | None]]:
        """Returns what the seeds made of each page that was written."""
        seen: list[set[Fate | None]] = [set() for _ in range(FLUSHED + 1)]
        for seed in SEEDS:
            disk = self.used(kind)
            disk.cut(Random(seed))
            for page, fates in enumerate(seen):
                fates.add(fate_of(disk, page))
        return seen

    def test_an_honest_disk_keeps_loses_or_tears_only_what_was_not_flushed(self) -> None:
        self.assertEqual(self.fates(Kind.HONEST), [{Fate.KEPT}] * FLUSHED + [set(Fate)])

    def test_a_lying_disk_does_the_same_to_its_last_flushes(self) -> None:
        expected = [{Fate.KEPT}] * (FLUSHED - LIES) + [set(Fate)] * (LIES + 1)
        self.assertEqual(self.fates(Kind.LYING), expected)

    def test_a_damaging_disk_ruins_one_flushed_page_until_it_is_written_again(self) -> None:
        ways: set[tuple[bool, int | None]] = set()
        for seed in SEEDS:
            disk = self.used(Kind.DAMAGING)
            damage = disk.cut(Random(seed)).damage
            assert damage
            disk = Disk(self.image, Kind.DAMAGING, disk.wear)
            self.assertLess(damage.page, FLUSHED)
            ruined = [page for page in range(PAGES) if fate_of(disk, page) is None]
            self.assertEqual(ruined, [damage.page])
            try:
                disk.read(damage.page * PAGE, SECTOR)
                ways.add((damage.unreadable, None))
            except OSError as error:
                ways.add((damage.unreadable, error.errno))
            disk.write(damage.page * PAGE, NEW)
            self.assertEqual(disk.read(damage.page * PAGE, PAGE), NEW)
        self.assertEqual(ways, {(False, None), (True, errno.EIO)})

    def test_a_sector_that_was_written_twice_ends_as_any_of_its_three_versions(self) -> None:
        seen = set()
        for seed in SEEDS:
            disk = self.used(Kind.HONEST)
            disk.write(0, b"1" * SECTOR)
            disk.write(0, b"2" * SECTOR)
            disk.cut(Random(seed))
            seen.add(disk.read(0, SECTOR))
        self.assertEqual(seen, {byte * SECTOR for byte in (b"n", b"1", b"2")})

    def test_with_no_cut_every_disk_keeps_every_write(self) -> None:
        for kind in Kind:
            wear = self.used(kind).wear
            data = Disk(self.image, kind, wear).read(0, (FLUSHED + 1) * PAGE)
            self.assertEqual(data, NEW * (FLUSHED + 1))

    def test_the_seed_decides_what_a_cut_does(self) -> None:
        def after(seed: int) -> bytes:
            disk = self.used(Kind.LYING)
            disk.cut(Random(seed))
            return disk.read(0, PAGES * PAGE)

        self.assertEqual(after(1), after(1))
        self.assertNotEqual(after(1), after(2))
