#!/usr/bin/env python3
"""A toy agent that reports to Echo over the Live Tool Protocol, with the standard library alone.

It writes draft.txt in its working folder, fails to read a file that is missing, and asks before it
writes published.txt. Answer from another terminal with `echo-ctl approve` or `echo-ctl deny`.
It exits 0 if it published, and 1 if it did not.
"""

from __future__ import annotations

import json
import os
import socket
import sys
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TIMEOUT_SECONDS = 5.0
NOTES = "Release notes: fewer bugs.\n"


class Echo:
    """One session. A daemon that is absent or stops answering costs messages, never the agent's run."""

    def __init__(self) -> None:
        self.session_id = str(uuid.uuid4())
        self.dropped = 0
        self._unread = b""
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(TIMEOUT_SECONDS)
        home = Path(os.environ.get("ECHO_HOME") or "~/.echo-copilot").expanduser()
        try:
            self._socket.connect(str(home / "echod.sock"))
        except OSError:
            self._socket.close()

    def send(self, kind: str, **fields: Any) -> None:
        now = datetime.now(timezone.utc).isoformat()  # noqa: UP017 (macOS ships Python 3.9)
        message = {"type": kind, "timestamp": now, "session_id": self.session_id, **fields}
        try:
            self._socket.sendall(json.dumps(message).encode() + b"\n")
        except OSError:
            self.dropped += 1
            self._socket.close()

    def say(self, text: str) -> None:
        self.send("message_start", message={"id": str(uuid.uuid4()), "role": "assistant"})
        self.send("content_block_start", index=0, content_block={"type": "text"})
        for start in range(0, len(text), 8):
            self.send("content_block_delta", index=0, delta={"type": "text_delta", "text": text[start : start + 8]})
        self.send("content_block_stop", index=0)
        self.send("message_stop")

    def call(self, name: str, args: Json, tool: Callable[[], Any], ask: Json | None = None) -> bool:
        """Reports a tool call around running it. With `ask`, it runs only if the user approves."""
        call_id = str(uuid.uuid4())
        self.send("tool_call_request", data={"call_id": call_id, "name": name, "args": args})
        result, error = None, None
        if ask and not self._confirm({"callId": call_id, "name": name, "args": args}, ask):
            error = {"error_code": "PERMISSION_DENIED", "message": "It was not approved"}
        else:
            try:
                result = tool()
            except OSError as failure:
                error = {"error_code": "TOOL_EXECUTION_FAILED", "message": str(failure)}
        self.send("tool_call_response", data={"call_id": call_id, "result": result, "error": error})
        return error is None

    def end(self, reason: str) -> bool:
        """Returns whether Echo has stored the whole session."""
        self.send("session_end", correlation_id="end", ack_required=True, data={"completion_reason": reason})
        stored = any(reply.get("correlation_id") == "end" for reply in self._replies())
        self._socket.close()
        return stored and not self.dropped

    def _confirm(self, request: Json, details: Json) -> bool:
        self.send("tool_call_confirmation", data={"request": request, "details": details})
        for reply in self._replies():
            if reply["data"].get("call_id") == request["callId"]:
                return reply["type"] == "tool_confirmation_response" and reply["data"]["confirmed"] is True
        return False  # Silence is never approval.

    def _replies(self) -> Iterator[Json]:
        """Ends when the daemon goes away or ignores a ping. A person may take as long as they like."""
        pinged = False
        while True:
            while b"\n" in self._unread:
                line, self._unread = self._unread.split(b"\n", 1)
                yield json.loads(line)
            try:
                received = self._socket.recv(65536)
            except OSError:
                received = None
            if received:
                self._unread, pinged = self._unread + received, False
            elif received is None and not pinged:
                self.send("sync")
                pinged = True
            else:
                self._socket.close()
                return


def main() -> int:
    echo = Echo()
    draft, missing, published = (Path(name).absolute() for name in ("draft.txt", "changelog.txt", "published.txt"))
    echo.send("session_start", data={"agent": "notes-agent", "cwd": os.getcwd(), "pid": os.getpid()})
    echo.send("user_input", data={"content": "Write and publish the release notes"})
    echo.say("I will draft the notes, then ask before publishing.")

    echo.call("write_file", {"file_path": str(draft), "content": NOTES}, lambda: draft.write_text(NOTES))
    if not echo.call("read_file", {"file_path": str(missing)}, lambda: missing.read_text(errors="replace")):
        warning = {"error_code": "OPERATION_FAILED", "message": "There is no changelog", "severity": "warning"}
        echo.send("error", data={**warning, "retriable": False})

    print("Waiting for `echo-ctl approve` or `echo-ctl deny`.", flush=True)
    ask = {"type": "edit", "title": "Publish the notes?", "filePath": str(published), "fileDiff": f"+{NOTES}"}
    args = {"file_path": str(published), "content": NOTES}
    done = echo.call("write_file", args, lambda: published.write_text(NOTES), ask)

    verdict = "Published." if done else "Not published."
    print(verdict)
    echo.say(verdict)
    echo.send("session_state", data={"status": "completed"})
    if not echo.end("completed" if done else "not_published"):
        print("Echo did not get all of this session; is it running? Try `echo-ctl start`.", file=sys.stderr)
    return 0 if done else 1


if __name__ == "__main__":
    sys.exit(main())
