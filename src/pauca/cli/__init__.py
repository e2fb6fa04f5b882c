"""The `pauca` command. Commands import what they need when they run, so `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from typing import Annotated, Any

import typer

from pauca.cli.demo import demo
from pauca.cli.encode import encode
from pauca.cli.factors import factors
from pauca.cli.impute import impute
from pauca.cli.learn import learn
from pauca.cli.measure import measure
from pauca.cli.restore import denoise, inpaint
from pauca.cli.terminal import describe, say

_INTERRUPTED = 130  # the shells' exit status after Ctrl-C

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in demo, impute, factors, learn, encode, denoise, inpaint, measure:
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pauca {version('pauca')}")
        raise typer.Exit


@app.callback()
def _pauca(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the few hidden causes behind data.

    \b
    Example:
      pauca impute survey.csv -o filled.csv
      pauca factors survey.csv -o results
      pauca learn photos/ -o model.npz
      pauca encode model.npz holiday.jpg -o codes.npz
    """


def _interrupt_again(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in one of the compiler's callbacks, so send it anew."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.001, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    sys.unraisablehook = _interrupt_again
    # Looking for garbage among the libraries' objects would slow a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: say(f"Warning: {message}", err=True)
        warnings.filterwarnings("error", "Nothing was learned")  # so no good model is replaced
        try:
            app()
        except (OSError, ValueError, MemoryError, ModuleNotFoundError, Warning) as error:
            say(f"Error: {describe(error)}", err=True)
            sys.exit(1)
        except SystemExit as stop:
            if stop.code == _INTERRUPTED:  # a normal exit would wait for a thread that compiles
                os._exit(_INTERRUPTED)
            raise
