"""Bundles from board/card: a stranger's is refused, a good one is kept, and a bad one is left."""

from pathlib import Path

from card import Card, Partition, build, host, write_files
from checks import check, comes_up, require, same, shows, status
from console import PATIENCE, Boot


def bundle(board: str, folder: Path, files: dict[str, str], *options: str | Path) -> Path:
    overlay = write_files(folder / "overlay", files)
    made = build(board, folder, "--version", folder.name, "--overlay", overlay, *options)
    made.image.unlink()
    return made.bundle


def install(boot: Boot, name: str) -> None:
    boot.must(f"stoker wait --image confirmed --timeout {PATIENCE}s")
    started = boot.seconds
    boot.must(f"rauc install /data/{name}")
    print(f"# the install took {boot.seconds - started} s")
    boot.reboot()


def run(built: Card, folder: Path) -> None:
    card = built.flash(folder / "card.img")
    key, cert = folder / "other.key", folder / "other.pem"
    host(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=other",
        "-keyout",
        key,
        "-out",
        cert,
    )
    quick = {"etc/stoker/90-quick.toml": '[boot]\nsettle = "10s"\n'}
    broken = {
        "etc/stoker/90-quick.toml": '[boot]\nsettle = "10s"\ndeadline = "45s"\n',
        "etc/docker/daemon.json": '{ "storage-driver": "none-such" }\n',
    }
    bundles = {
        "foreign": bundle(card.board, folder / "foreign", quick, "--key", key, "--cert", cert),
        "good": bundle(card.board, folder / "good", quick, "--package", "jq"),
        "bad": bundle(card.board, folder / "bad", broken),
    }

    # The first boot makes room for the bundles, which the emulated network would need minutes for.
    with card.boot() as boot:
        boot.log_in()
        boot.must("echo precious >/data/kept")
        boot.reboot()
    for name, path in bundles.items():
        card.edit(Partition.DATA, f"write {path} {name}.raucb")
        path.unlink()

    with card.boot() as boot:
        comes_up(boot, "A")
        with check("a bundle that another key has signed is refused"):
            result = boot.run("rauc install /data/foreign.raucb")
            require(result.status != 0 and "signature verification failed" in result.output, result)
            same(card.digest(Partition.B), built.digest(Partition.B))
        install(boot, "good.raucb")

    with card.boot() as boot:
        with check("a good bundle stands trial, and is kept with its package and the device's data"):
            comes_up(boot, "B")
            boot.must(f"stoker wait --image confirmed --timeout {PATIENCE}s")
            shows(boot.must("stoker events"), "on trial")
            shows(boot.must("cat /etc/card-release"), "CARD_VERSION=good")
            same(boot.must("echo '[42]' | jq '.[0]'; cat /data/kept"), "42\nprecious")
        install(boot, "bad.raucb")

    with check("a bundle whose engine cannot start is left"):
        with card.boot() as boot:
            same(boot.slot(), "A")
            boot.log_in()
            shows(boot.must("cat /etc/card-release"), "CARD_VERSION=bad")
            boot.await_end()
        with card.boot() as boot:
            comes_up(boot, "B")
            boot.must(f"stoker wait --timeout {PATIENCE}s")
            shows(status(boot)["boot"]["last_rejected"], "docker")
            same(boot.must("fw_printenv -n BOOT_ORDER"), "B")
