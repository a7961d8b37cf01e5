"""Watch the same real-client runs with Echo and with workmux, and count the dialogs that each shows."""

from __future__ import annotations

import argparse
import json
import math
import os
import pty
import statistics
import subprocess
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from clients import CLIENTS
from sandbox import Follower, Json, Sandbox
from score import HERE, of_type, step_time, why_it_failed

SCENARIOS = ("permission_approve", "permission_deny", "permission_long", "plan", "question")
WAITING = "💬"  # workmux's default mark
POLL_S = 0.02
Span = tuple[float, float]


@dataclass
class Tally:
    dialogs: int = 0
    shown_ms: list[float] = field(default_factory=list)
    cleared_ms: list[float] = field(default_factory=list)

    def add(self, dialogs: list[Span], shown: list[Span]) -> None:
        """A dialog counts if it was shown at any moment while it was open."""
        for opened, answered in dialogs:
            self.dialogs += 1
            if during := [span for span in shown if span[0] < answered and span[1] > opened]:
                self.shown_ms.append(during[-1][0] - opened)
                self.cleared_ms.append(during[-1][1] - answered)

    def __str__(self) -> str:
        return f"{len(self.shown_ms)} of {self.dialogs} | {spread(self.shown_ms)} | {spread(self.cleared_ms)}"


def spread(delays: list[float]) -> str:
    figures = [statistics.median(delays), max(delays)] if delays else []
    return ", ".join("never" if math.isinf(ms) else f"{ms:+,.0f} ms" for ms in figures)


def set_up_workmux(box: Sandbox, agent: str) -> None:
    """With its own installer, which finds an agent by its folder and wants a terminal."""
    folders = {"claude-code": ".claude", "opencode": ".config/opencode"}
    (box.home / folders.get(agent, f".{agent}")).mkdir(parents=True)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    command = ["unshare", "--net", "--map-root-user", "workmux", "setup", "--hooks"]
    done = subprocess.run(
        command, env=box.env, cwd=box.home, stdin=terminal, capture_output=True, text=True, timeout=30, check=False
    )
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0 and "✓" in done.stdout, done


def watch_the_mark(box: Sandbox, socket: Path, run: Future[subprocess.CompletedProcess[str]]) -> list[Span]:
    """When workmux marked the window as waiting."""
    spans: list[Span] = []
    marks = set()
    while not run.done():
        shown = box.run("tmux", "-N", "-S", str(socket), "display-message", "-p", "#{@workmux_status}", check=False)
        marks.add(mark := shown.stdout.decode().strip())
        was_waiting = bool(spans) and math.isinf(spans[-1][1])
        if mark == WAITING and not was_waiting:
            spans.append((time.time() * 1000, math.inf))
        elif mark != WAITING and was_waiting and shown.returncode == 0:
            spans[-1] = (spans[-1][0], time.time() * 1000)
        time.sleep(POLL_S)
    assert run.result().returncode == 0, why_it_failed(run.result())
    assert marks - {""}, "workmux never marked the window, so its hooks did not run"
    return spans


def blocks(events: list[Json]) -> list[Span]:
    ends = {event["block_id"]: event["seen_ms"] for event in of_type(events, "agent_unblocked")}
    return [(event["seen_ms"], ends.get(event["block_id"], math.inf)) for event in of_type(events, "agent_blocked")]


def play(scenario: Path, binaries: Path, client: Path, workmux: Path, tallies: dict[str, Tally]) -> None:
    with Sandbox(binaries, [client]) as box, ThreadPoolExecutor() as pool:
        (box.home / "bin/workmux").symlink_to(workmux.resolve())
        box.env["WORKMUX_NO_UPDATE_CHECK"] = "1"
        set_up_workmux(box, scenario.parent.name)
        box.run("echo-ctl", "start")
        socket = box.home / ".rig/tmux.sock"
        with Follower(box) as live:
            run = pool.submit(box.drive, scenario, TMUX=f"{socket},1,0", TMUX_PANE="%0", WORKMUX_NO_UPDATE_CHECK="1")
            marked = watch_the_mark(box, socket, run)
        steps = [json.loads(line) for line in run.result().stdout.splitlines()]
        expected = json.loads(scenario.read_text(encoding="utf-8"))["expect"].get("blocks", [])
        dialogs = [(step_time(steps, it["from"]), step_time(steps, it["to"])) for it in expected]
        tallies["Echo"].add(dialogs, blocks(live.events))
        tallies["workmux"].add(dialogs, marked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of Echo's binaries")
    parser.add_argument("--workmux", type=Path, required=True, help="the program")
    parser.add_argument("--client", type=Path, action="append", required=True, help="a client, under its usual name")
    args = parser.parse_args()
    print("| Agent | Watcher | Dialogs shown | Shown: median, worst | Cleared: median, worst |\n|---|---|---|---|---|")
    for client in args.client:
        (agent,) = (name for name, known in CLIENTS.items() if known.program == client.name)
        tallies: dict[str, Tally] = defaultdict(Tally)
        for scenario in (HERE / f"scenarios/{agent}/{name}.json" for name in SCENARIOS):
            if scenario.exists():
                play(scenario, args.bin, client, args.workmux, tallies)
        for watcher, tally in tallies.items():
            print(f"| `{agent}` | {watcher} | {tally} |", flush=True)


if __name__ == "__main__":
    main()
