"""How a scenario states its checks, and what most of them ask of a board."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from card import host
from console import PATIENCE, Boot, Failure

GREETING = "Hello from stoker"
FETCH = "timeout 30 wget -q -O - http://127.0.0.1/"


@contextmanager
def check(title: str) -> Iterator[None]:
    try:
        yield
    except Failure:
        print(f"not ok - {title}", flush=True)
        raise
    print(f"ok - {title}", flush=True)


def require(holds: object, found: object) -> None:
    if not holds:
        raise Failure(f"found {found!r}")


def same(found: object, expected: object) -> None:
    if found != expected:
        raise Failure(f"expected {expected!r}, found {found!r}")


def shows(output: str, text: str) -> None:
    if text not in output:
        raise Failure(f"expected {text!r} in: {output}")


def status(boot: Boot) -> dict[str, Any]:
    return dict(json.loads(boot.run("stoker status --json").output))


def comes_up(boot: Boot, slot: str, page: str = GREETING, app: str = "hello") -> None:
    same(boot.slot(), slot)
    boot.log_in()
    boot.must(f"stoker wait {app} --timeout {PATIENCE}s")
    same(boot.eventually(FETCH), page)


@dataclass(frozen=True)
class Identity:
    """A user's ssh key, and the hosts that the user has met."""

    key: Path

    @classmethod
    def make(cls, key: Path) -> "Identity":
        host("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "tester", "-f", key)
        return cls(key)

    @property
    def public(self) -> str:
        return self.key.with_suffix(".pub").read_text()

    def options(self, boot: Boot) -> list[str]:
        settings = {
            "Port": boot.ports[22],
            "IdentityFile": self.key,
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "BatchMode": "yes",
            "ConnectTimeout": PATIENCE,
            "HostKeyAlias": "card",
            "StrictHostKeyChecking": "accept-new",
            "UserKnownHostsFile": self.key.with_suffix(".hosts"),
        }
        return ["-F", "none", *(f"-o{name}={value}" for name, value in settings.items())]

    def ssh(self, boot: Boot, command: str) -> subprocess.CompletedProcess[str]:
        boot.eventually("ip -4 address show eth0 | grep inet && netstat -ltn | grep ':22 '")
        words = ["ssh", "-n", *self.options(boot), "root@127.0.0.1", command]
        return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)

    def logs_in(self, boot: Boot) -> None:
        result = self.ssh(boot, "id -u")
        require(result.stdout == "0\n", result)
