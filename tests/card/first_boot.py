"""A new card, with a key and a setting saved on it by Windows, and a restart."""

import http.client
from pathlib import Path

from card import Card, Partition, host
from checks import FETCH, Identity, check, require, same, shows, status
from console import PATIENCE, Boot

GREETING = "Grüße from Notepad"
# The year 2036.
LATER = 2_100_000_000


def fetch(port: int) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("GET", "/")
    return connection.getresponse().read().decode().strip()


def run(built: Card, folder: Path) -> None:
    card = built.flash(folder / "card.img")
    owner, stranger = Identity.make(folder / "owner"), Identity.make(folder / "stranger")
    card.save_on_fat("id_ed25519.pub", owner.public.replace("\n", "\r\n").encode("utf-16"))
    card.save_on_fat("._id_ed25519.pub", b"\0\5\26\7 what macOS adds")
    card.save_on_fat("stoker.toml", f'[hello]\r\ngreeting = "{GREETING}"'.encode("utf-8-sig"))

    with card.boot(22, 80) as boot:
        serves(boot)
        with check("the data partition has grown to the end of the card"):
            same(card.span(Partition.DATA).stop, card.image.stat().st_size)
            size = int(boot.must("df -k /data | awk 'END { print $2 }'")) * 1024
            require(size > 0.9 * len(card.span(Partition.DATA)), size)
        admits(boot, owner, stranger)
        with check("the system is ok, and doctor finds no problem"):
            boot.must(f"stoker wait --timeout {PATIENCE}s && stoker doctor")
            same(status(boot)["state"], "ok")
            same(boot.eventually("fw_printenv -n BOOT_A_LEFT | grep 9"), "9")
        boot.must(f"date -s @{LATER}")
        boot.reboot()

    with check("neither slot was written to"):
        for partition in (Partition.A, Partition.B):
            same(card.digest(partition), built.digest(partition))
    before = card.digest(Partition.BOOT)
    with card.boot(22) as boot:
        boot.log_in()
        with check("after a restart the clock has not gone back, and the data partition is clean"):
            now = int(boot.must("date +%s"))
            require(LATER <= now < LATER + 3600, now)
            log = boot.must("cat /run/card/e2fsck.log")
            require("recovering journal" not in log and log.endswith("exited 0"), log)
        with check("the device has kept its host key, and the boot partition is as it was"):
            owner.logs_in(boot)
            same(card.digest(Partition.BOOT), before)


def serves(boot: Boot) -> None:
    with check("the app answers over the network, with the setting from the boot partition"):
        same(boot.slot(), "A")
        boot.log_in()
        boot.must(f"stoker wait hello --timeout {PATIENCE}s")
        boot.eventually(f"ip -4 address show eth0 | grep inet && {FETCH}")
        same(fetch(boot.ports[80]), GREETING)
        print(f"# it answered {boot.seconds} s after the power came on")


def admits(boot: Boot, owner: Identity, stranger: Identity) -> None:
    with check("ssh and scp take the key from the boot partition"):
        owner.logs_in(boot)
        host("scp", *owner.options(boot), owner.key.with_suffix(".pub"), "root@127.0.0.1:/data/sent")
        same(boot.must("cat /data/sent"), owner.public.strip())
    with check("ssh takes no other key and no password, and no account has one"):
        shows(stranger.ssh(boot, "true").stderr, "Permission denied (publickey)")
        same(boot.must("cut -d : -f 2 /etc/passwd | sort -u"), "*")
