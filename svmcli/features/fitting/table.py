"""A table for training: read it once, fit the encoder to all of it or to a sample, and encode every block."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.read_options import ReadOptions
from svmcli.core.sampling import own_generator
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.amounts import table_evidence
from svmcli.features.cells.checks import check_leaks
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns import Column, Number, RawColumn
from svmcli.features.encoder import Encoded, Encoder, should_be_sparse
from svmcli.features.fitting.cache import BlockCache
from svmcli.features.fitting.columns import fit_columns
from svmcli.features.fitting.remote import Divided, RemoteRows, RemoteTables
from svmcli.features.fitting.row_facts import RowFacts
from svmcli.features.labels import Labels, Targets, fit_labels
from svmcli.features.roles import Roles
from svmcli.io.memory import column_of, is_category
from svmcli.io.numerals import plain_number
from svmcli.io.source import TableSource, no_rows
from svmcli.io.table import Cells, Header, Table

SAMPLE_BYTES = 100 << 20  # of a table too large to hold
_ODD_ROWS, _ROWS_FOR_LEAKS = 100, 20_000


def read_tables(source: TableSource, as_text: Collection[int], parser: CellParser) -> BlockCache[Table]:
    """All the rows: as one block if they fit in memory."""
    header = source.header

    def tables() -> Iterator[Table]:
        for table in source.tables(as_text):
            _tally_empty_rows(len(table.empty_lines), parser)
            if len(table):
                parser.findings.progress(f"Reading {header.source}: {header.unit} {table.lines[-1]:,}")
                yield table

    cache = BlockCache(tables())
    if not cache.rows:
        raise no_rows(header.source, header.is_named)
    return cache if cache.on_disk else BlockCache([Table.join(list(cache))], on_disk=False)


def _read_remotely(file: Divided, header: Header, as_text: Collection[int], parser: CellParser) -> RemoteTables:
    parser.findings.progress(f"The workers are reading {header.source}")
    tables = RemoteTables(file, as_text, parser.findings)
    _tally_empty_rows(tables.empty_rows, parser)
    if not any(tables.rows):
        raise no_rows(header.source, header.is_named)
    return tables


def _tally_empty_rows(rows: int, parser: CellParser) -> None:
    def sentence(count: int) -> str:
        return f"{parser.source}: skipped {counted(count, 'empty row')}."

    parser.findings.tally("empty rows", "", rows, sentence, warn=False)


def fit_table(
    source: TableSource,
    options: ReadOptions,
    findings: Findings,
    targets: Targets,
    given_y: Any,
    sequence: bool,
    divided: Divided | None = None,
    marks_unseen: bool = False,
) -> dict[str, Any]:
    """Fields of `TrainingData`. With `Targets.ANY`, as for `convert`, every column of numbers is kept."""
    header = source.header
    roles = Roles.of(header, options, finds_label=given_y is None, needs_label=targets is not Targets.OPTIONAL_CLASSES)
    parser = CellParser(header.source, header.unit, header.decimal, options, findings, is_training=True)
    as_text = _as_text(header, roles, targets, sequence)
    tables = _read_remotely(divided, header, as_text, parser) if divided else read_tables(source, as_text, parser)
    if not roles.features:
        raise SvmcliError(
            f"{header.source} has no column to learn from beside the label.",
            hint="If its columns were not told apart, pass --delimiter.",
        )
    labels, y, has_label, lines = _fit_labels(tables, header, roles, parser, targets, given_y)
    if not has_label.all():
        y, lines = y[has_label], lines[has_label]
    share = min(SAMPLE_BYTES / tables.nbytes * len(has_label) / len(y), 1) if tables.on_disk else 1
    is_sampled = has_label & (own_generator(0).random(len(has_label), np.float32) < share if share < 1 else True)
    sample = Table.join(list(_chosen_rows(tables, is_sampled)))
    if share < 1 and (is_odd := _odd_rows(tables, sample, roles.features, has_label)).any():
        is_sampled |= is_odd
        sample = Table.join(list(_chosen_rows(tables, is_sampled)))
    sample_parser, sample_y = parser.at(sample.lines), y if share == 1 else y[is_sampled[has_label]]
    raws = {
        i: RawColumn(name, i, cells, sample_parser, is_named=i in roles.kinds, y=sample_y)
        for i, (name, cells) in enumerate(zip(header.names, sample.columns, strict=True))
    }
    others = {i: raw for i, raw in raws.items() if i != roles.target or i == roles.time}
    columns = fit_columns(others, roles, header, sequence=sequence, keeps_numbers=targets is Targets.ANY)
    if marks_unseen:
        columns = tuple(replace(c, marks_unseen=True) if isinstance(c, Column) else c for c in columns)
    encoder = Encoder(
        columns,
        target=None if roles.target is None else header.names[roles.target],
        target_position=roles.target,
        header=header.is_named,
        decimal=header.decimal,
        missing=tuple(sorted(set(options.missing))),
        percents=tuple(raw.name for raw in raws.values() if any(text.rstrip()[-1:] == "%" for text in raw.examples)),
        sparse=should_be_sparse(columns, len(y)),
    )
    if options.target is None and roles.target is not None:
        _report_label(encoder, labels, roles, raws, findings)
    facts = RowFacts(roles, others, parser)
    blocks = _chosen_rows(tables, has_label) if tables.on_disk else iter([sample])
    # Where the rows come in several blocks, the first may hold just one class.
    spaced = slice(None, None, len(sample) // _ROWS_FOR_LEAKS + 1)
    probe = sample.take(spaced) if tables.on_disk or isinstance(tables, RemoteTables) else None
    del raws, others, sample

    def encode(table: Table) -> Encoded:
        facts.add(table)
        if tables.on_disk:
            findings.progress(f"Encoding {header.source}: {header.unit} {table.lines[-1]:,}")
        return encoder.transform_table(table, parser)

    encoded: BlockCache[Encoded] | RemoteRows
    if isinstance(tables, RemoteTables):
        for table in tables.select(facts.positions, has_label) if facts.positions else ():
            facts.add(table)
        encoded = RemoteRows(tables, has_label, encoder, parser)
    else:
        encoded = BlockCache(map(encode, blocks), on_disk=tables.on_disk)
    fields = {"encoder": encoder, "labels": labels, "y": y, "lines": lines, "encoded": encoded, **facts.fields()}
    if len(roles.features) > 1:
        block = encoded[0] if probe is None else encoder.transform_table(probe, parser.silent())
        plain = {
            f"Column {quoted(column.name)}": column.plain(features)
            for column, features in zip(encoder.used, block.features, strict=True)
            if not column.is_text
        }
        fields["leaks"] = check_leaks([*plain], [*plain.values()], y if probe is None else sample_y[spaced], parser)
    return fields


def _odd_rows(tables: BlockCache[Table] | RemoteTables, sample: Table, features: list[int], has_label: Array) -> Array:
    """The first rows that differ in a column that has only one value in the sample."""
    usual = {i: sample.columns[i].text_at(0) for i in features if not _differs(sample.columns[i], None).any()}
    is_odd, left, start = np.zeros(len(has_label), bool), dict.fromkeys(usual, _ODD_ROWS), 0
    for table in () if not usual else tables.select(usual) if isinstance(tables, RemoteTables) else tables:
        for i, text in usual.items():
            rows = np.flatnonzero(_differs(table.columns[i], text) & has_label[start : start + len(table)])[: left[i]]
            is_odd[start + rows], left[i] = True, left[i] - len(rows)
        start += len(table)
    return is_odd


def _differs(cells: Cells, text: str | None) -> Array:
    """From a text, or by default from the first cell."""
    text = cells.text_at(0) if text is None else text
    if cells.texts is not None:
        return cells.where(text.__ne__)
    number = plain_number(text)
    differs: Array = cells.values != number if number == number else ~np.isnan(cells.values)
    return differs


def _as_text(header: Header, roles: Roles, targets: Targets, sequence: bool) -> set[int]:
    positions = {i for i, kind in roles.kinds.items() if kind in ("categorical", "text", "date", "group")}
    positions |= header.categories | set(roles.features if sequence else ())
    if roles.target is not None and targets is not Targets.AMOUNTS:
        # Classes come back as they were typed. Labels that hardly repeat are no classes, and are slow as text.
        first = header.examples[roles.target] if header.examples else ()
        if len(set(first)) <= max(len(first) / 2, 100):
            positions.add(roles.target)
    return positions


def _fit_labels(
    tables: BlockCache[Table] | RemoteTables,
    header: Header,
    roles: Roles,
    parser: CellParser,
    targets: Targets,
    given_y: Any,
) -> tuple[Labels, Array, Array, Array]:
    """As `fit_labels`, and then each row's line. A row of weight 0 counts as one with no label."""
    rows, target = sum(tables.rows), roles.target
    wanted = [position for position in (target, roles.weight) if position is not None]
    held = tables.select(wanted) if isinstance(tables, RemoteTables) else tables
    whole = Table.join([Table([table.columns[position] for position in wanted], table.lines) for table in held])
    if target is None and given_y is None:
        return Labels(), np.zeros(rows, np.int64), np.ones(rows, bool), whole.lines
    cells: Cells = whole.columns[0] if given_y is None else column_of(given_y, rows)
    kind = None if target is None else roles.kinds.get(target)
    kind = kind or ("categorical" if is_category(given_y) or target in header.categories else None)
    name = None if target is None else header.names[target]
    parser = parser.at(whole.lines)
    is_zero = (
        roles.weight is not None
        and parser.silent().numbers(header.names[roles.weight], whole.columns[-1], "", "must hold weights") == 0
    )
    counts = np.ones(rows, bool) & (np.logical_not(is_zero) | np.all(is_zero))

    def evidence(among_counting: Array) -> Iterator[Array]:
        is_chosen = counts.copy()
        is_chosen[counts] = among_counting
        columns = Table.join(list(_chosen_rows(tables, is_chosen))).columns
        return table_evidence([columns[position] for position in roles.features], parser.decimal)

    if counts.all():
        return *fit_labels(name, cells, parser, targets, kind, evidence), whole.lines
    counting = Table([cells], whole.lines).take(kept := np.flatnonzero(counts))
    labels, *known = fit_labels(name, counting.columns[0], parser.at(counting.lines), targets, kind, evidence)
    y, has_label = (np.zeros(rows, column.dtype) for column in known)
    y[kept], has_label[kept] = known
    parser.findings.note(f"Left out {counted(rows - len(kept), 'row')} of weight 0.")
    return labels, y, has_label, whole.lines


