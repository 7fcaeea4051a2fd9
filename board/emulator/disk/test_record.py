"""A record of single sectors becomes whole writes, and a cut spares all but the last of them."""

import tempfile
import unittest
from pathlib import Path
from random import Random

from model import LIES, SECTOR, Kind
from record import ENTRY, WRITES_PER_FLUSH, cut_after, writes


def entry(sector: int, sectors: int = 1) -> bytes:
    return ENTRY.pack(sector, sectors, 0, 0).ljust(SECTOR, b"\0") + b"x" * SECTOR * sectors


class RecordTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.record, self.image = folder / "record", folder / "image"

    def test_neighbours_are_joined_and_flushes_and_half_an_entry_are_left_out(self) -> None:
        entries = [entry(4), entry(5), entry(0, sectors=0), entry(9), entry(20)[:-1]]
        self.record.write_bytes(bytes(SECTOR) + b"".join(entries))
        found = [(write.offset // SECTOR, len(write.data) // SECTOR) for write in writes(self.record)]
        self.assertEqual(found, [(4, 2), (9, 1)])

    def test_a_lying_card_loses_some_of_the_last_writes_and_gets_none_after_the_cut(self) -> None:
        self.record.write_bytes(bytes(SECTOR) + b"".join(entry(2 * number) for number in range(100)))
        self.image.write_bytes(bytes(200 * SECTOR))
        cut_after(60, self.record, self.image, Kind.LYING, Random(1))
        kept = [byte != 0 for byte in self.image.read_bytes()[:: 2 * SECTOR]]
        safe = 60 - (LIES + 1) * WRITES_PER_FLUSH
        self.assertTrue(all(kept[:safe]))
        self.assertEqual(set(kept[safe : 60 - WRITES_PER_FLUSH]), {True, False})
        self.assertFalse(any(kept[60:]))
