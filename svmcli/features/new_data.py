"""New data, read a block at a time exactly as the model's training data was."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.columns import Column, Number
from svmcli.features.encoder import Encoder
from svmcli.features.labels import Labels, Targets, label_values, tally_unlabelled
from svmcli.features.reading import Reading
from svmcli.features.roles import read_weights
from svmcli.features.text_columns import FreeText
from svmcli.io.header import Expected
from svmcli.io.memory import MemoryTable, labels_of
from svmcli.io.read import RowSource, no_rows, open_source
from svmcli.io.table import Cells, Heading, TableSource, name_key

_KEPT_LABEL = ("label", "1")  # names for the one thing that LIBSVM-format data can keep


@dataclass(frozen=True, eq=False)
class Block:
    """X is filled and encoded, and not scaled. In y, -1 is a class that training never saw."""

    X: Matrix
    y: Array | None
    kept: dict[str, Sequence[str]]
    label_cells: Cells | None
    weights: Array | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def label_texts(self) -> list[str]:
        """The labels as typed, and "" where the data has none."""
        return [""] * len(self) if self.label_cells is None else self.label_cells.as_list()

    def take(self, rows: Array) -> Block:
        kept: dict[str, Sequence[str]] = {name: [cells[i] for i in rows] for name, cells in self.kept.items()}
        label_cells = None if self.label_cells is None else self.label_cells.take(rows)
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.X[rows], None if self.y is None else self.y[rows], kept, label_cells, weights)


def read_new(
    source: Any,
    encoder: Encoder,
    labels: Labels,
    options: ReadOptions,
    listener: Listener,
    *,
    targets: Targets = Targets.CLASSES,
    labelled: bool = False,
    keep: Sequence[str] = (),
    y: Any = None,
) -> Iterator[Block]:
    """With `labelled`, the data must have labels, and rows without one are left out."""
    options = replace(options, missing=(*encoder.missing, *options.missing))
    expected = None if encoder.index_map else _expected(encoder)
    first_index = encoder.index_map.first_index if encoder.index_map else None
    with open_source(source, options, listener, y=y, expected=expected, first_index=first_index) as opened:
        if isinstance(opened, RowSource):
            reading = Reading(opened.name, opened.unit, ".", options, listener)
            blocks = _row_blocks(opened, encoder, keep, reading)
        else:
            reading = Reading(opened.heading.source, opened.unit, opened.decimal, options, listener)
            blocks = _table_blocks(opened, encoder, keep, reading, labelled, y)
        if labelled:
            blocks = _with_labels(blocks, labels, encoder.target, targets, reading)
        is_empty = True
        for block in blocks:
            is_empty = False
            yield block
        if is_empty:
            raise no_rows(reading.source, not isinstance(opened, RowSource) and opened.heading.header)
        reading.report()


def _expected(encoder: Encoder) -> Expected:
    count = len(encoder.columns)
    is_text = count == 1 and isinstance(encoder.columns[0], FreeText)
    expected = Expected(widths=(count, count + (encoder.target is not None)), decimal=encoder.decimal, is_text=is_text)
    if not encoder.header:
        return expected
    names = [column.name for column in encoder.columns] + ([encoder.target] if encoder.target else [])
    required = frozenset(name_key(column.name) for column in encoder.used)
    return replace(expected, names=frozenset(map(name_key, names)), required=required)


def _row_blocks(source: RowSource, encoder: Encoder, keep: Sequence[str], reading: Reading) -> Iterator[Block]:
    assert encoder.index_map
    if unknown := [name for name in keep if name not in _KEPT_LABEL]:
        raise SvmcliError(
            f"{source.name} is in LIBSVM format, so it has no column {quoted(unknown[0])} to keep.",
            hint="Only its label can be kept: --keep label.",
        )
    for whole in source.blocks:
        for span in spans(len(whole), encoder.block_rows):
            rows = whole.take(span)
            reading.lines = rows.lines
            kept: dict[str, Sequence[str]] = {"label": rows.labels.as_list()} if keep else {}
            yield Block(encoder.index_map.read(rows, reading), None, kept, rows.labels)


def _table_blocks(
    source: TableSource, encoder: Encoder, keep: Sequence[str], reading: Reading, labelled: bool, y: Any
) -> Iterator[Block]:
    heading = source.heading
    locate, target = (
        _by_name(heading, encoder) if heading.header and encoder.header else _by_position(heading, encoder, reading)
    )
    positions = [locate(column) for column in encoder.used]
    if labelled and reading.options.target is not None and heading.header and encoder.header:
        target = heading.resolve("--target", reading.options.target)
    given = labels_of(y, source.rows) if y is not None and isinstance(source, MemoryTable) else None
    if labelled and target is None and given is None:
        raise SvmcliError(
            f"{heading.source} has no label column{f' {quoted(encoder.target)}' if encoder.target else ''}.",
            hint="Scoring needs the true labels. If they have another name, pass --target.",
        )
    weight = heading.resolve("--weight", reading.options.weight) if labelled and reading.options.weight else None
    kept_at = heading.resolve_all("--keep", keep)
    as_typed = {at for column, at in zip(encoder.used, positions, strict=True) if not isinstance(column, Number)}
    as_typed |= {*kept_at, *([] if target is None else [target])}
    for table in source.tables(as_typed):
        reading.lines = table.lines
        values = [column.read(table.columns[at], reading) for column, at in zip(encoder.used, positions, strict=True)]
        kept = {heading.names[at]: table.columns[at].as_list() for at in kept_at}
        weights = None if weight is None else read_weights(heading.names[weight], table.columns[weight], reading)
        label_cells = None if target is None else table.columns[target]
        label_cells = label_cells if given is None else given.take(table.lines - 1)
        for span in spans(len(table), encoder.block_rows):
            reading.lines = table.lines[span]
            yield Block(
                encoder.assemble(values, span),
                None,
                {name: cells[span] for name, cells in kept.items()},
                None if label_cells is None else label_cells.take(span),
                None if weights is None else weights[span],
            )


def _by_name(heading: Heading, encoder: Encoder) -> tuple[Callable[[Column], int], int | None]:
    found = {column.position: at for column in encoder.used if (at := heading.find(column.name)) is not None}
    # Two columns of training that differ only in case cannot both be the one column here.
    exact = {
        at
        for column in encoder.used
        if (at := found.get(column.position)) is not None and heading.names[at] == column.name
    }
    absent = [
        column.name
        for column in encoder.used
        if (at := found.get(column.position)) is None or (at in exact and heading.names[at] != column.name)
    ]
    if absent:
        raise SvmcliError(
            f"{heading.source} lacks the column{'s' * (len(absent) > 1)} {listed(absent)}, which the model needs.",
            hint=heading.suggest(absent[0]),
        )
    target = heading.find(encoder.target) if encoder.target else None
    return lambda column: found[column.position], None if target in found.values() else target


def _by_position(heading: Heading, encoder: Encoder, reading: Reading) -> tuple[Callable[[Column], int], int | None]:
    count, wanted, target = len(heading.names), len(encoder.columns), encoder.target_position
    if count not in (wanted, wanted + (target is not None)):
        names = f" ({listed([column.name for column in encoder.columns])})" if encoder.header else ""
        raise SvmcliError(
            f"{heading.source} has {counted(count, 'column')}{'' if heading.header else ' and no header'}, "
            f"but the model was trained on {wanted:,}{names}{'' if target is None else ' and a label'}.",
            hint="Give it a header with those names."
            if encoder.header
            else "Give it the same columns, in the same order.",
        )
    if encoder.header and reading.unit == "line":
        reading.listener.warn(f"{heading.source} has no header, so its columns were taken in the order of training.")
    if target is None or count > wanted:
        return lambda column: column.position, target
    return lambda column: column.position - (column.position > target), None


def _with_labels(
    blocks: Iterator[Block], labels: Labels, name: str | None, targets: Targets, reading: Reading
) -> Iterator[Block]:
    rows = labelled = matched = 0
    unseen: dict[str, None] = {}
    for block in blocks:
        cells = block.label_cells
        assert cells is not None
        if targets is Targets.AMOUNTS:
            y = label_values(name, cells, reading)
            has_label = ~np.isnan(y)
        else:
            codes, texts = cells.spelled()
            keys = reading.keys(texts)
            found = [labels.known.find(key) for key in keys]
            y, has_label = np.array(found)[codes], np.array(list(map(bool, keys)))[codes]
            for text, key, number in zip(texts, keys, found, strict=True):
                if key and number < 0 and len(unseen) < 9:
                    unseen[text.strip()] = None
                elif number >= 0 and key not in labels.known.exact:
                    sentence = f"The label {quoted(text.strip())} was read as the class {quoted(labels.names[number])}."
                    reading.remark(("loose label", key), sentence, warn=False)
        rows, labelled = rows + len(y), labelled + int(has_label.sum())
        matched += int(has_label.sum() if targets is Targets.AMOUNTS else (y >= 0).sum())
        tally_unlabelled(has_label, reading)
        block = replace(block, y=y)
        if has_label.any():
            yield block if has_label.all() else block.take(np.flatnonzero(has_label))
    if rows and not labelled:
        raise SvmcliError(f"{reading.source}: no row has a label.", hint="Scoring needs the true labels.")
    if matched < labelled and labels.names:
        spellings = f"it has {listed(list(unseen))}, and the model has {listed(labels.names)}"
        if not matched and targets is not Targets.OPTIONAL_CLASSES:
            message = f"No label in {reading.source} is a class of the model: {spellings}."
            raise SvmcliError(message, hint="Spell the labels as in training, or name the right column with --target.")
        if targets is not Targets.OPTIONAL_CLASSES:
            reading.listener.warn(
                f"{reading.source} has a label unseen in training in {counted(labelled - matched, 'row')}, "
                f"which can only count as wrong: {spellings}."
            )
