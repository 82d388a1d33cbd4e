"""Telling a table's separator, title lines, header and decimal mark from its first lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.limits import MAX_LINE
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted, quoted
from svmcli.io.formats.csv.header_row import has_header, header_votes, is_units_row, mostly_numbers
from svmcli.io.formats.csv.quoting import NO_DELIMITER, SPACES, Row, split_rows
from svmcli.io.numerals import MISSING_SPELLINGS, decimal_shown, is_number
from svmcli.io.source import Expected, Input
from svmcli.io.table import Header, check_columns, name_key, unnamed

ROW_NAMES = "row names"
HEAD_CHARACTERS = 1 << 18
# In order of preference: a comma may be a decimal mark, and a tab is hardly ever anything else.
_DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", SPACES: "space"}
_VOTING_ROWS = 200
_HEAD_ROWS = 1000
_MOST_TITLES = 50
_RULE = re.compile(r"(?=.*---)(?=.*[|+])[-+|: ]+")  # under the header, in Markdown and in a database's output


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str
    names: list[str]
    header: list[str]  # its cells as typed, if there is one
    width: int  # of most rows, with the empty cells that trailing separators add
    numbers: frozenset[int]  # the columns whose first cells are all plain numbers
    is_text_first: bool  # the first column is not mostly numbers


def read_dialect(file: Input) -> tuple[Header, Dialect]:
    """Judge the head of the file, and leave its text at the first row of data."""
    text, options, expected, listener = file.text, file.options, file.expected, file.listener
    head = text.head(HEAD_CHARACTERS)
    if head.count("\n") < 10:
        head = text.head(min(10 * len(head), 1 << 22) + HEAD_CHARACTERS)
    if head.count("\n") < 3:  # the next line is a very long one, or there is none
        head = text.head(len(head.encode()) + 4 * MAX_LINE)
    head = head.rstrip("\n") + "\n"
    if hint := re.match(r'"?sep=(.)"?\1*\n', head, re.IGNORECASE):
        text.skip(1)
        head = head[hint.end() :]
    delimiter = _given_delimiter(options.delimiter) or (hint[1] if hint else _vote(head, expected))
    rows = list(islice((row for row in _rows(head, delimiter) if any(map(str.strip, row.cells))), _HEAD_ROWS))
    if not rows:
        raise SvmcliError(f"{text.name} is empty: it has only blank lines.", hint="Check the step that wrote it.")
    check_columns(text.name, max(len(row.cells) for row in rows))
    start = _first_row(rows, delimiter, options, expected)
    first, body = rows[start], [row for row in rows[start + 1 :] if not row.raw.startswith("#")]
    rule = body.pop(0) if body and options.header is not False and _RULE.fullmatch(body[0].raw) else None
    sample = [row.cells for row in body[:_VOTING_ROWS]]
    names = _header_names(first, body, delimiter)
    header = bool(rule) or has_header(names, sample, options, expected)
    if not header:
        names, body, sample = first.cells, [first, *body], [first.cells, *sample]
    spread = Counter(map(len, sample)).most_common(1)[0][0] if sample else len(names)
    width = max(_reach(names), *(min(_reach(row.cells), len(names)) for row in body), 1)
    if not header:
        width = next((size for size in range(width, len(names) + 1) if size in expected.widths), width)
    # pandas and R leave the name above their row numbers blank.
    given = [names[0].strip() or ROW_NAMES, *map(str.strip, names[1:width])] if header else [""] * width
    names = [name or unnamed(i) for i, name in enumerate(given)]

    if titles := [row for row in rows[:start] if not row.raw.startswith("#")]:
        listener.note(
            f"{text.name}: skipped {counted(len(titles), file.unit)} above the table, "
            f"from {quoted(titles[0].raw)} (--skip-lines)."
        )
    skipped = rule.line + 1 if rule else first.line + (1 + "".join(first.cells).count("\n") if header else 0)
    if not header and not start:  # empty rows above the first are rows too
        skipped = 0
    if header and len(names) > len(first.cells) and not first.raw.startswith('"'):
        listener.warn(f"{text.name}: the header is one cell short, so each row's first cell was taken as its name.")
    if header and len(body) > 1 and is_units_row(body[0].cells, sample[1:]):
        listener.warn(f"{text.name}, {file.unit} {text.line + body[0].line}: skipped what looks like a row of units.")
        skipped = body.pop(0).line + 1
    lines = [text.line + row.line for row in body]
    text.skip(skipped)
    examples = [cells[1:] for cells in zip_longest(names, *(row.cells[:width] for row in body), fillvalue="")]
    found = Header(text.name, names, header, file.unit, examples=examples)

    guesses = []
    if not options.delimiter and delimiter != NO_DELIMITER:
        guesses.append(f"{_DELIMITERS.get(delimiter, delimiter)}-separated (--delimiter)")
    if options.header is None:
        guesses.append("with a header (--no-header)" if header else "with no header (--header)")
    decimal = _decimal(found, body, lines, delimiter, file)
    if decimal == "," and not options.decimal:
        guesses.append("with decimal commas (--decimal)")
    if guesses:
        verb = "read as CSV," if file.unit == "line" else "read"
        listener.note(f"{text.name}: {verb} {', '.join(guesses)}.")
    numbers = frozenset(i for i, cells in enumerate(examples) if _are_plain_numbers(cells, decimal))
    typed, is_text_first = first.cells[:width] if header else [], not mostly_numbers(examples[0])
    dialect = Dialect(delimiter, decimal, names, typed, max(spread, width), numbers, is_text_first)
    return replace(found, decimal="," if decimal == "," else "."), dialect


def _rows(head: str, delimiter: str) -> Iterator[Row]:
    """A row of several lines is told from two stray quotes by the width of most rows."""
    first_rows = islice(_split(head, delimiter, None), 2 * _MOST_TITLES) if '"' in head else ()
    widths = Counter(len(row.cells) for row in first_rows if _is_content(row))
    return _split(head, delimiter, max(widths, key=widths.__getitem__, default=None))


def _split(head: str, delimiter: str, width: int | None) -> Iterator[Row]:
    """Skips the lines of a long blank run at once."""
    line = 0
    for part in re.split(r"(?<=\n)(\n{100,})", head) if "\n" * 100 in head else [head]:
        if part.strip("\n"):
            for row in split_rows(part, delimiter, width):
                yield replace(row, line=line + row.line) if line else row
        line += part.count("\n")


def _are_plain_numbers(cells: Sequence[str], decimal: str) -> bool:
    """Not so a code with a leading zero, or with more digits than a float keeps."""
    number = (
        rf"[ \t]*+[-+]?+(?!0\d|\d{{16,}}+[ \n])(?:\d++[{decimal}]?+\d*+|[{decimal}]\d++)(?:[eE][-+]?\d++)?+[ \t]*+\n"
    )
    present = set(cells).difference(MISSING_SPELLINGS)
    return bool(present) and bool(re.fullmatch(f"(?:{number})++", "\n".join(present) + "\n", re.ASCII))


def _given_delimiter(given: str | None) -> str | None:
    if given is None:
        return None
    spelled = {name: mark for mark, name in _DELIMITERS.items()} | {"\\t": "\t", "pipe": "|", "spaces": SPACES}
    delimiter = spelled.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(
            f"--delimiter {quoted(given)} cannot separate columns.",
            hint="Give one character, or comma, semicolon, tab, bar or space.",
        )
    return delimiter


def _vote(head: str, expected: Expected) -> str:
    """Choose the separator that shows the expected names or, failing that, the most rows of one width."""
    splits = {
        mark: [row.cells for row in islice(_rows(head, mark), _VOTING_ROWS) if _is_content(row)]
        for mark in [*_DELIMITERS, NO_DELIMITER]
        if mark in head or mark == NO_DELIMITER
    }
    shares = {mark: _share_of_one_width(rows) for mark, rows in splits.items()}
    if expected.required:
        matches = {mark: max(map(expected.matches, rows[:_MOST_TITLES]), default=0) for mark, rows in splits.items()}
        best = max(matches.values())
        if best and matches[NO_DELIMITER] == best and len(expected.required) == 1:
            return NO_DELIMITER
        if best:
            shares = {mark: share for mark, share in shares.items() if matches[mark] == best}
    if expected.is_text and NO_DELIMITER in shares and not re.search(r",\S", head):  # the commas of prose
        shares.pop(",", None)
    if re.fullmatch(r"[^\W\d]\w*\n(?:-?\d+,\d+\n)++", head):  # one column, with decimal commas
        return NO_DELIMITER
    spaces = shares.pop(SPACES, 0.0)
    tied = [mark for mark, share in shares.items() if share == max(shares.values())]
    mark = min(tied, key=lambda mark: _leftovers(splits[mark])) if len(tied) > 1 else next(iter(tied), SPACES)
    share = shares.get(mark, 0.0)
    if spaces >= max(share, 0.5):
        has_more_numbers = _number_share(splits[SPACES]) > max(_number_share(splits[mark]), 0.4)
        if has_more_numbers or (share < 0.5 and 1 not in expected.widths):
            return SPACES
    return mark if share > (0.9 if 1 in expected.widths else 0.0) or mark == SPACES else NO_DELIMITER


def _is_content(row: Row) -> bool:
    return bool(row.raw.strip()) and not row.raw.startswith("# ")


def _share_of_one_width(rows: Sequence[Sequence[str]]) -> float:
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(widths.values()) / len(rows) if widths else 0.0


def _some_cells(rows: Sequence[Sequence[str]]) -> list[str]:
    return [cell for cells in rows[-20:] for cell in cells[:50]]


def _leftovers(rows: Sequence[Sequence[str]]) -> int:
    """Count the cells that another separator would have split."""
    return sum(bool(re.search(r"[\t;|,]", cell)) and not is_number(cell) for cell in _some_cells(rows))


def _number_share(rows: Sequence[Sequence[str]]) -> float:
    cells = _some_cells(rows)
    return sum(is_number(cell) and not cell.endswith(",") for cell in cells) / max(len(cells), 1)


def _filled(cells: Collection[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _reach(cells: Sequence[str]) -> int:
    """The width without trailing empty cells."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)


