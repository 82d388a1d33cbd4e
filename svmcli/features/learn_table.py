"""Learning the encoder of a table. Blocks are put aside as read, then surveyed a column at a time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Matrix, is_sparse
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.checks import check_leak
from svmcli.features.columns import Category, Column, LeftOut
from svmcli.features.encoder import Encoder
from svmcli.features.infer import CONSTANT, EMPTY, FREE_TEXT, IDENTIFIER, Learnt, Survey
from svmcli.features.labels import Labels, Targets, learn_labels
from svmcli.features.reading import Reading
from svmcli.features.roles import read_groups, read_weights
from svmcli.features.spool import Spool
from svmcli.features.text_columns import FreeText
from svmcli.io.memory import labels_of
from svmcli.io.numerals import is_number
from svmcli.io.read import no_rows
from svmcli.io.table import Cells, Heading, Table, TableSource

LABEL_NAMES = ("label", "class", "target")
IGNORED = "named by --ignore"
_NOT_THE_SEQUENCE = "not read by the string kernel; --text chooses its column"


class KeptTable:
    """All the rows of a table, to be taken out a column at a time."""

    def __init__(self, source: TableSource, as_typed: Collection[int], wanted: Collection[int], reading: Reading):
        self.spool = Spool()
        self._pieces: dict[int, list[Callable[[], Cells]]] = {position: [] for position in wanted}
        self._lines: list[Array] = []
        for table in source.tables(as_typed):
            for position, pieces in self._pieces.items():
                pieces.append(self.spool.put_cells(table.columns[position]))
            self._lines.append(table.lines)
            reading.listener.progress(f"Reading {reading.source}: {source.unit} {table.lines[-1]:,}")
        if not self._lines:
            raise no_rows(reading.source, source.heading.header)
        reading.lines = np.concatenate(self._lines)

    def column(self, position: int) -> Cells:
        return Cells.join([piece() for piece in self._pieces[position]])

    def tables(self) -> Iterator[Table]:
        for lines, *pieces in zip(self._lines, *self._pieces.values(), strict=True):
            yield Table([piece() for piece in pieces], lines)

    def drop(self, position: int) -> None:
        self._pieces.pop(position, None)


def named_kinds(heading: Heading, options: ReadOptions) -> dict[int, str]:
    """What the user said of each column: ignore, numeric, categorical, text or date."""
    kinds: dict[int, str] = {}
    for kind in ("ignore", "numeric", "categorical", "text", "date"):
        for position in heading.resolve_all(f"--{kind}", getattr(options, kind)):
            if kinds.setdefault(position, kind) != kind:
                raise UsageError(
                    f"Column {quoted(heading.names[position])} is named by both --{kinds[position]} and --{kind}."
                )
    return kinds


def find_target(heading: Heading, options: ReadOptions) -> int | None:
    """The label column, if the user or the header names it."""
    if options.target is not None:
        return heading.resolve("--target", options.target)
    ignored = heading.resolve_all("--ignore", options.ignore)
    found = (heading.find(name) for name in LABEL_NAMES)
    return next((position for position in found if position is not None and position not in ignored), None)


def learn_table(
    source: TableSource,
    options: ReadOptions,
    listener: Listener,
    targets: Targets,
    given_y: Any = None,
    sequence: bool = False,
    extras: dict[str, Any] | None = None,
) -> tuple[Encoder, Labels, Array, Callable[[slice], Matrix]]:
    """With `Targets.ANY`, as for `convert`, this keeps every column of numbers."""
    heading = source.heading
    kinds = named_kinds(heading, options)
    named = {role: getattr(options, role) for role in ("weight", "group", "time")}
    roles = {role: heading.resolve(f"--{role}", name) for role, name in named.items() if name is not None}
    kinds |= {position: "ignore" for role, position in roles.items() if role != "time"}
    target = find_target(heading, options) if given_y is None or options.target else None
    usable = [position for position in range(len(heading.names)) if kinds.get(position) != "ignore"]
    is_guessed = target is None and given_y is None and targets is not Targets.OPTIONAL_CLASSES and bool(usable)
    target = usable[-1] if is_guessed else target
    if target is not None and target not in usable:
        raise UsageError(f"Column {quoted(heading.names[target])} is named by both --target and --ignore.")
    features = [position for position in usable if position != target]
    for position in usable:
        heading.find(heading.names[position])  # refuses a repeated name

    reading = Reading(heading.source, source.unit, source.decimal, options, listener)
    as_typed = {i for i in features if sequence or kinds.get(i) in ("categorical", "text", "date")}
    kept = KeptTable(
        source,
        as_typed | ({target} if target is not None and targets is not Targets.AMOUNTS else set()),
        range(len(heading.names)),
        reading,
    )
    if not features:
        raise SvmcliError(
            f"{heading.source} has no column to learn from beside the label.",
            hint="If its columns were not told apart, pass --delimiter.",
        )
    name = None if target is None else heading.names[target]
    count = len(reading.lines)
    if target is None and given_y is None:
        labels, y, has_label = Labels(), np.zeros(count, np.int64), np.ones(count, bool)
    else:
        cells = kept.column(target) if given_y is None and target is not None else labels_of(given_y, count)
        labels, y, has_label = learn_labels(name, cells, reading, targets, target is not None and target in kinds)
    if name is not None and options.target is None:
        classes = f", with the classes {listed(labels.names)}" if labels.names else ""
        if is_guessed:
            listener.warn(f"The last column, {quoted(name)}, was taken as the label{classes}. --target names another.")
        else:
            listener.note(f"Column {quoted(name)} was taken as the label (--target).")
    labelled = None if has_label.all() else np.flatnonzero(has_label)
    if labelled is not None:
        y, reading.lines = y[labelled], reading.lines[labelled]

    def survey(position: int) -> Survey:
        cells = kept.column(position)
        return Survey(heading, position, cells if labelled is None else cells.take(labelled), reading)

    if extras is not None:
        extras |= {"repeats": {}, "dates": {}}
        for i in set(range(len(heading.names))) - {target}:
            if (seconds := (column := survey(i)).seconds()) is not None:
                extras["dates"][column.name] = seconds
            elif (subjects := column.subjects()) is not None:
                extras["repeats"][column.name] = subjects
        if "weight" in roles:
            extras["weights"] = read_weights(heading.names[roles["weight"]], survey(roles["weight"]).cells, reading)
            if not extras["weights"].any():
                raise SvmcliError(f"{heading.source}: every weight is 0.", hint="Name another column with --weight.")
        if "group" in roles:
            extras["groups"] = read_groups(survey(roles["group"]).cells, reading)
        if "time" in roles:
            extras["times"] = survey(roles["time"]).times()

    columns: dict[int, Column | LeftOut] = {i: LeftOut(heading.names[i], i, IGNORED) for i in kinds if i not in usable}
    values: dict[int, Any] = {}

    def adopt(learnt: Learnt) -> None:
        if isinstance(learnt, LeftOut):
            columns[learnt.position] = learnt
            return
        column, read = learnt
        columns[column.position] = column
        values[column.position] = read if is_sparse(read) else kept.spool.put(read)
        if len(values) > 1:  # the first may yet be the only feature, and be read again
            kept.drop(column.position)
        if not is_sparse(read) and len(features) > 1:
            check_leak(f"Column {quoted(column.name)}", read, y, len(labels.names), reading)

    if sequence:
        chosen = _sequence_column(features, kinds, kept, heading)
        columns |= {i: LeftOut(heading.names[i], i, _NOT_THE_SEQUENCE) for i in features}
        adopt(survey(chosen).learn_as_sequence())
    else:
        for position in features:
            adopt(survey(position).learn(kinds.get(position), keep_numbers=targets is Targets.ANY))
        for position in _last_resorts(columns, kinds, survey):
            adopt(survey(position).learn_as_only_feature())
    if not values:
        raise SvmcliError(
            f"{heading.source}: every column beside the label is empty.",
            hint="There is nothing to learn from.",
        )

    encoder = Encoder(tuple(columns[i] for i in sorted(columns)), None, name, target, heading.header, source.decimal)
    _report_columns(encoder, kinds, listener)
    reading.report()
    return encoder, labels, y, partial(encoder.assemble, [values[column.position] for column in encoder.used])


def _last_resorts(
    columns: dict[int, Column | LeftOut], kinds: dict[int, str], survey: Callable[[int], Survey]
) -> list[int]:
    """The only feature is never left out, and if it is prose it is read as text."""
    used = [column for column in columns.values() if isinstance(column, Column)]
    if len(used) == 1 and isinstance(used[0], Category) and (only := used[0].position) not in kinds:
        return [only] if survey(only).is_prose() else []
    if used:
        return []
    for reason in (FREE_TEXT, IDENTIFIER, CONSTANT):
        if found := [i for i, column in columns.items() if isinstance(column, LeftOut) and column.reason == reason]:
            return found
    return []


def _sequence_column(features: list[int], kinds: dict[int, str], kept: KeptTable, heading: Heading) -> int:
    """The column named by --text, or else the one with by far the longest text."""
    named = [position for position in features if kinds.get(position) == "text"]
    lengths = {}
    for position in named or features:
        codes, texts = kept.column(position).spelled()
        cells = [texts[code].strip() for code in codes[:: len(codes) // 200 + 1]]
        if named or len(features) == 1 or not all(is_number(cell) or not cell for cell in cells):
            lengths[position] = sum(map(len, cells))
    ranked = sorted(lengths, key=lambda position: -lengths[position])
    if len(ranked) == 1 or (ranked and not named and lengths[ranked[0]] > 1.5 * lengths[ranked[1]]):
        return ranked[0]
    found = f"could be any of {listed([heading.names[i] for i in ranked])}" if ranked else "is missing"
    raise SvmcliError(
        f"The string kernel reads one column of text, and in {heading.source} it {found}.",
        hint="Name one column with --text.",
    )


def _report_columns(encoder: Encoder, kinds: dict[int, str], listener: Listener) -> None:
    for reason in (IDENTIFIER, FREE_TEXT, CONSTANT, EMPTY, _NOT_THE_SEQUENCE):
        if names := [c.name for c in encoder.columns if isinstance(c, LeftOut) and c.reason == reason]:
            which = "column" if len(names) == 1 else counted(len(names), "column") + ","
            listener.note(f"Left out {which} {listed(names)}: {reason}.")
    for column in encoder.used:
        if isinstance(column, FreeText) and column.position not in kinds:
            other = " For sequences, try --kernel string." if column.by_letters else ""
            listener.note(f"Column {quoted(column.name)} was read as text, since there is no other feature.{other}")
