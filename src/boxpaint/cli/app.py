"""The `boxpaint` command. Each command imports its library code when it runs, so that `--help` is instant."""

import gc
import io
import sys
from typing import Annotated

import typer

from boxpaint import __version__
from boxpaint.cli.data import backgrounds
from boxpaint.cli.edit import edit
from boxpaint.cli.evaluate import evaluate
from boxpaint.cli.generate import generate
from boxpaint.cli.models import import_checkpoint, inspect
from boxpaint.cli.options import with_flags
from boxpaint.cli.studio import studio
from boxpaint.cli.synth import synth
from boxpaint.cli.train import distill, train
from boxpaint.errors import BoxpaintError

app = typer.Typer(
    help="Draw labelled boxes or masks, get a picture with each object in its place.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(with_flags(generate))
app.command()(with_flags(edit, without=("n", "only")))
for command in (studio, train, distill, synth):
    app.command()(with_flags(command))
app.command("eval")(with_flags(evaluate))
app.command()(with_flags(inspect))
app.command("import")(with_flags(import_checkpoint))
app.command()(with_flags(backgrounds))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"boxpaint {__version__}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")]


@app.callback()
def _before_any_command(version: Version = False) -> None:
    pass


def main() -> None:
    # Full garbage collections would take half a second while torch is imported, so they are made rarer.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    # A label or a path may hold characters that the console's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="boxpaint")
    except (BoxpaintError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
