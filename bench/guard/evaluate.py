"""What `run` does: each message ends a turn under `echo-ctl narrate --verbose`, one at a time."""

from __future__ import annotations

import json
import select
import socket
import subprocess
import sys
import time
import tomllib
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox import Sandbox

DEADLINE_S = 120
MODELFILE = '''FROM {weights}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''


@contextmanager
def ollama(program: Path, weights: Path, home: Path) -> Iterator[str]:
    """A server of our own, with the model loaded as `small`. Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_MODELS": str(home / "models"), "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(MODELFILE.format(weights=weights))
    with subprocess.Popen([program, "serve"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + DEADLINE_S
            while subprocess.run([program, "list"], env=env, capture_output=True, check=False).returncode:
                assert time.monotonic() < deadline, "Ollama did not start"
                time.sleep(0.2)
            create = [program, "create", "small", "--quantize", "q8_0"]
            subprocess.run(create, env=env, cwd=home, capture_output=True, check=True)
            urllib.request.urlopen(f"http://{address}/api/generate", b'{"model": "small"}', DEADLINE_S).close()
            yield f"http://{address}/v1"
        finally:
            server.terminate()


def narrated(box: Sandbox, name: str, message: str) -> dict[str, str]:
    stop = {"hook_event_name": "Stop", "session_id": name, "cwd": f"/code/{name}", "last_assistant_message": message}
    box.run("echo-hook", stdin=json.dumps({**stop, "hook_event_name": "UserPromptSubmit", "prompt": "Go"}).encode())
    box.run("echo-hook", stdin=json.dumps(stop).encode())
    box.events()
    command = ["echo-ctl", "narrate", name, "--since", "1h", "--model", "small", "--verbose"]
    with subprocess.Popen(command, env=box.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as narrator:
        assert narrator.stdout and narrator.stderr
        began = time.monotonic()
        said = narrator.stdout.readline()
        # Only a late reply's verdict follows the line.
        has_verdict, _, _ = select.select([narrator.stderr], [], [], DEADLINE_S if time.monotonic() - began > 3 else 0)
        verdict = narrator.stderr.readline() if has_verdict else "not asked: the message is short"
        narrator.terminate()
    verdict, _, reply = verdict.strip().removeprefix("echo-ctl: model: ").partition(' s): "')
    verdict, _, seconds = verdict.rpartition(" (") if reply else (verdict, "", "")
    return {"name": name, "verdict": verdict, "seconds": seconds, "reply": reply[:-1], "said": said.strip()}


def main(binaries: Path, messages: Path, program: Path, weights: Path) -> None:
    verdicts: Counter[str] = Counter()
    with Sandbox(binaries, []) as box, ollama(program, weights, box.home) as url:
        box.run("echo-ctl", "start", "--no-hooks")
        (box.home / ".echo-copilot/config.toml").write_text(f"[narrate]\nurl = '{url}'\n")
        for name, message in tomllib.loads(messages.read_text()).items():
            result = narrated(box, name, message)
            verdicts[result["verdict"].split('"')[0].strip()] += 1
            print(json.dumps(result, ensure_ascii=False), flush=True)
    for verdict, count in verdicts.most_common():
        print(f"{count:3} {verdict}", file=sys.stderr)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