def _first_row(rows: Sequence[Row], delimiter: str, options: ReadOptions, expected: Expected) -> int:
    """Pass over titles and comments. A row of data with the wrong width stays, to be reported."""
    widths = Counter(len(row.cells) for row in rows if not row.raw.startswith("#"))
    width = max(widths, key=lambda size: (widths[size], size), default=1)
    start = 0
    while start + 1 < len(rows) and rows[start].raw.startswith("#") and rows[start + 1].raw.startswith("#"):
        start += 1
    top = rows[start : start + _MOST_TITLES]
    matches = [expected.matches(row.cells) for row in top]
    if max(matches) >= max(len(expected.required), 1):
        return start + matches.index(max(matches))
    if options.target and not options.target.isdigit():
        for at, row in enumerate(top):
            if len(row.cells) >= max(width - 1, 2) and name_key(options.target) in map(name_key, row.cells):
                return start + at

    def is_header(at: int) -> bool:
        below = [row.cells for row in rows[at + 1 : at + _VOTING_ROWS] if len(row.cells) >= width - 1]
        votes = header_votes(rows[at].cells, below)
        return len(rows[at].cells) >= width - 1 and votes.over_values > 0 and votes.total > 0

    for at in range(start, min(start + _MOST_TITLES, len(rows) - 1)):
        row, following = rows[at], rows[at + 1]
        filled, is_narrow = _filled(row.cells), len(row.cells) < width
        if row.raw.startswith("#"):
            cells = _header_names(row, [following], delimiter)
            is_title = len(cells) != width or (row.raw.startswith("# ") and (is_header(at + 1) or ":" in row.raw))
        elif mostly_numbers(row.cells) and filled > 1 and not is_header(at + 1):
            is_title = False
        elif filled == 1 < width and row.cells[0].strip() and not is_number(row.cells[0]):
            is_apart = following.line > row.line + 1
            is_title = is_apart or is_header(at + 1) or (is_narrow and not _has_row_names(row, rows[at + 1 :]))
            is_title = is_title or (width > 2 and options.header is not False and not expected.widths)
        elif len(row.cells) != width or filled < _filled(following.cells):
            # Export details or group names count as titles only if a real header follows them.
            later = range(at + 1, min(at + 10, len(rows) - 1))
            whole = next((i for i in later if _filled(rows[i].cells) >= max(width - 1, filled + 1)), at + 1)
            is_title = is_header(whole) or (is_narrow and following.line > row.line + 1 and not is_header(at))
        else:
            is_title = False
        if not is_title:
            return at
        start = at + 1
    return start


