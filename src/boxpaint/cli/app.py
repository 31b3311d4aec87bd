"""The `boxpaint` command. Each command imports its library code when it runs, so that `--help` is instant."""

import io
import sys

import typer

from boxpaint.cli.data import backgrounds
from boxpaint.cli.edit import edit
from boxpaint.cli.evaluate import evaluate
from boxpaint.cli.generate import generate
from boxpaint.cli.models import import_checkpoint, inspect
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
app.command()(generate)
app.command()(edit)
app.command()(studio)
app.command()(train)
app.command()(distill)
app.command()(synth)
app.command("eval")(evaluate)
app.command()(inspect)
app.command("import")(import_checkpoint)
app.command()(backgrounds)


def main() -> None:
    # A label or a path may hold characters that the console's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="boxpaint")
    except (BoxpaintError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
