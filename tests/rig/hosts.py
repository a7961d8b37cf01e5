"""Follow a machine over a real sshd: set-up, the real client, and events under faults."""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from machines import Machines, enter_namespaces, eventually
from sandbox import Json, Sandbox

EVENTS, CUTS, SILENT_CUTS, KILLS = 100_000, 50, 3, 20
ADD = ["host", "add", "build", "--", "ssh", "build", ".cargo/bin/echo-ctl", "bridge"]
COMMAND = "PASSWORD=hunter2hunter2 touch made.txt"
SCENARIO = {
    "script": {
        "make a file": [
            {"blocks": [{"tool": "Bash", "input": {"command": COMMAND, "description": "Create a file"}}]},
            {"blocks": [{"text": "All done."}]},
        ],
        "say more": [{"blocks": [{"text": "That was all."}]}],
    },
    "steps": [
        {"window": "agent", "agent": "claude-code"},
        {"start": ["--permission-mode", "default"]},
        {"type": "make a file"},
        {"wait": "Do you want to"},
        {"write": "dialog-is-drawn", "text": ""},
        {"wait": "That was all"},
        {"until": ["ls", "${HOME}"], "prints": "finished", "timeout_s": 60},
    ],
}


def expect(text: str, *phrases: str) -> None:
    assert all(phrase in text for phrase in phrases), f"not all of {phrases} in:\n{text}"


