"""The check that `otlp` runs, in a network namespace of its own."""

from __future__ import annotations

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from drive import raise_loopback
from sandbox import Json, Sandbox

PORT = 16006
ADDRESS = f"http://127.0.0.1:{PORT}"
DEADLINE_S = 180
TURN, CALL, WAIT = "invoke_agent claude-code", "execute_tool Bash", "echo.wait permission_prompt"


@contextmanager
def running(argv: list[str], env: dict[str, str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        process = subprocess.Popen(argv, env=env, cwd=log.parent, stdout=output, stderr=output)
    try:
        yield process
    except BaseException:
        print(f"{log.name}:\n{log.read_text()}", file=sys.stderr)
        raise
    finally:
        process.kill()
        process.wait()


def until(what: str, condition: Callable[[], bool], *needed: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        for process in needed:
            assert process.poll() is None, f"{process.args!r} has exited"
        time.sleep(0.2)


def phoenix_env(home: Path) -> dict[str, str]:
    return {
        "HOME": str(home),
        "PHOENIX_WORKING_DIR": str(home),
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(PORT),
        "PHOENIX_GRPC_PORT": str(PORT + 1),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ENABLE_MCP_SERVER": "false",
    }


def stored_spans() -> list[Json]:
    """What Phoenix has, which is nothing while it starts."""
    try:
        with urllib.request.urlopen(f"{ADDRESS}/v1/projects/default/spans", timeout=30) as reply:
            spans: list[Json] = json.load(reply)["data"]
    except OSError:
        return []
    return spans


def has_trace() -> bool:
    return {TURN, CALL, WAIT} <= {span["name"] for span in stored_spans()}


def seconds(span: Json) -> float:
    return (datetime.fromisoformat(span["end_time"]) - datetime.fromisoformat(span["start_time"])).total_seconds()


def check(spans: list[Json], events: list[Json]) -> None:
    (turn,), (call,), (wait,) = ([span for span in spans if span["name"] == name] for name in (TURN, CALL, WAIT))
    assert turn["parent_id"] is None, turn
    for child, parent in (wait, call), (call, turn):
        assert child["context"]["trace_id"] == parent["context"]["trace_id"], (child, parent)
        assert child["parent_id"] == parent["context"]["span_id"], (child, parent)
    # The scenario leaves the dialog open for 8 s.
    assert 8 <= seconds(wait) <= seconds(call) <= seconds(turn), spans
    assert wait["attributes"]["echo.wait.resolved_by"] == "agent", wait
    # Phoenix tells the kinds apart by the GenAI conventions.
    assert (turn["span_kind"], call["span_kind"]) == ("AGENT", "TOOL"), spans
    written = sum(event.get("output_tokens", 0) for event in events if "turn_id" in event)
    assert turn["attributes"]["gen_ai.usage.output_tokens"] == written > 0, turn
    for content in "make a file", "made.txt", "All done":
        assert content not in json.dumps(spans), content


def main(binaries: Path, client: Path, phoenix: Path) -> None:
    raise_loopback()
    with Sandbox(binaries, [client]) as box:
        box.run("echo-ctl", "start")
        log = box.home / "export.log"
        with running(["echo-ctl", "export", "otlp", "--endpoint", ADDRESS], box.env, log) as exporter:
            run = box.drive("claude-code/permission_approve")
            assert run.returncode == 0, run.stdout + run.stderr
            until("the exporter to miss the back end", lambda: "cannot send to" in log.read_text(), exporter)

            home = box.home / "phoenix"
            home.mkdir()
            with running([str(phoenix), "serve"], phoenix_env(home), home / "phoenix.log") as back_end:
                until("the trace", has_trace, exporter, back_end)
                spans = stored_spans()
        check(spans, box.events())
    for span in spans:
        print(f"ok {span['name']}, {seconds(span):.1f} s")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
