"""Scripted replies as the Anthropic Messages API gives them.

A reply may have "usage", whose counts replace the usual ones.
A block is {"text": S}, {"thinking": S} or {"tool": NAME, "input": {...}}.
With "find": REGEX, ${FOUND} in the reply becomes the first match in the request's messages.
"""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
FALLBACK: Json = {"blocks": [{"text": "Unscripted reply."}]}
USAGE: Json = {
    "input_tokens": 100,
    "cache_read_input_tokens": 30,
    "cache_creation_input_tokens": 20,
    "cache_creation": {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 0},
}


def texts(message: Json) -> list[str]:
    content = message["content"]
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block.get("type") == "text"]


def choose(script: dict[str, list[Json]], request: Json) -> tuple[str | None, int, Json]:
    """Return (prompt, turn, reply). Requests without tools are side jobs, such as titles."""
    turn = 0
    for message in reversed(request.get("messages", []) if request.get("tools") else []):
        if message["role"] == "assistant":
            turn += 1
            continue
        for text in reversed(texts(message)):
            for prompt, replies in script.items():
                if prompt in text.splitlines():
                    return prompt, turn, replies[turn] if turn < len(replies) else FALLBACK
    return None, 0, FALLBACK


def fill(reply: Json, request: Json) -> Json:
    found = re.search(reply["find"], json.dumps(request["messages"])) if "find" in reply else None
    return json.loads(json.dumps(reply).replace("${FOUND}", found[0])) if found else reply


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def expand(block: Json) -> tuple[Json, Json, list[Json]]:
    """Return a scripted block's finished form, its opening form and its stream deltas."""
    if "tool" in block:
        done = {"type": "tool_use", "id": new_id("toolu"), "name": block["tool"], "input": block["input"]}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return done, {**done, "input": {}}, [delta]
    if "thinking" in block:
        done = {"type": "thinking", "thinking": block["thinking"], "signature": "bW9jaw=="}
        deltas = [
            {"type": "thinking_delta", "thinking": block["thinking"]},
            {"type": "signature_delta", "signature": done["signature"]},
        ]
        return done, {**done, "thinking": "", "signature": ""}, deltas
    done = {"type": "text", "text": block["text"]}
    return done, {**done, "text": ""}, [{"type": "text_delta", "text": block["text"]}]


def message(reply: Json, model: str) -> Json:
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [expand(block)[0] for block in reply["blocks"]],
        "stop_reason": "tool_use" if any("tool" in block for block in reply["blocks"]) else "end_turn",
        "stop_sequence": None,
        "usage": {**USAGE, "output_tokens": 42, **reply.get("usage", {})},
    }


def stream(reply: Json, model: str) -> Iterator[Json]:
    whole = message(reply, model)
    opening: Json = {**whole, "content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(reply["blocks"]):
        _, start, deltas = expand(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
        time.sleep(reply.get("gap_ms", 0) / 1000)
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": whole["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


def answer(reply: Json, request: Json, _path: str) -> Json | Iterator[Json]:
    if "error" in reply:
        return {"type": "error", "error": reply["error"]}
    return (stream if request.get("stream") else message)(fill(reply, request), request["model"])