def _chosen_rows(tables: BlockCache[Table] | RemoteTables, is_chosen: Array) -> Iterator[Table]:
    if isinstance(tables, RemoteTables):
        yield from tables.select(None, is_chosen)
        return
    for table, chosen in zip(tables, np.split(is_chosen, np.cumsum(tables.rows)[:-1]), strict=True):
        if chosen.any():
            yield table if chosen.all() else table.take(np.flatnonzero(chosen))


def _report_label(
    encoder: Encoder, labels: Labels, roles: Roles, raws: dict[int, RawColumn], findings: Findings
) -> None:
    def is_measurement(position: int) -> bool:
        return len(np.unique(raws[position].cells.values[:1000])) > max(len(labels.names), 10)

    name = quoted(encoder.target or "")
    # Beside nothing but measurements and free text, the one column of classes can only be the label.
    if not roles.is_guess or (
        labels.names
        and all(
            c.is_text or (isinstance(c, Number) and (not labels.are_numbers or is_measurement(c.position)))
            for c in encoder.used
        )
    ):
        findings.note(f"Column {name} was taken as the label (--target).")
    else:
        classes = f", with the classes {listed(labels.names)}" if labels.names else ""
        findings.warn(f"The last column, {name}, was taken as the label{classes}. --target names another.")