def _uncommented(cells: list[str]) -> list[str]:
    """numpy writes its header as a comment."""
    return [cells[0][2:], *cells[1:]] if cells[0].startswith("# ") else cells


def _header_names(first: Row, body: Sequence[Row], delimiter: str) -> list[str]:
    if delimiter == SPACES and first.cells[0] == "#" and body and len(first.cells) > len(body[0].cells):
        return first.cells[1:]
    return [ROW_NAMES, *first.cells] if _has_row_names(first, body) else _uncommented(first.cells)


def _has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """R writes a name before each row, and none above them in the header."""
    body = body[:_VOTING_ROWS]
    if not body or mostly_numbers(header.cells) or any(len(row.cells) != len(header.cells) + 1 for row in body):
        return False
    names = [row.cells[0] for row in body]
    if len(set(names)) < len(names) or (header.cells[-1] and not any(row.cells[-1] for row in body)):
        return False
    if header.raw.startswith('"') and all(row.raw.startswith('"') for row in body):
        return True
    counts_up = names == [str(number + 1) for number in range(len(names))]
    return len(names) > 2 and len(header.cells) > 1 and (counts_up or not any(map(is_number, names)))


def _decimal(header: Header, body: Sequence[Row], lines: Sequence[int], delimiter: str, file: Input) -> str:
    options, expected, listener, name = file.options, file.expected, file.listener, header.source
    if options.decimal:
        mark = {"point": ".", "dot": ".", "comma": ","}.get(options.decimal.lower(), options.decimal)
        if mark not in (".", ","):
            raise UsageError(f"--decimal {quoted(mark)} is no decimal mark.", hint="Give '.' or ','.")
        return mark
    if delimiter == "," and not any('"' in row.raw for row in body):
        return "."
    if settled := expected.settle_decimal(header, lines, delimiter):
        return settled
    shown, doubtful = decimal_shown(cell for row in body for cell in row.cells)
    known = shown[0] if shown else expected.decimal
    if len(shown) == 1 or not doubtful:
        return known or "."
    mark = known or ("," if "," in doubtful and delimiter != "," else ".")
    if shown or "," in doubtful or mark == "," or delimiter == ";":
        role = "the decimal mark" if mark in doubtful else "a thousands mark"
        listener.warn(
            f"{name}: {quoted(doubtful)} can be read in two ways. Its {'comma' if ',' in doubtful else 'point'} "
            f"was taken as {role}; if that is wrong, pass --decimal '{'.' if mark == ',' else ','}'."
        )
    return mark
