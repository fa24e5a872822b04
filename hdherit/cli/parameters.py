"""Building blocks of the commands' options."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path, readable=False)


def together(*decorators: Decorator[Any]) -> Decorator[Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def file_option(flag: str, text: str, metavar: str = "FILE", multiple: bool = False) -> Decorator[Any]:
    return click.option(flag, type=PATH, metavar=metavar, multiple=multiple, help=text)


def refuse_repeats(command: click.Command, arguments: list[str], parent: click.Context) -> None:
    """click would keep the last of several values and drop the others without a word."""
    context = command.context_class(command, parent, command.name, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        repeatable = not isinstance(option, click.Option) or option.multiple or option.is_flag or option.count
        if times > 1 and not repeatable:
            what, remedy = (
                ("file", "Join them into one")
                if option.type is PATH and option.name != "out"
                else ("value", "Give it once")
            )
            raise click.UsageError(
                f"{option.opts[0]} takes one {what}, and was given {times}. {remedy}.", context
            )
    if isinstance(command, click.Group) and rest and (below := command.get_command(context, rest[0])):
        refuse_repeats(below, rest[1:], context)


def choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)
