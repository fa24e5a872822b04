"""The command line. Each command is a module here that exposes `command`, imported only when used."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Any, cast

import click

from hdherit import __version__
from hdherit.errors import HdheritError

_COMMANDS = ("example", "run", "merge", "summary", "report", "calibrate", "effects", "reproduce")


class _Stopped(BaseException):
    """A signal, raised as an exception so that workers are stopped and temporary files removed."""


def _stop(number: int, _: FrameType | None) -> None:
    raise _Stopped(number)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Work runs in processes with one BLAS thread each, so numpy need not start a thread a core.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if cmd_name not in _COMMANDS:
            return None
        return cast(click.Command, import_module(f"{__name__}.{cmd_name}").command)

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("hdherit"), logging.StreamHandler(sys.stderr)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            return super().invoke(ctx)
        except HdheritError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Ask for more, or use fewer --threads.") from error
        except _Stopped as stopped:
            click.echo(f"Stopped by {signal.Signals(stopped.args[0]).name}.", err=True)
            ctx.exit(128 + stopped.args[0])
        finally:
            logger.removeHandler(handler)
            for number, previous in handlers.items():
                signal.signal(number, previous)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="hdherit")
def main() -> None:
    """How much of each gene's expression do nearby SNPs explain?

    To try it, run `hdherit example DIR`.
    """


def program() -> None:
    """The entry point. Looking for reference cycles less often, and not at exit, saves 3% of a run."""
    gc.set_threshold(100_000)
    try:
        main(prog_name="hdherit")
    finally:
        gc.freeze()
