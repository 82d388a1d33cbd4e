"""`--help` shows every option once, the common ones first, and loads no heavy library."""

import re

import pytest
import typer

from svmcli.cli.main import COMMANDS, build_app


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_shown_once_with_no_heavy_import(svmcli, name):
    command = typer.main.get_command(build_app([name])).commands[name]
    flags = [max(option.opts, key=len) for option in command.params if option.param_type_name == "option"]

    shown = svmcli(name, "--help", hide=["numpy", "pyarrow", "pandas", "rich"]).stdout

    rows = [
        re.split(r"[, ]+", row)
        for row in re.findall(r"^  ((?:-[\w-]+, )*-[\w-]+)", shown.partition("\nOptions:")[2], re.M)
    ]
    assert [sum(flag in row for row in rows) for flag in flags] == [1] * len(flags)


def test_the_common_options_come_first(svmcli):
    first = svmcli("train", "--help").stdout.partition("\nOptions:\n")[2].partition("\n\n")[0]

    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", first, re.M)
    assert flags[0] == "--target" and "--output" in flags and len(flags) <= 10
