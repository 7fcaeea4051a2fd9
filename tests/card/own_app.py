"""The README's three commands: a card with the user's own compose file, images and ssh key."""

from pathlib import Path

from card import Card, Partition, build, write_files
from checks import FETCH, Identity, check, comes_up, same, status
from console import PATIENCE

PAGE = "An app of my own"
COMPOSE = f"""services:
  site:
    image: stoker-hello:1
    restart: always
    init: true
    tmpfs: [/tmp]
    environment: {{ GREETING: {PAGE} }}
    ports: ["80:8080"]
"""


def run(built: Card, folder: Path) -> None:
    owner, images = Identity.make(folder / "owner"), folder / "images.tar"
    built.debugfs(Partition.A, f"dump /usr/share/hello/images.tar {images}")
    compose = write_files(folder, {"compose.yaml": COMPOSE}) / "compose.yaml"
    options = ("--compose", compose, "--images", images, "--ssh-key", folder / "owner.pub")
    # The file itself is booted, with no room to grow into.
    with build(built.board, folder, *options).boot(22) as boot:
        with check("the user's app runs in place of the example"):
            comes_up(boot, "A", PAGE, app="app")
            boot.must(f"stoker wait --timeout {PATIENCE}s")
            same(list(status(boot)["apps"]), ["app"])
        with check("the key of --ssh-key logs in"):
            same(owner.ssh(boot, FETCH).stdout.strip(), PAGE)
