"""One job at a time on the model, streamed to the client that asked, and dropped if it leaves."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor

from PIL import Image

from boxpaint.errors import BoxpaintError
from boxpaint.pipeline import GeneratedPicture, OnStep
from boxpaint.sampling.visibility import describe
from boxpaint.studio.messages import Event, png_url, preview_url

Job = Callable[[OnStep], Iterator[GeneratedPicture]]
POLL_SECONDS = 0.1
STOPPED = "The studio was stopped before the picture was done."
# After a preview, the next waits this many times as long as that one took: a large VAE's takes seconds.
PREVIEW_PAUSE = 4


class Worker:
    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self.thread, self.is_stopping = ThreadPoolExecutor(1, "studio"), is_stopping

    async def stream(
        self, job: Job, count: int, previews: bool, has_left: Callable[[], Awaitable[bool]]
    ) -> AsyncIterator[str]:
        """Lines of JSON, for a job of `count` pictures."""
        loop, events, left = asyncio.get_running_loop(), asyncio.Queue[Event](), threading.Event()

        def emit(event: Event) -> None:
            if left.is_set():
                raise CancelledError
            loop.call_soon_threadsafe(events.put_nowait, event)

        future = self.thread.submit(_run, job, count, previews, emit)
        try:
            event = Event(event="waiting")
            yield _line(event)
            while event.event not in ("done", "error") and not await has_left():
                if self.is_stopping():
                    events.put_nowait(Event(event="error", error=STOPPED))
                try:
                    event = await asyncio.wait_for(events.get(), POLL_SECONDS)
                except TimeoutError:
                    continue
                yield _line(event)
        finally:
            left.set()
            future.cancel()


def _line(event: Event) -> str:
    return event.model_dump_json(exclude_none=True) + "\n"


def _run(job: Job, count: int, previews: bool, emit: Callable[[Event], None]) -> None:
    finished, batch, next_preview = 0, 1, 0.0

    def on_step(share: float, so_far: Callable[[], list[Image.Image]]) -> None:
        nonlocal batch, next_preview
        urls = None
        if previews and share < 1 and (started := time.perf_counter()) >= next_preview:
            urls = [preview_url(image) for image in so_far()]
            batch, next_preview = len(urls), started + (1 + PREVIEW_PAUSE) * (time.perf_counter() - started)
        emit(
            Event(
                event="progress",
                share=min(1, (finished + batch * share) / count),
                index=finished,
                previews=urls,
            )
        )

    try:
        for drawn in job(on_step):
            image, notes = png_url(drawn.image), describe(drawn.unlabelled) or None
            emit(Event(event="picture", index=finished, image=image, blocked=drawn.blocked, notes=notes))
            finished += 1
        emit(Event(event="done"))
    except CancelledError:
        pass
    except BoxpaintError as error:
        emit(Event(event="error", error=str(error)))
    except Exception:
        logging.getLogger("uvicorn.error").exception("A job failed")
        emit(Event(event="error", error="The job failed. The studio's terminal says why."))
