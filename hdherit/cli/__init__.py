"""The command line. A module NAME here whose `command` is named NAME is a command, imported when used."""

import gc
import logging
import os
import pkgutil
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Any

import click

from hdherit import __version__
from hdherit.cli.help import COMMAND_SECTIONS, refuse_repeats, write_section
from hdherit.errors import HdheritError, UsageError
from hdherit.pipeline.resources import prepare_for_ulimits


class _Stopped(BaseException):
    """A signal, raised as an exception so that workers are stopped and temporary files removed."""


def _stop(number: int, _: FrameType | None) -> None:
    raise _Stopped(number)


def _modules() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _modules() if self.get_command(ctx, name)]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in COMMAND_SECTIONS.items():
            write_section(formatter, title, list(commands.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Work runs in processes with one BLAS thread each, so numpy need not start a thread a core.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if cmd_name not in _modules():
            return None
        try:
            prepare_for_ulimits()
        except HdheritError as error:  # --help comes here outside `invoke`
            raise click.ClickException(str(error)) from error
        command = getattr(import_module(f"{__name__}.{cmd_name}"), "command", None)
        return command if isinstance(command, click.Command) and command.name == cmd_name else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeats(command, arguments, ctx)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("hdherit"), logging.StreamHandler(sys.stderr)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            return super().invoke(ctx)
        except UsageError as error:
            name = str(ctx.invoked_subcommand)
            command = self.get_command(ctx, name) or self
            raise click.UsageError(str(error), click.Context(command, ctx, name)) from error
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

    To try it, run `hdherit example demo`. `hdherit COMMAND --help` describes one command.
    """
    if not gc.isenabled():  # the command is now imported, and its modules are no garbage
        gc.freeze()
        gc.enable()


def program() -> None:
    """The entry point. Looking for reference cycles less often, and not at start or exit, saves 3%."""
    gc.set_threshold(100_000)
    gc.disable()
    # Under PYTHONUNBUFFERED a write may take only a part, without an error; a buffered stream takes all.
    sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    try:
        main(prog_name="hdherit")
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # the command has reported it, and Python would again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        gc.freeze()
