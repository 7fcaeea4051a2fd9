"""Wrong input to board/card, and keys as other systems save them. Nothing is booted."""

import subprocess
from pathlib import Path

from card import Card, host, write_files
from checks import Identity, check, require, same, shows
from console import REPO


def run(built: Card, folder: Path) -> None:
    owner = Identity.make(folder / "owner")
    keys(owner, folder)
    options(built.board, owner, folder)


def keys(owner: Identity, folder: Path) -> None:
    def read(content: bytes) -> subprocess.CompletedProcess[str]:
        (folder / "keys").write_bytes(content)
        reader = REPO / "board/card-files/root/usr/lib/card/read-keys"
        return subprocess.run([reader, folder / "keys"], capture_output=True, text=True)

    key = owner.public
    two = f"# mine\n{key}\n{key}"
    with check("keys read the same however they were saved"):
        for content in (
            two.strip().encode(),
            two.replace("\n", "\r").encode(),
            two.replace("\n", "\r\n").encode("utf-8-sig"),
            two.replace("\n", "\r\n").encode("utf-16"),
            ("\ufeff" + two).encode("utf-16-be"),
            two.replace(" ", "\u00a0").encode(),
        ):
            result = read(content)
            same((result.returncode, result.stdout), (0, key * 2))
        putty = host("ssh-keygen", "-e", "-f", owner.key).replace("\n", "\r\n")
        same(read(putty.encode()).stdout.split(), key.split()[:2])
    with check("what is no key is named, and the keys beside it count"):
        for text, message, kept in (
            (f"{key}{key[:40]}\n", "keys:2: not a public key", key),
            (f'from="10.0.0.1" {key}', "keys:1: there is text before", ""),
            (owner.key.read_text(), "this is a private key", ""),
            ("{\\rtf1 " + key + "}", "rich text", ""),
        ):
            result = read(text.encode())
            same((result.returncode, result.stdout), (1, kept))
            shows(result.stderr, message)


def options(board: str, owner: Identity, folder: Path) -> None:
    files = {
        "typo/etc/stoker/60-own.toml": '[service.own]\ncomand = ["true"]\n',
        "compose.yaml": "services:\n  web:\n    image: web\n    prots: [80]\n",
        "manifest.json": '[{"Config":"config.json"}]',
        "config.json": '{"architecture":"amd64"}',
    }
    write_files(folder, files)
    archive, text = folder / "pc.tar", folder / "config.json"
    host("tar", "-c", "-f", archive, "-C", folder, "manifest.json", "config.json")
    cases: list[tuple[list[str | Path], str]] = [
        (["--ssh-key", owner.key], "this is a private key"),
        (["--compose", folder / "absent"], "absent is not a file"),
        (["--compose", text, "--images", text], "has no manifest.json"),
        (["--compose", text, "--images", archive], "has an image for amd64"),
        (["--compose", folder / "compose.yaml"], "prots is not allowed"),
        (["--key", owner.key], "--key and --cert go together"),
        (["--key", owner.key, "--cert", text], "is not a certificate"),
        (["--overlay", folder / "typo"], "60-own.toml:2"),
        (["--slot-size", "100"], "raise --slot-size"),
    ]
    with check("board/card names a wrong option, and leaves no card"):
        for words, message in cases:
            command = [REPO / "board/card", board, "--out", folder / "out", *words]
            result = subprocess.run(command, capture_output=True, text=True)
            shows(result.stderr, message)
            require(result.returncode != 0 and not (folder / "out").exists(), result)
