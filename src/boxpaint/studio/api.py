"""The routes."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from boxpaint.editing.plan import EditPlan
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import checked
from boxpaint.options import EditOptions, GenerateOptions
from boxpaint.pipeline import GeneratedPicture, OnStep
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.studio.catalog import Catalog
from boxpaint.studio.guard import Guard
from boxpaint.studio.messages import (
    Annotations,
    AnnotationsRequest,
    EditRequest,
    Event,
    Failure,
    GenerateRequest,
    Opened,
    decoded,
    read_photo,
)
from boxpaint.studio.opening import open_file, read_annotations
from boxpaint.studio.worker import Worker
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


def make_app(
    catalog: Catalog, token: str | None, hosts: Collection[str], is_stopping: Callable[[], bool]
) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from other sites.
    app = FastAPI(title="boxpaint studio", version="1", docs_url=None, redoc_url=None)
    worker = Worker(is_stopping)

    @app.get("/api/models", responses=FAILURES)
    def models() -> dict[str, Any]:
        """Every model, the one that the page opens on, and those that were named at the start."""
        listed = list(catalog.descriptions.values())
        return {"models": listed, "opening": catalog.opening, "named": catalog.named}

    @app.get("/api/model", responses=FAILURES)
    def model() -> dict[str, Any]:
        """The default model's name, labels, size and default settings, and layouts to start from."""
        return catalog.descriptions[catalog.source(None).name]

    @app.post("/api/generate", responses=EVENTS, response_class=EventStream)
    def generate(asked: GenerateRequest, request: Request) -> EventStream:
        """Draws a layout. Closing the connection cancels the job."""
        source = catalog.source(asked.model)
        order = GenerationPlan(
            [asked.layout], checked(GenerateOptions, asked.options(), "settings"), source.spec
        )
        order.check(asked.layout, "layout")
        numbers = asked.numbers or order.numbers

        def job(on_step: OnStep) -> Iterator[GeneratedPicture]:
            pipeline = catalog.pipeline(source.name)
            pipeline.check_captions(order, asked.layout, "layout")
            pipeline.check_options(order)
            return pipeline.draw(order, map(order.picture, numbers), on_step=on_step)

        return EventStream(worker.stream(job, len(numbers), asked.previews, request.is_disconnected))

    @app.post("/api/edit", responses=EVENTS, response_class=EventStream)
    def edit(asked: EditRequest, request: Request) -> EventStream:
        """Changes a picture of `source` into one of `target`. Closing the connection cancels the job."""
        source = catalog.source(asked.model)
        photo = read_photo(decoded(asked.image, "image"), "image")
        options = checked(EditOptions, asked.options(), "settings")
        # The settings for layers may be the picture's own, and need not act around this edit.
        plan = EditPlan(photo, asked.source, asked.target, options, source.spec, given=["guidance"])
        plan.check("target")
        numbers = asked.numbers or plan.generation.numbers

        def job(on_step: OnStep) -> Iterator[GeneratedPicture]:
            for number in numbers:
                one = replace(plan, options=options | {"only": number})
                yield from catalog.pipeline(source.name).draw_edit(one, "target", on_step)

        return EventStream(worker.stream(job, len(numbers), asked.previews, request.is_disconnected))

    binary = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}

    @app.post(
        "/api/open", responses={200: {"model": Opened}, **FAILURES}, openapi_extra={"requestBody": binary}
    )
    async def open_(
        request: Request,
        name: str = Query(max_length=255),
        side: int | None = Query(None, ge=1, description="Scales the image down to at most this side."),
    ) -> JSONResponse:
        """Reads the picture or layout file in the body. `name` only tells its kind, by its ending."""
        opened = await run_in_threadpool(open_file, await request.body(), name, side, catalog.sources)
        return JSONResponse(opened.model_dump(mode="json", exclude_defaults=True))

    @app.post("/api/annotations", responses={200: {"model": Annotations}, **FAILURES})
    def annotations(asked: AnnotationsRequest) -> JSONResponse:
        """Reads a photo's objects from its annotation file."""
        found = read_annotations(asked.photo, asked.files)
        return JSONResponse(found.model_dump(mode="json", exclude_defaults=True))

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
