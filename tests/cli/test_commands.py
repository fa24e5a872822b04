import shlex
import subprocess
import sys

import click
import pytest

from hdherit.cli import main
from hdherit.cli.help import COMMAND_SECTIONS
from tests.support import refusal, succeed


def commands(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def test_every_option_that_takes_one_value_is_refused_twice():
    tried = set()
    for path, command in commands():
        for option in command.params:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                flag = option.opts[0]
                assert f"{flag} takes one" in refusal(*path, flag, "1", f"{flag}=2")
                tried.add(" ".join([*path, flag]))
    assert tried >= {"run --window", "run --remove", "merge --out", "reproduce table-s1 --seed"}


def test_flags_and_lists_may_be_repeated():
    assert "Usage" in succeed("run", "--quiet", "--quiet", "--chr", 1, "--chr", 2, "--help").stdout


@pytest.mark.parametrize("name", ["parameters", "reproduce_battey_reid", "__init__", "absent"])
def test_only_commands_are_commands(name):
    assert "No such command" in refusal(name)
    assert name not in main.list_commands(click.Context(main))


def test_the_help_lists_every_command_in_the_order_of_the_work():
    listed = [line.split()[0] for line in succeed("--help").stdout.splitlines() if line.startswith("  ")]
    assert set(main.list_commands(click.Context(main))) <= set(listed)
    assert listed.index("example") < listed.index("run") < listed.index("finemap") < listed.index("export")


def test_the_list_has_each_commands_own_first_sentence_and_imports_none():
    listed = {name: text for section in COMMAND_SECTIONS.values() for name, text in section.items()}
    own = {name: main.get_command(None, name).get_short_help_str(90) for name in main.list_commands(None)}
    assert listed == own
    command = [sys.executable, "-X", "importtime", "-m", "hdherit", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert "numpy" not in imports


def test_each_command_shows_all_its_options_and_ends_with_an_example_that_it_accepts():
    for path, command in commands():
        options, example = succeed(*path, "--help").stdout.split("\nExample:\n")
        for option in command.params:
            assert isinstance(option, click.Argument) or f"\n  {option.opts[0]} " in options
        words = shlex.split(example.replace("\\\n", ""))
        assert words[: len(path) + 1] == ["hdherit", *path]
        command.make_context(path[-1], words[len(path) + 1 :])