class Check:
    def __init__(self, machines: Machines, binaries: Path) -> None:
        self.machines, self.binaries = machines, binaries
        self.here, self.far = machines.here, machines.far
        self.daemons: dict[Sandbox, subprocess.Popen[bytes]] = {}

    def ctl(self, *args: str, status: int = 0) -> str:
        done = self.here.run("echo-ctl", *args, check=False)
        printed = (done.stdout + done.stderr).decode()
        assert done.returncode == status, f"{args} exited {done.returncode}: {printed}"
        return printed

    def ask(self, box: Sandbox, request: Json) -> Json:
        """The reply after the hello. Quicker than starting a process, so that faults strike in time."""
        with contextlib.suppress(OSError, IndexError), socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(str(box.home / ".echo-copilot/echod.sock"))
            daemon.sendall(json.dumps({"echo": 1, **request}).encode() + b"\n")
            return dict(json.loads(daemon.makefile().readlines()[1]))
        return {}

    def head(self, box: Sandbox) -> int:
        return int(eventually("a status", lambda: self.ask(box, {"request": "status"}))["daemon"]["head"])

    def link(self) -> Json:
        return dict(self.ask(self.here, {"request": "status"}).get("hosts", [{}])[0])

    def start_daemon(self, box: Sandbox) -> None:
        enter = self.machines.enter if box is self.far else []
        command = [*enter, "echod", "--daemon"] if enter else ["echod"]
        self.daemons[box] = subprocess.Popen(command, env=box.env, stderr=subprocess.DEVNULL)
        self.head(box)

    def kill_daemon(self, box: Sandbox) -> None:
        if box is self.here:
            self.daemons[box].kill()
        else:
            assert self.machines.kill("echod", "--daemon") == 1
        self.daemons[box].wait()
        eventually("the daemon to go", lambda: box.run("echo-ctl", "status", check=False).returncode == 3)

    def set_up(self) -> None:
        """As a new user, who meets each obstacle in turn."""
        alerts = self.here.home / "alerts"
        (self.here.home / ".echo-copilot").mkdir()
        config = f'[alerts]\nafter = "0s"\ncommand = ["sh", "-c", "cat >> {alerts}"]\n'
        (self.here.home / ".echo-copilot/config.toml").write_text(config)
        self.start_daemon(self.here)
        (self.far.home / ".bashrc").write_text("printf 'Welcome to build.\\nNo news'\n")

        expect(self.ctl("host", "add", "build", status=1), "host key")
        self.machines.trust_host_key()
        expect(self.ctl("host", "add", "build", status=1), "ssh-copy-id build")
        assert "Failed password" not in self.machines.sshd_log.read_text()
        self.machines.authorize()
        expect(self.ctl("host", "add", "build", status=1), "install Echo")
        (self.far.home / ".cargo").mkdir()
        (self.far.home / ".cargo/bin").symlink_to(self.binaries)
        expect(self.ctl("host", "add", "build", status=1), "PATH", " ".join(ADD))
        expect(self.ctl(*ADD, status=1), "not running there")
        self.far.run("echo-ctl", "install-hooks", "--answers")
        self.start_daemon(self.far)
        expect(self.ctl(*ADD), "Following build")
        print("ok set-up: the host key, a key, Echo, its PATH and its daemon were each asked for")

    def real_client(self) -> None:
        scenario = self.far.home / "scenario.json"
        scenario.write_text(json.dumps(SCENARIO))
        drive = [sys.executable, "-B", str(Path(__file__).with_name("drive.py")), "--home", str(self.far.home)]
        drive += [f"--client={self.far.clients[0]}", f"--env=PATH={self.far.env['PATH']}", str(scenario)]
        client = subprocess.Popen([*self.machines.enter, *drive], env=self.far.env, stdout=subprocess.PIPE, text=True)
        try:
            self.answer_the_client()
        finally:
            (self.far.home / "finished").touch()
            steps, _ = client.communicate()
            assert client.returncode == 0, steps
        print("ok real client: its dialog alerted, was shown and approved, and it took a prompt and a jump")

    def answer_the_client(self) -> None:
        alerts = self.here.home / "alerts"
        alert = json.loads(eventually("an alert", lambda: alerts.exists() and alerts.read_text(), 120))
        assert (alert["action"], alert["title"]) == ("raise", "build:project is waiting"), alert
        assert "hunter2" not in json.dumps(alert)
        eventually("the dialog", (self.far.home / "project/dialog-is-drawn").exists)
        expect(self.ctl("status"), "build:project", "BLOCKED")
        expect(self.ctl("show"), COMMAND)
        assert not (self.far.home / "project/made.txt").exists()
        expect(self.ctl("approve", "build:project"), "Approved")
        self.ctl("wait", "build:project", "--for", "idle", "--timeout", "25s")
        assert (self.far.home / "project/made.txt").exists()
        eventually("the alert's end", lambda: '"clear"' in alerts.read_text())
        assert [event["via"] for event in self.here.events() if event["type"] == "agent_unblocked"] == ["host"]
        expect(self.ctl("send", "build:project", "say more", "--wait"), "That was all.")

        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.here.home / "desk")]
        self.here.run(*tmux, "new-session", "-d", "echo-ctl jump build:project")
        eventually("the far pane", lambda: b"That was all" in self.here.run(*tmux, "capture-pane", "-p").stdout)
        self.here.run(*tmux, "kill-server")

    def store(self, numbers: range) -> None:
        last = self.head(self.far) + len(numbers)
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(str(self.far.home / ".echo-copilot/echod.sock"))
            prompts = ({"type": "user_input", "session_id": "many", "data": {"content": str(n)}} for n in numbers)
            agent.sendall("".join(json.dumps(prompt) + "\n" for prompt in prompts).encode())
            eventually("the prompts to be stored", lambda: self.head(self.far) >= last)

    def faults(self) -> None:
        """The link is slow, so that each fault strikes while events are on their way."""
        self.machines.limit_rate("8mbit")
        faults = ["silence"] * SILENT_CUTS + ["ssh", "bridge"] * CUTS
        faults = faults[:CUTS] + ["here", "far"] * KILLS
        random.Random(0).shuffle(faults)
        in_flight, slowest_notice = 0, 0.0
        self.ctl("wait", "--for", "ended", "--timeout", "25s")
        offset = self.head(self.here) - self.head(self.far)
        for number, fault in enumerate(faults):
            eventually("the link", lambda: self.link().get("connected"))
            before = self.head(self.here)
            self.store(range(EVENTS * number // len(faults), EVENTS * (number + 1) // len(faults)))
            eventually("events to arrive", lambda before=before: self.head(self.here) > before)
            in_flight += self.head(self.here) < self.head(self.far) + offset
            slowest_notice = max(slowest_notice, self.strike(fault))

        def crossed() -> list[Json]:
            return [event for event in self.here.events() if event.get("session_id") == "many"]

        eventually("the last event", lambda: f'"{EVENTS - 1}"' in self.ctl("tail", "--json", "--no-follow"), 120)
        sent = [event for event in self.far.events() if event.get("session_id") == "many"]
        texts = [event["text"] for event in crossed() if event["type"] == "prompt_submitted"]
        assert texts == [str(number) for number in range(EVENTS)], f"{len(texts)} prompts arrived"
        assert [event["summary"] for event in crossed()] == [event["summary"] for event in sent]
        assert self.here.status()["daemon"]["gaps"] == 0
        assert in_flight > len(faults) // 2 and slowest_notice < 30, (in_flight, slowest_notice)
        print(
            f"ok faults: {EVENTS:,} events arrived once and in order, through {CUTS} cuts ({SILENT_CUTS} silent, "
            f"noticed within {slowest_notice:.1f} s) and {KILLS} kills of each daemon; "
            f"{in_flight} of {len(faults)} struck with events on their way"
        )

    def strike(self, fault: str) -> float:
        """Returns how long a silent cut took to be noticed."""
        since = self.link()["since"]
        if fault == "silence":
            with self.machines.dropping_packets():
                began = time.monotonic()
                eventually("the silence to be noticed", lambda: self.link().get("error"))
                assert all(session["stale"] for session in self.ask(self.here, {"request": "status"})["sessions"])
                return time.monotonic() - began
        if fault in ("here", "far"):
            box = self.here if fault == "here" else self.far
            self.kill_daemon(box)
            self.start_daemon(box)
        else:
            assert self.machines.kill("ssh" if fault == "ssh" else ".cargo/bin/echo-ctl", "bridge")
        eventually("a new link", lambda: self.link()["since"] != since)
        return 0

    def read_only(self) -> None:
        self.ctl("host", "remove", "build")
        self.machines.authorize('restrict,command=".cargo/bin/echo-ctl bridge --read-only"')
        expect(self.ctl("host", "add", "build"), "read-only")
        eventually("its sessions", lambda: "build:many" in self.ctl("status", "--all"))
        expect(self.ctl("send", "build:many", "Hello", status=1), "read-only")
        print("ok forced command: it is followed, and takes no prompt")

    def container(self) -> None:
        """`nsenter` stands for `docker exec -i`: a pipe into other namespaces, with no network."""
        self.ctl("host", "remove", "build")
        enter = [*self.machines.enter, "env", f"HOME={self.far.home}"]
        expect(self.ctl("host", "add", "web", "--", *enter, "echo-ctl", "bridge"), "Following web")
        eventually("its sessions", lambda: "web:many" in self.ctl("status", "--all"))
        print("ok container: it is followed through a plain pipe")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Echo's binaries")
    parser.add_argument("--claude", type=Path, required=True, help="the client that install-client prints")
    args = parser.parse_args()
    enter_namespaces()
    here, far = Sandbox(args.bin, []), Sandbox(args.bin, [args.claude])
    try:
        check = Check(Machines(here, far), args.bin.resolve())
        for part in [check.set_up, check.real_client, check.faults, check.read_only, check.container]:
            part()
    finally:
        for box in [here, far]:
            shutil.rmtree(box.home, ignore_errors=True)


if __name__ == "__main__":
    main()
