"""Second slots that never get as far as a trial, and damaged boot variables."""

from pathlib import Path

from card import SECTOR, Card, Partition
from checks import check, same, shows

VARIABLES = 1 << 20


def offer_damaged_copy(card: Card, damage: str, attempts: int) -> None:
    """Makes slot B a copy of A with that request of debugfs, and puts it first in the order."""
    with card.boot() as boot:
        same(boot.slot(), "A")
        boot.log_in()
        boot.must(
            f"fw_setenv BOOT_B_LEFT {attempts} && fw_setenv BOOT_ORDER 'B A' && fw_setenv MOUNTED_B"
        )
        boot.must("fw_setenv BOOT_A_LEFT 9 && sync")
    first, second, step = card.span(Partition.A), card.span(Partition.B), 1 << 20
    for offset in range(0, len(first), step):
        card.write(second.start + offset, card.read(first.start + offset, step))
    card.edit(Partition.B, damage)


def fails_with(card: Card, message: str) -> None:
    with card.boot() as boot:
        same(boot.slot(), "B")
        boot.await_end()
        shows(boot.shown, message)


def goes_back(card: Card) -> None:
    with card.boot() as boot:
        same(boot.slot(), "A")


def run(built: Card, folder: Path) -> None:
    card = built.flash(folder / "card.img")
    for title, path, attempts, failures, message in (
        ("with no kernel uses up its attempts", "/boot/vmlinuz", 3, 3, "slot B cannot be booted"),
        ("whose kernel panics restarts", "/usr/sbin/init", 1, 1, "Kernel panic"),
        ("with no stoker restarts", "/usr/bin/stoker", 1, 1, "stoker does not answer"),
    ):
        with check(f"an image {title}, and is left"):
            offer_damaged_copy(card, f"rm {path}", attempts)
            for _ in range(failures):
                fails_with(card, message)
            goes_back(card)

    with check("a new image that cannot mount the data partition is left at once"):
        offer_damaged_copy(card, "rmdir /data", 3)
        fails_with(card, "this image has never mounted it")
        goes_back(card)

    with check("damaged boot variables give way to their spare"):
        card.write(VARIABLES, b"\xa5" * SECTOR)
        with card.boot() as boot:
            boot.expect("their spare is used")
            same(boot.slot(), "A")
            boot.log_in()
            same(boot.must("fw_printenv -n BOOT_ORDER"), "A")
