"""The check that `narration` runs. There is no sound card, so the player keeps what it is given."""

from __future__ import annotations

import array
import subprocess
import sys
import time
import wave
from pathlib import Path

from sandbox import Sandbox

DEADLINE_S = 60
REQUEST = "wants to run python3 manage.py migrate."
QUESTION = "Shall I open a pull request?"
STORY = ["edited three files and the tests pass.", REQUEST, "finished: The cart now rounds", QUESTION]

# It takes as long as a real one would: the voice has 22,050 samples of 2 bytes a second.
PLAYER = """#!/bin/sh
echo "played $(date +%s%N)" >> "$HOME/log"
cp "$1" "$HOME/audio/$(sed -n '$s/played //p' "$HOME/log").wav"
exec sleep "$(($(wc -c < "$1") * 10 / 441))e-3"
"""


def lines_with_audio(box: Sandbox) -> list[tuple[str, list[Path]]]:
    """Each line that was printed, with the files that were played before the next."""
    lines: list[tuple[str, list[Path]]] = []
    for line in (box.home / "log").read_text().splitlines():
        if line.startswith("played "):
            lines[-1][1].append(box.home / "audio" / f"{line.split()[1]}.wav")
        else:
            lines.append((line, []))
    return lines


def seconds_of_sound(path: Path) -> float:
    with wave.open(str(path)) as audio:
        samples = array.array("h", audio.readframes(audio.getnframes()))
        loud = sum(abs(sample) > 1000 for sample in samples)
        assert loud > len(samples) / 10, f"{path} is silent"
        return len(samples) / audio.getframerate()


def is_told(box: Sandbox) -> bool:
    """Whether the last line is near its end. No piece of audio is of over 50 characters."""
    return any(QUESTION in line and len(files) > len(line) // 50 for line, files in lines_with_audio(box))


def main(binaries: Path, client: Path, piper: Path) -> None:
    with Sandbox(binaries, [client]) as box:
        (box.home / "audio").mkdir()
        (box.home / "bin/piper").symlink_to(piper / "bin/piper")
        (box.home / "bin/pw-play").write_text(PLAYER)
        (box.home / "bin/pw-play").chmod(0o755)
        box.run("echo-ctl", "start")
        (box.home / ".echo-copilot/config.toml").write_text(f"[narrate]\nvoice = '{piper}/voice.onnx'\n")
        with (box.home / "log").open("ab") as log:
            narrator = subprocess.Popen(
                ["echo-ctl", "narrate", "--speak"], env=box.env, stdout=log, stderr=subprocess.PIPE
            )
        try:
            run = box.drive(Path(__file__).with_name("shop.json"))
            assert run.returncode == 0, run.stdout + run.stderr
            deadline = time.monotonic() + DEADLINE_S
            while not is_told(box):
                assert time.monotonic() < deadline, f"timed out, with {lines_with_audio(box)}"
                time.sleep(0.2)
        finally:
            narrator.terminate()
            _, errors = narrator.communicate()
        assert not errors, errors

        lines = lines_with_audio(box)
        for part in STORY:
            assert any(part in line for line, _ in lines), f"no {part!r} in {lines}"
        request = next(files for line, files in lines if REQUEST in line)
        assert sum(map(seconds_of_sound, request)) > 1, request
        for line, files in lines:
            print(f"ok {sum(seconds_of_sound(file) for file in files if file.exists()):4.1f} s  {line}")
        blocked = next(event["timestamp"] for event in box.events() if event["type"] == "agent_blocked")
        print(f"ok the block's audio began after {int(request[0].stem) / 1e6 - blocked * 1e3:.0f} ms")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
