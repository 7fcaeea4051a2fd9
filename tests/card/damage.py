"""A damaged data partition, one beyond repair, wrong files from a PC, and a factory reset."""

from pathlib import Path
from random import Random

from card import Card, Partition, host
from checks import GREETING, Identity, check, comes_up, require, same, shows, status
from console import PATIENCE

BLOCK = 4096


def run(built: Card, folder: Path) -> None:
    card, owner = built.flash(folder / "card.img"), Identity.make(folder / "owner")
    card.save_on_fat("authorized_keys.txt", owner.public.encode())
    with card.boot() as boot:
        comes_up(boot, "A")
        boot.must("mkdir /data/notes && echo precious >/data/notes/kept && echo spared >/data/spared")
        boot.must("stoker set hello.greeting=Mine")
        boot.reboot()
    beyond_repair(card.copy(folder / "lost.img"), owner)
    owner.key.with_suffix(".hosts").unlink()
    wrong_files(card.copy(folder / "wrong.img"), owner)
    mended_and_reset(card)


def mended_and_reset(card: Card) -> None:
    start, garbage = card.span(Partition.DATA).start, Random(1).randbytes(BLOCK)
    directory = int(card.debugfs(Partition.DATA, "bmap /notes 0"))
    card.write(start + directory * BLOCK, garbage)
    # The superblock and the groups' descriptors.
    card.write(start, garbage * 2)

    with card.boot() as boot:
        with check("a damaged data partition is mended, and the app has its setting"):
            comes_up(boot, "A", "Mine")
            same(boot.must("cat /data/spared /data/lost+found/*"), "spared\nprecious")
        with check("status names the loss until it is acknowledged"):
            boot.must(f"stoker wait --timeout {PATIENCE}s")
            shows(boot.run("stoker status").output, "/data/e2fsck.log")
            same(status(boot)["state"], "degraded")
            boot.must("stoker acknowledge")
            same(status(boot)["state"], "ok")
        identity = boot.must("cat /data/machine-id; sha256sum /data/ssh-host-key").splitlines()
        boot.must("touch /data/factory-reset")
        boot.reboot()
    with check("e2fsck on the host finds nothing more"):
        host("e2fsck", "-f", "-n", card.file_system(Partition.DATA))

    with card.boot() as boot, check("a factory reset leaves no file, setting, log or identity behind"):
        comes_up(boot, "A", GREETING)
        boot.must("test ! -e /data/spared && test ! -e /data/factory-reset && stoker wait ssh")
        same(boot.run("stoker logs --boot -1").status, 1)
        now = boot.must("cat /data/machine-id; sha256sum /data/ssh-host-key").splitlines()
        require(set(now).isdisjoint(identity), now)


def beyond_repair(card: Card, owner: Identity) -> None:
    span = card.span(Partition.DATA)
    # The first block of each group, and so every copy of the superblock.
    for offset in span[:: 32768 * BLOCK]:
        card.write(offset, Random(offset).randbytes(BLOCK))
    before = card.digest(Partition.DATA)
    with card.boot(22) as boot:
        with check("with a data partition that cannot be mounted, the console and ssh come up"):
            boot.expect("the data partition cannot be mounted")
            boot.log_in()
            owner.logs_in(boot)
        with check("status says why nothing else runs, and the boot has cost no attempt"):
            shows(boot.eventually("stoker status | grep -A 9 ^degraded"), "/var/lib")
            same(status(boot)["services"]["docker"]["pid"], None)
            same(boot.must("fw_printenv -n BOOT_A_LEFT"), "9")
        boot.reboot()
    with check("not a byte of that partition has changed"):
        same(card.digest(Partition.DATA), before)
    with check("the documented command makes a new one"):
        with card.boot() as boot:
            boot.log_in()
            boot.must("/usr/sbin/mkfs.ext4 -F -E nodiscard -L data /dev/card/data")
            boot.reboot()
        with card.boot() as boot:
            boot.log_in()
            boot.must(f"stoker wait containerd --timeout {PATIENCE}s")
    card.image.unlink()


def wrong_files(card: Card, owner: Identity) -> None:
    card.save_on_fat("stoker.toml", "[hello]\ngreeting = “TextEdit”\n".encode())
    card.save_on_fat("id_ed25519", owner.key.read_bytes())
    with card.boot(22) as boot, check("wrong settings and a private key are named, and ssh still works"):
        boot.log_in()
        owner.logs_in(boot)
        shows(boot.eventually("stoker status | grep stoker.toml:2"), "curly quotes")
        shows(boot.must("stoker logs ssh-keys"), "id_ed25519: this is a private key")
        # RAUC still marks the boot good, so a typing mistake cannot cost the image.
        boot.eventually("fw_printenv -n BOOT_A_LEFT | grep 9", 120)
    card.image.unlink()
