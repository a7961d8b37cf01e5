"""Two machines on one: `here`, and `far` behind a real sshd, with its own network and pids.

Needs root. Nothing is changed outside the namespaces, and the real homes are out of sight.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from sandbox import Sandbox

T = TypeVar("T")

TOOLS = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
# From a range that is reserved for documentation.
HERE_ADDRESS, FAR_ADDRESS, PORT = "192.0.2.1", "192.0.2.2", 2299


def enter_namespaces() -> None:
    """Start this program again with a network, mounts and pids of its own. All it starts ends with it."""
    if os.getpid() != 1:
        flags = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        env = {**TOOLS, "PATH": f"{TOOLS['PATH']}:{node}"}
        os.execve("/usr/bin/unshare", ["unshare", *flags, sys.executable, "-B", *sys.argv], env)


def tool(*argv: str | Path) -> None:
    subprocess.run(argv, env=TOOLS, check=True)


def eventually(what: str, probe: Callable[[], T | None], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out waiting for {what}")
        time.sleep(0.005)
    return found


class Machines:
    def __init__(self, here: Sandbox, far: Sandbox) -> None:
        self.here, self.far = here, far
        # ssh and sshd go by the password file, and not by HOME.
        users = (
            f"root:*:0:0::{here.home}:/bin/sh\ndev:*:0:0::{far.home}:/bin/bash\nsshd:*:99:99::/run/sshd:/bin/false\n"
        )
        (here.home / "passwd").write_text(users)
        tool("mount", "--bind", here.home / "passwd", "/etc/passwd")
        tool("mount", "-t", "tmpfs", "-o", "mode=755", "run", "/run")
        Path("/run/sshd").mkdir(mode=0o755)

        # A shell as the first process reaps the orphans.
        flags = ["--net", "--pid", "--fork", "--mount-proc"]
        parent = subprocess.Popen(["unshare", *flags, "bash", "-c", "sleep inf & wait"], env=TOOLS).pid
        self.init = eventually("the far machine", Path(f"/proc/{parent}/task/{parent}/children").read_text).strip()
        eventually("its shell", lambda: Path(f"/proc/{self.init}/comm").read_text() == "bash\n")
        tool("ip", "link", "add", "here", "type", "veth", "peer", "name", "far", "netns", self.init)
        for enter, name, address in [([], "here", HERE_ADDRESS), (self.enter, "far", FAR_ADDRESS)]:
            tool(*enter, "ip", "address", "add", f"{address}/24", "dev", name)
            tool(*enter, "ip", "link", "set", name, "up")
        self.start_sshd()

    @property
    def enter(self) -> list[str]:
        """What goes in front of a command to run it on the far machine."""
        return ["/usr/bin/nsenter", "--target", self.init, "--net", "--pid", "--mount"]

    def start_sshd(self) -> None:
        ssh, far_ssh = self.here.home / ".ssh", self.far.home / ".ssh"
        for key in [ssh / "id_ed25519", far_ssh / "host_key"]:
            key.parent.mkdir(mode=0o700)
            tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
        (ssh / "config").write_text(f"Host build\n  HostName {FAR_ADDRESS}\n  Port {PORT}\n  User dev\n")
        settings = [
            f"ListenAddress {FAR_ADDRESS}:{PORT}",
            f"HostKey {far_ssh}/host_key",
            "PidFile none",
            "PermitRootLogin yes",
            "PasswordAuthentication yes",
            "StrictModes no",
            "SetEnv PATH=/usr/bin:/bin LANG=C.UTF-8",
        ]
        (far_ssh / "sshd_config").write_text("\n".join(settings) + "\n")
        self.sshd_log = far_ssh / "log"
        self.sshd_log.touch()
        tool(*self.enter, "/usr/sbin/sshd", "-f", far_ssh / "sshd_config", "-E", self.sshd_log)
        eventually("sshd", lambda: "Server listening" in self.sshd_log.read_text())

    def trust_host_key(self) -> None:
        key = (self.far.home / ".ssh/host_key.pub").read_text()
        (self.here.home / ".ssh/known_hosts").write_text(f"[{FAR_ADDRESS}]:{PORT} {key}")

    def authorize(self, options: str = "") -> None:
        key = (self.here.home / ".ssh/id_ed25519.pub").read_text()
        (self.far.home / ".ssh/authorized_keys").write_text(f"{options} {key}".lstrip())

    def limit_rate(self, rate: str) -> None:
        tool(
            *self.enter,
            "tc",
            "qdisc",
            "add",
            "dev",
            "far",
            "root",
            "tbf",
            "rate",
            rate,
            "burst",
            "32k",
            "latency",
            "1s",
        )

    @contextlib.contextmanager
    def dropping_packets(self) -> Iterator[None]:
        chain = "chain in { type filter hook input priority 0; policy drop; }"
        for enter in [[], self.enter]:
            tool(*enter, "nft", f"table inet cut {{ {chain}; }}")
        yield
        for enter in [[], self.enter]:
            tool(*enter, "nft", "delete table inet cut")

    def kill(self, program: str, argument: str) -> int:
        """Kills those processes of the two machines, which are all that /proc shows. Returns how many."""
        count = 0
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                name, *arguments = (process / "cmdline").read_text().split("\0")
                if name == program and argument in arguments:
                    os.kill(int(process.name), signal.SIGKILL)
                    count += 1
        return count
