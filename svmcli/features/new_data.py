"""New data, read a block at a time and encoded exactly as the model's training data was."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns.base import Column
from svmcli.features.encoder import Encoder
from svmcli.features.labels import Labels, Targets, label_values, tally_unlabelled
from svmcli.features.matching import expected_of, match_columns
from svmcli.features.roles import read_weights
from svmcli.io.memory import MemoryTable, column_of
from svmcli.io.numerals import is_missing
from svmcli.io.read import open_source
from svmcli.io.rows import RowSource
from svmcli.io.source import TableSource, no_rows
from svmcli.io.table import Cells

_KEPT_LABEL = ("label", "1")  # names for the one thing that LIBSVM-format data can keep
_ROWS_OF_A_LOST_COLUMN = 10  # of one that had gaps in training too: fewer may be empty by chance


@dataclass(frozen=True, eq=False)
class Block:
    """X is filled and encoded, and not scaled. In y, -1 is a class that training never saw."""

    X: Matrix
    lines: Array
    kept: dict[str, Sequence[str]]
    label_cells: Cells | None
    y: Array | None = None
    weights: Array | None = None
    is_empty: Array | None = None  # rows with nothing in them: their X only holds their place
    cells: Sequence[Cells] = ()  # of a table's used columns, as they were typed
    gaps: dict[str, Array] = field(default_factory=dict)  # by column, where it has any: which cells were empty

    def __len__(self) -> int:
        return len(self.lines)

    def label_texts(self) -> list[str]:
        """The labels as typed, and "" where the data has none."""
        return [""] * len(self) if self.label_cells is None else self.label_cells.as_list()

    def blanked(self, answers: Any, blank: Any = "") -> Any:
        """A list or array with an entry for each row, with `blank` for those of the empty rows."""
        if self.is_empty is None or not self.is_empty.any():
            return answers
        blanked = np.array(answers, np.float64 if isinstance(blank, float) else object)
        blanked[self.is_empty] = blank
        return blanked if isinstance(answers, np.ndarray) else blanked.tolist()

    def take(self, rows: Array) -> Block:
        kept: dict[str, Sequence[str]] = {name: [cells[i] for i in rows] for name, cells in self.kept.items()}
        label_cells = None if self.label_cells is None else self.label_cells.take(rows)
        y, weights, is_empty = (
            None if column is None else column[rows] for column in (self.y, self.weights, self.is_empty)
        )
        cells = [column.take(rows) for column in self.cells]
        gaps = {name: is_gap[rows] for name, is_gap in self.gaps.items()}
        return Block(self.X[rows], self.lines[rows], kept, label_cells, y, weights, is_empty, cells, gaps)


def read_new(
    source: Any,
    encoder: Encoder,
    labels: Labels,
    options: ReadOptions,
    listener: Listener,
    *,
    targets: Targets = Targets.CLASSES,
    labelled: bool = False,
    with_unlabelled: bool = False,
    keep: Sequence[str] = (),
    y: Any = None,
    with_empty_rows: bool = False,
    with_cells: bool = False,
) -> Iterator[Block]:
    """With `labelled`, the data must have labels, and rows without one are left out.
    `with_unlabelled` needs none, and gives such rows in blocks that have no y.

    `with_empty_rows` is for answers that will stand beside the data: an empty row keeps its place, marked in
    `Block.is_empty`, unless only empty rows follow it.
    """
    options, findings = replace(options, missing=(*encoder.missing, *options.missing)), Findings(listener)
    expected = expected_of(encoder, labelled and targets is Targets.AMOUNTS)
    with open_source(source, options, listener, y=y, expected=expected) as opened:
        if isinstance(opened, RowSource):
            parser = CellParser(opened.name, opened.unit, ".", options, findings)
            pieces = _row_blocks(opened, encoder, keep, parser)
        else:
            parser = CellParser(opened.header.source, opened.header.unit, opened.header.decimal, options, findings)
            pieces = _table_blocks(
                opened, encoder, keep, parser, labelled, with_unlabelled, y, with_cells, not with_empty_rows
            )
        if with_empty_rows:
            blocks = _with_empty_rows(pieces, encoder.block_rows, parser)
        else:
            blocks = (piece for piece in pieces if isinstance(piece, Block))
        if labelled:
            blocks = _with_labels(blocks, labels, encoder.target, targets, parser, with_unlabelled)
        if (first := next(blocks, None)) is None:
            raise no_rows(parser.source, not isinstance(opened, RowSource) and opened.header.is_named)
        yield first
        del first
        yield from blocks
        findings.report()


def _row_blocks(
    source: RowSource, encoder: Encoder, keep: Sequence[str], parser: CellParser
) -> Iterator[Block | Array]:
    """The lines of empty rows come before the blocks that they lie among."""
    assert encoder.index_map
    if unknown := [name for name in keep if name not in _KEPT_LABEL]:
        raise SvmcliError(
            f"{source.name} is in LIBSVM format, so it has no column {quoted(unknown[0])} to keep.",
            hint="Only its label can be kept: --keep label.",
        )
    has_labels = False
    for whole in source.blocks:
        # Among labelled rows an empty line is no row, since a row has at least its label.
        if not (has_labels := has_labels or any(whole.labels.coded()[1])):
            yield whole.empty_lines
        for span in spans(len(whole), encoder.block_rows):
            rows = whole.take(span)
            kept: dict[str, Sequence[str]] = {"label": rows.labels.as_list()} if keep else {}
            yield Block(encoder.index_map.transform(rows, parser.at(rows.lines)), rows.lines, kept, rows.labels)


def _table_blocks(
    source: TableSource,
    encoder: Encoder,
    keep: Sequence[str],
    parser: CellParser,
    labelled: bool,
    with_unlabelled: bool,
    y: Any,
    with_cells: bool,
    with_label_cells: bool,
) -> Iterator[Block | Array]:
    header, options = source.header, parser.options
    positions, target = match_columns(header, encoder, parser.findings)
    if labelled and options.target is not None and header.is_named and encoder.header:
        target = header.resolve("--target", options.target)
    given = column_of(y, source.rows) if y is not None and isinstance(source, MemoryTable) else None
    if labelled and target is None and given is None and not with_unlabelled:
        raise SvmcliError(
            f"{header.source} has no label column{f' {quoted(encoder.target)}' if encoder.target else ''}.",
            hint="Scoring needs the true labels. If they have another name, pass --target.",
        )
    target = target if labelled or with_label_cells else None
    weight = header.resolve("--weight", options.weight) if labelled and options.weight else None
    kept_at = header.resolve_all("--keep", keep)
    as_text = {at for column, at in zip(encoder.used, positions, strict=True) if column.reads_text or with_cells}
    rows, unfilled = 0, dict(zip(positions, encoder.used, strict=True))
    for table in source.tables(as_text | {*kept_at, *([] if target is None else [target])}):
        yield table.empty_lines
        if not len(table):
            continue
        here = parser.at(table.lines)
        here.gaps.clear()
        encoded = encoder.transform([table.columns[at] for at in positions], here)
        weights = None if weight is None else read_weights(header.names[weight], table.columns[weight], here)
        kept = {header.names[at]: table.columns[at].as_list() for at in kept_at}
        label_cells = given.take(table.lines - 1) if given else None if target is None else table.columns[target]
        is_empty = None if all(column.knows_gaps for column in encoder.used) else table.empty_rows(is_missing)
        rows += len(table) - (0 if is_empty is None else int(is_empty.sum()))
        unfilled = {at: column for at, column in unfilled.items() if _is_unfilled(column, table.columns[at], parser)}
        for span in spans(len(table), encoder.block_rows):
            yield Block(
                encoder.assemble(encoded.take(span)),
                table.lines[span],
                {name: cells[span] for name, cells in kept.items()},
                None if label_cells is None else label_cells.take(span),
                weights=None if weights is None else weights[span],
                is_empty=None if is_empty is None else is_empty[span],
                cells=[table.columns[at].take(span) for at in positions] if with_cells else (),
                gaps={name: is_gap[span] for name, is_gap in here.gaps.items()},
            )
    for column in unfilled.values():
        if rows >= (_ROWS_OF_A_LOST_COLUMN if column.knows_gaps else 1):
            sentence = (
                f"{header.source}: column {quoted(column.name)} is empty in every row, so the answers lack all that "
                "the model learnt from it. Fill it, or train a model without it (--ignore)."
            )
            parser.findings.remark("unfilled", column.name, sentence)


def _is_unfilled(column: Column, cells: Cells, parser: CellParser) -> bool:
    if cells.texts is None:
        if not (math.isnan(first := cells.values[0]) or first in parser.missing_numbers):
            return False
        return bool((np.isnan(cells.values) | np.isin(cells.values, parser.missing_numbers)).all())
    # Among categories, None and NA are values like any other.
    return all(
        parser.is_blank(text) if column.amounts else not parser.filled([text])[0].strip() for text in cells.texts
    )


def _with_empty_rows(pieces: Iterator[Block | Array], size: int, parser: CellParser) -> Iterator[Block]:
    """Only a count is kept of the empty rows that have gone by, since there may be millions."""
    ahead, passed, first_passed = np.zeros(0, np.int64), 0, 0
    for piece in pieces:
        if not isinstance(piece, Block):
            first_passed = first_passed if passed or not len(ahead) else int(ahead[0])
            ahead, passed = piece, passed + len(ahead)
            continue
        if not (passed or len(ahead)) and piece.is_empty is None:
            yield piece
            continue
        before = np.searchsorted(ahead, piece.lines)
        lines = ([first_passed] if passed else []) + ahead[: before[-1]][:1].tolist()
        lines += [] if piece.is_empty is None else piece.lines[piece.is_empty][:1].tolist()
        places = np.arange(len(piece)) + before + passed
        ahead, passed = ahead[before[-1] :], 0
        if not lines:
            yield piece
            continue
        for span in spans(places[-1] + 1, size):
            rows = np.searchsorted(places, np.arange(span.start, span.stop))
            block, is_added = piece.take(rows), places[rows] != np.arange(span.start, span.stop)
            is_empty = is_added if block.is_empty is None else is_added | block.is_empty
            _tally_empty_rows(int(is_empty.sum()), min(lines), parser)
            kept = {
                name: np.where(is_added, "", np.array(cells, object)).tolist() for name, cells in block.kept.items()
            }
            yield replace(block, kept=kept, is_empty=is_empty)


def _tally_empty_rows(count: int, first_line: int, parser: CellParser) -> None:
    parser.findings.tally(
        "empty rows",
        "",
        count,
        lambda count: (
            f"{parser.source} has {counted(count, 'empty row')} (the first: {parser.unit} {first_line}). "
            "Such a row keeps its place, with an empty answer."
        ),
    )


def _with_labels(
    blocks: Iterator[Block],
    labels: Labels,
    name: str | None,
    targets: Targets,
    parser: CellParser,
    with_unlabelled: bool,
) -> Iterator[Block]:
    rows = labelled = matched = 0
    unseen: dict[str, None] = {}
    of_gaps = parser.silent()  # where no row has a label, none was left out
    for block in blocks:
        cells, here = block.label_cells, parser.at(block.lines)
        if cells is None:
            yield block
            continue
        if targets is Targets.AMOUNTS:
            y = label_values(name, cells, here)
            tally_unlabelled(~np.isnan(y), of_gaps.at(block.lines))
            y = labels.without_sentinels(y, here)
            has_label = is_known = ~np.isnan(y)
        else:
            y, has_label = labels.transform(cells, here)
            tally_unlabelled(has_label, of_gaps.at(block.lines))
            is_known = y >= 0
            if len(unseen) < 9 and (has_label & ~is_known).any():
                unseen |= dict.fromkeys(
                    map(str.strip, cells.take(np.flatnonzero(has_label & ~is_known)).coded()[1][:9])
                )
        rows, labelled, matched = rows + len(y), labelled + int(has_label.sum()), matched + int(is_known.sum())
        if with_unlabelled and not has_label.all():
            yield block.take(np.flatnonzero(~has_label))
        block = replace(block, y=y)
        if has_label.any():
            yield block if has_label.all() else block.take(np.flatnonzero(has_label))
    if labelled:
        parser.findings.absorb(of_gaps.findings)
    elif rows and not with_unlabelled:
        raise SvmcliError(f"{parser.source}: no row has a label.", hint="Scoring needs the true labels.")
    if matched < labelled and labels.names and targets is not Targets.OPTIONAL_CLASSES:
        spellings = f"it has {listed(list(unseen))}, and the model has {listed(labels.names)}"
        if not matched:
            message = f"No label in {parser.source} is a class of the model: {spellings}."
            raise SvmcliError(message, hint="Spell the labels as in training, or name the right column with --target.")
        parser.findings.warn(
            f"{parser.source} has a label unseen in training in {counted(labelled - matched, 'row')}, "
            f"which can only count as wrong: {spellings}."
        )
