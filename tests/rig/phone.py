"""Answer the real client's dialogs through a real ntfy server, across restarts of both sides."""

from __future__ import annotations

import argparse
import json
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from drive import raise_loopback
from machines import enter_namespaces, eventually
from sandbox import Json, Sandbox

PORT = 18080
SERVER = f"http://127.0.0.1:{PORT}"
TOKEN = "tk_0123456789abcdefghijklmnopqrs"
# Nobody logs in with the password, so the hash is of none.
ACCESS_CONTROL = {
    "auth-file": "auth.db",
    "auth-default-access": "deny-all",
    "auth-users": [f"me:$2a$10${'0' * 53}:user"],
    "auth-tokens": [f"me:{TOKEN}"],
    "auth-access": ["me:echo-*:rw"],
}
FILES = ["first", "second", "third"]


def dialog(name: str) -> list[Json]:
    return [{"type": f"make {name}"}, {"wait": "Do you want to"}, {"write": f"{name}-dialog", "text": ""}]


def turn(name: str) -> list[Json]:
    call = {"tool": "Bash", "input": {"command": f"touch {name}.txt", "description": "Create a file"}}
    return [{"blocks": [call]}, {"blocks": [{"text": f"Made {name}."}]}]


SCENARIO = {
    "script": {f"make {name}": turn(name) for name in FILES},
    "steps": [
        {"start": ["--permission-mode", "default"]},
        *dialog("first"),
        {"wait": "Made first", "timeout_s": 60},
        *dialog("second"),
        {"until": ["ls", "${HOME}"], "prints": "at-the-desk", "timeout_s": 60},
        {"keys": ["Enter"]},
        {"wait": "Made second"},
        *dialog("third"),
        {"wait": "Made third", "timeout_s": 60},
    ],
}


class Ntfy:
    """The server, and a phone that is subscribed to it."""

    def __init__(self, program: Path, box: Sandbox, has_access_control: bool) -> None:
        self.program, self.folder = program, box.home / "ntfy"
        self.login = {"Authorization": f"Bearer {TOKEN}"} if has_access_control else {}
        self.folder.mkdir()
        config = {
            "listen-http": f"127.0.0.1:{PORT}",
            "cache-file": "cache.db",
            "behind-proxy": True,
            "log-level": "error",
            "visitor-request-limit-burst": 1_000_000,
        }
        (self.folder / "server.yml").write_text(json.dumps(config | (ACCESS_CONTROL if has_access_control else {})))
        self.start()

    def start(self) -> None:
        command = [str(self.program), "serve", "--config", "server.yml"]
        self.process = subprocess.Popen(command, env={"HOME": str(self.folder)}, cwd=self.folder)
        eventually("ntfy", self.is_up)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def is_up(self) -> bool:
        try:
            return bool(self.request("GET", f"{SERVER}/v1/health", {}))
        except urllib.error.URLError:
            return False

    def request(self, method: str, url: str, headers: dict[str, str], body: str = "") -> str:
        # ntfy can mix up the users of simultaneous requests from one address.
        headers = {**headers, "X-Forwarded-For": "192.0.2.9"}
        request = urllib.request.Request(url, body.encode(), headers, method=method)
        with urllib.request.urlopen(request, timeout=30) as reply:
            return str(reply.read().decode())

    def messages(self, topic: str) -> list[Json]:
        return [json.loads(line) for line in self.request("GET", f"{topic}/json?poll=1", self.login).splitlines()]

    def tap(self, message: Json, label: str) -> None:
        """Does what the button says, and no more."""
        (button,) = (action for action in message["actions"] if action["label"] == label)
        self.request(button["method"], button["url"], button.get("headers", {}), button["body"])


class Check:
    def __init__(self, box: Sandbox, ntfy: Ntfy) -> None:
        self.box, self.ntfy = box, ntfy
        box.run("echo-ctl", "start", "--answers")
        (box.home / "token").write_text(TOKEN + "\n")
        flags = ["--token-file", str(box.home / "token")] if ntfy.login else []
        printed = box.run("echo-ctl", "phone", "setup", SERVER, "--answers", *flags).stdout.decode()
        (self.topic,) = (line for line in printed.splitlines() if line.startswith(SERVER))
        with (box.home / ".echo-copilot/config.toml").open("a") as config:
            config.write('after = "1s"\n[alerts]\non = ["permission_prompt"]\n')

    def about(self, push: Json) -> list[Json]:
        return [it for it in self.ntfy.messages(self.topic) if it.get("sequence_id") == push["sequence_id"]]

    def await_push(self, name: str) -> Json:
        eventually("the dialog", (self.box.home / f"project/{name}-dialog").exists, 120)
        command = f"touch {name}.txt"
        (push,) = eventually(
            "its push", lambda: [it for it in self.ntfy.messages(self.topic) if command in it.get("message", "")]
        )
        assert push["title"] == "project is waiting" and not self.has_made(name), push
        return push

    def has_made(self, name: str) -> bool:
        return (self.box.home / f"project/{name}.txt").exists()

    def approve(self, push: Json, name: str) -> None:
        self.ntfy.tap(push, "Approve")
        eventually("the command to run", lambda: self.has_made(name))
        (outcome,) = eventually("the outcome", lambda: self.about(push)[1:])
        assert outcome["message"].startswith("Approved.") and "actions" not in outcome, outcome

    def run(self) -> None:
        first = self.await_push("first")
        self.approve(first, "first")

        second = self.await_push("second")
        self.ntfy.tap(first, "Approve")
        eventually("the replay to be counted", lambda: self.box.status()["daemon"].get("rejected_replies") == 1)
        assert self.box.status()["sessions"][0]["state"] == "blocked" and not self.has_made("second")
        (self.box.home / "at-the-desk").touch()
        eventually("the withdrawal", lambda: self.about(second)[-1]["event"] == "message_delete")

        third = self.await_push("third")
        self.ntfy.stop()
        eventually("a warning", lambda: self.box.status()["daemon"].get("warnings"))
        self.ntfy.start()
        self.box.run("echo-ctl", "restart")
        self.approve(third, "third")

        assert [len(self.about(push)) for push in (first, second, third)] == [2, 2, 2]
        ways = [event.get("via") for event in self.box.events() if event["type"] == "agent_unblocked"]
        assert ways == ["phone", None, "phone"], ways
        eventually("the warning to go", lambda: not self.box.status()["daemon"].get("warnings"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Echo's binaries")
    parser.add_argument("--claude", type=Path, required=True, help="the client that install-client prints")
    parser.add_argument("--ntfy", type=Path, required=True, help="the server that install-ntfy prints")
    args = parser.parse_args()
    enter_namespaces()
    raise_loopback()
    for has_access_control in False, True:
        with Sandbox(args.bin, [args.claude]) as box, ThreadPoolExecutor() as pool:
            ntfy = Ntfy(args.ntfy.resolve(), box, has_access_control)
            check = Check(box, ntfy)
            (box.home / "scenario.json").write_text(json.dumps(SCENARIO))
            client = pool.submit(box.drive, box.home / "scenario.json")
            try:
                check.run()
            finally:
                ntfy.stop()
                assert client.result().returncode == 0, client.result().stdout
        print(
            f"ok access control {'on' if has_access_control else 'off'}: a tap approved, its replay did nothing, "
            "an answer at the desk withdrew, and a button outlasted a restart of both sides"
        )


if __name__ == "__main__":
    main()
