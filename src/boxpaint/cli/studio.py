"""`boxpaint studio`."""

from typing import Annotated, Unpack

from typer import Option

from boxpaint.cli.console import say
from boxpaint.keywords import refuse
from boxpaint.options import LoadOptions


def studio(
    model: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            help="A model to offer beside the bundled ones, and to open on. May be given again.",
        ),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 7860,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="BOXPAINT_TOKEN", help="Default: a random one, where one is needed.")
    ] = None,
    **options: Unpack[LoadOptions],
) -> None:
    """Serve a page on which you draw boxes, generate pictures and edit them."""
    from boxpaint.models.folder import find_model
    from boxpaint.models.text.source import TEXT_OPTIONS
    from boxpaint.studio.catalog import Catalog
    from boxpaint.studio.server import Server

    if not model:
        refuse(options, "needs a text-to-image model, named with -m", *TEXT_OPTIONS)
    # The loading options are for the first model.
    for_others: LoadOptions = {"vocab": options.get("vocab")}
    named = [find_model(name, for_others if index else options) for index, name in enumerate(model or ())]
    catalog = Catalog(named, options.get("device"), options.get("dtype"))
    server = Server(host, port, token)
    catalog.pipeline(catalog.opening)
    say(f"The studio runs {catalog.opening}. Ctrl-C stops it.")
    server.run(catalog, lambda address: print(address, flush=True))
