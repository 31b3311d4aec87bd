"""`boxpaint studio`."""

from typing import Annotated

from typer import Option

from boxpaint.cli.console import say
from boxpaint.cli.options import Base, Device, Dtype, Lora, Model, Offload, Vae, Vocab


def studio(
    model: Model = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 7860,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="BOXPAINT_TOKEN", help="Default: a random one, where one is needed.")
    ] = None,
    lora: Lora = None,
    vae: Vae = None,
    offload: Offload = False,
    base: Base = None,
    device: Device = None,
    dtype: Dtype = None,
    vocab: Vocab = None,
) -> None:
    """Serve a page on which you draw boxes, generate pictures and edit them."""
    from boxpaint.models.folder import find_model
    from boxpaint.models.text.source import Extras
    from boxpaint.studio.server import Server

    found = find_model(model, vocab, Extras(lora or (), vae, offload, base))
    server = Server(host, port, token)
    from boxpaint.rendering.pipeline import Pipeline

    pipeline = Pipeline(found, device, dtype)
    say(f"The studio runs {pipeline.name}. Ctrl-C stops it.")
    server.run(pipeline, lambda address: print(address, flush=True))
