"""svmcli split"""

from dataclasses import replace
from typing import Annotated

import typer

from svmcli.cli.command import Data, Jobs, command
from svmcli.cli.console import Console
from svmcli.cli.read_flags import read_flags
from svmcli.cli.train_flags import Group, Seed, Shuffle, Time
from svmcli.core.read_options import ReadOptions


@command(read=read_flags)
def split(
    data: Data,
    read: ReadOptions,
    console: Console,
    train: Annotated[str, typer.Option(metavar="FILE", help="Write the rows to train on here.")],
    test: Annotated[str, typer.Option(metavar="FILE", help="Write the rows that are held out here.")],
    test_size: Annotated[float, typer.Option(metavar="SHARE", help="The share of the rows to hold out.")] = 0.25,
    group: Group = None,
    time: Time = None,
    shuffle: Shuffle = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Write the rows of DATA, unchanged, to a training file and a test file. Copies of a row stay together.

    The split is stratified, or by group or time. With no option the data decides, as it does for `train`.
    Given both, a group goes by its first row. The outputs keep DATA's format, unless they are named for another.

    \b
    Examples:
      svmcli split sample_data/penguins.csv --target species --train known.csv --test unseen.csv
      svmcli split sample_data/rings.libsvm --train known.libsvm --test unseen.libsvm --test-size 0.2
    """
    from svmcli.validation import split_file

    how = split_file.SplitOptions(train, test, test_size, shuffle, seed)
    split_file.split(data, how, replace(read, group=group, time=time), console)
