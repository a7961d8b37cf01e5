"""Draw the README's picture of `top`, from a run of three real clients."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from xml.sax.saxutils import escape

from sandbox import Sandbox

HERE = Path(__file__).resolve().parent
COLUMNS, ROWS = 80, 24
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 20, 14
BACKGROUND, TEXT, FAINT = "#1c2128", "#d1d7e0", "#7d8793"
COLORS = {1: "#f47067", 2: "#6bc46d", 3: "#e3b341", 4: "#6cb6ff", 5: "#dcbdfb", 6: "#56d4dd"}
FONTS = "Menlo, 'DejaVu Sans Mono', Consolas, monospace"


@dataclass(frozen=True)
class Style:
    color: str = TEXT
    bold: bool = False
    faint: bool = False
    inverse: bool = False

    def after(self, parameters: str) -> Style:
        """Applies one escape sequence."""
        style = self
        for code in re.findall(r"38;5;\d+|\d+", parameters or "0"):
            if color := re.fullmatch(r"(?:38;5;|3)(\d)", code):
                style = replace(style, color=COLORS.get(int(color[1]), TEXT))
            elif code in ("1", "2", "7"):
                style = Style(
                    style.color, style.bold or code == "1", style.faint or code == "2", style.inverse or code == "7"
                )
            elif code == "0":
                style = Style()
        return style


def elements(screen: str) -> Iterator[str]:
    """Every character is taken to fill one cell."""
    style = Style()
    for row, line in enumerate(screen.splitlines()):
        column, y = 0, MARGIN + CELL_HEIGHT * (row + 1) - 5
        for parameters, text in re.findall(r"\x1b\[([\d;]*)m|( +|[^\x1b ]+(?: [^\x1b ]+)*)", line):
            if not text:
                style = style.after(parameters)
                continue
            x, width = MARGIN + column * CELL_WIDTH, len(text) * CELL_WIDTH
            column += len(text)
            color = FAINT if style.faint else style.color
            if style.inverse:
                yield f'<rect x="{x - 2:.1f}" y="{y - 14}" width="{width + 4:.1f}" height="18" fill="{color}"/>'
            if text.strip():
                paint = f'fill="{BACKGROUND if style.inverse else color}"' + ' font-weight="bold"' * style.bold
                # Without the selector, some systems draw the marker as an emoji.
                content = escape(text).replace("▶", "▶&#xFE0E;")
                yield f'<text x="{x:.1f}" y="{y}" textLength="{width:.1f}" {paint}>{content}</text>'


def svg(screen: str) -> str:
    width, height = round(COLUMNS * CELL_WIDTH + 2 * MARGIN), ROWS * CELL_HEIGHT + 2 * MARGIN
    size = f'width="{width}" height="{height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="14">',
        "<title>echo-ctl top with three sessions</title>",
        f'<rect {size} rx="8" fill="{BACKGROUND}"/>',
        *elements(screen),
        "</svg>",
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="folder holding echod, echo-hook and echo-ctl")
    parser.add_argument("--claude", type=Path, required=True, help="the client to run")
    args = parser.parse_args()
    with Sandbox(args.bin, [args.claude]) as box:
        box.run("echo-ctl", "start", "--answers")
        run = box.drive("claude-code/three_sessions")
        run.check_returncode()
    steps = map(json.loads, run.stdout.splitlines())
    print(svg(next(step["colored"] for step in steps if step["step"] == "top")))


if __name__ == "__main__":
    main()
