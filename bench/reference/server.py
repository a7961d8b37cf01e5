"""The usual design: hooks post JSON, and subscribers follow it as server-sent events.

It stores nothing and keeps no session state, so every comparison errs in its favor.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

app = FastAPI()
subscribers: set[asyncio.Queue[str]] = set()
received = 0


@app.post("/events")
async def publish(request: Request) -> Response:
    global received
    event = await request.json()
    received += 1
    if subscribers:
        frame = f"data: {json.dumps(event)}\n\n"
        for queue in subscribers:
            queue.put_nowait(frame)
    return Response(status_code=204)


@app.get("/events")
async def subscribe() -> StreamingResponse:
    async def frames() -> AsyncIterator[str]:
        queue: asyncio.Queue[str] = asyncio.Queue()
        subscribers.add(queue)
        try:
            yield ": subscribed\n\n"
            while True:
                yield await queue.get()
        finally:
            subscribers.remove(queue)

    return StreamingResponse(frames(), media_type="text/event-stream")


@app.get("/received")
async def count() -> int:
    return received


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
