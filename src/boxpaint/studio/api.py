"""The routes."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.layout.file import LAYOUT_SUFFIXES
from boxpaint.models.config import ModelConfig
from boxpaint.rendering.edits import Edit, EditOptions
from boxpaint.rendering.orders import Options, Order
from boxpaint.rendering.pipeline import Pipeline
from boxpaint.rendering.record import origin_of
from boxpaint.studio.examples import examples_for, suggested_labels
from boxpaint.studio.guard import Guard
from boxpaint.studio.messages import (
    MAX_STEPS,
    MAX_VARIATIONS,
    EditRequest,
    Event,
    Failure,
    GenerateRequest,
    Opened,
    png_url,
    read_photo,
)
from boxpaint.studio.worker import Job, Worker
from boxpaint.validation import first_problem

PAGE = Path(__file__).with_name("page")
FAILURES: dict[int | str, dict[str, Any]] = {
    400: {"model": Failure, "description": "Bad input"},
    429: {"model": Failure, "description": "Busy"},
    "4XX": {"model": Failure, "description": "Refused"},
}
EVENTS: dict[int | str, dict[str, Any]] = {
    200: {"model": Event, "description": "An event on each line"},
    **FAILURES,
}


class EventStream(StreamingResponse, JSONResponse):
    """It is a JSONResponse too, so that the OpenAPI description gives the schema of a line."""

    media_type = "application/x-ndjson"


def make_app(pipeline: Pipeline, token: str | None, hosts: Collection[str]) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from other sites.
    app = FastAPI(title="boxpaint studio", version="1", docs_url=None, redoc_url=None)
    worker, config = Worker(), pipeline.config

    def stream(job: Job, order: Order, previews: bool, request: Request) -> EventStream:
        return EventStream(worker.stream(job, len(order.numbers), previews, request.is_disconnected))

    @app.get("/api/model", responses=FAILURES)
    def model() -> dict[str, Any]:
        """The model's name, labels, size and default settings, and layouts to start from."""
        return {
            "name": pipeline.name,
            "reads_prompts": pipeline.labels is None,
            "labels": pipeline.labels or suggested_labels(pipeline.name),
            "size": config.size,
            "sampling": config.sampling,
            "distilled": isinstance(config, ModelConfig) and bool(config.student_levels),
            "limits": {"n": MAX_VARIATIONS, "steps": MAX_STEPS},
            "examples": {
                name: layout.to_dict() for name, layout in examples_for(pipeline.name, config).items()
            },
        }

    @app.post("/api/generate", responses=EVENTS, response_class=EventStream)
    def generate(asked: GenerateRequest, request: Request) -> EventStream:
        """Draws a layout. Closing the connection cancels the job."""
        order = Order([asked.layout], Options.checked(dict(asked.settings), "settings"), config)
        order.check(asked.layout, "layout")

        def job(on_step: Any) -> Any:
            pipeline.check_captions(order, asked.layout, "layout")
            return pipeline.draw(order, map(order.picture, order.numbers), on_step=on_step)

        return stream(job, order, asked.previews, request)

    @app.post("/api/edit", responses=EVENTS, response_class=EventStream)
    def edit(asked: EditRequest, request: Request) -> EventStream:
        """Changes a picture of `source` into one of `target`. Closing the connection cancels the job."""
        options = EditOptions.checked(dict(asked.settings), "settings")
        plan = Edit(read_photo(asked.image, "image"), asked.source, asked.target, options, config)
        plan.check("target")
        return stream(
            lambda on_step: pipeline.draw_edit(plan, "target", None, on_step),
            plan.order,
            asked.previews,
            request,
        )

    binary = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}

    @app.post(
        "/api/open", responses={200: {"model": Opened}, **FAILURES}, openapi_extra={"requestBody": binary}
    )
    async def open_file(request: Request, name: str = Query(max_length=255)) -> JSONResponse:
        """Reads the picture or layout file in the body. `name` only tells its kind, by its ending."""
        opened = await run_in_threadpool(_opened, await request.body(), name)
        return JSONResponse(opened.model_dump(mode="json", exclude_defaults=True))

    @app.exception_handler(BoxpaintError)
    def bad_input(request: Request, error: BoxpaintError) -> JSONResponse:
        return JSONResponse({"error": str(error).encode(errors="replace").decode()}, 400)

    @app.exception_handler(RequestValidationError)
    def bad_request(request: Request, error: Any) -> JSONResponse:
        return bad_input(request, BoxpaintError(first_problem(error).removeprefix("body.")))

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code)

    app.mount("/", StaticFiles(directory=PAGE, html=True))
    app.add_middleware(Guard, token=token, hosts=hosts)
    return app


def _opened(content: bytes, name: str) -> Opened:
    if (suffix := Path(name).suffix.lower()) in LAYOUT_SUFFIXES:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, f"layout{suffix}")).write_bytes(content)
            try:
                document = read_document(path)
            except BoxpaintError as error:
                raise BoxpaintError(str(error).replace(str(path), name)) from None
        return Opened.checked({"layout": document or {}}, name)
    photo = read_photo(content, name)
    fields: dict[str, Any] = {"image": png_url(photo), "size": photo.size}
    if origin := origin_of(photo, name):
        settings = origin.settings | {"seed": str(origin.settings.get("seed") or 0)}
        fields |= {"layout": origin.layout.to_dict(), "settings": settings, "model": origin.model}
    return Opened.checked(fields, name)
