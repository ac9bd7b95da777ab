"""CSV and its kin: where a file may be cut, and its rows."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from catdrift.errors import InputError
from catdrift.io.formats.layouts import Layout
from catdrift.io.formats.parsed import BadRow, Parsed

_TOTAL = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
_TIMED = re.compile(r"\d[-/]\d\d?[-/]\d|\d:\d\d")


def whole_rows(block: bytes, layout: Layout) -> int:
    """How many of a block's bytes are whole rows. A line break within quotes ends no row."""
    if b'"' not in block:
        end = block.rfind(b"\n") + 1
        return max(end, block.rfind(b"\r", end) + 1)
    separator = re.escape(layout.separator.encode())
    plain = rb"[^%b\r\n]*+" % separator
    # Text may follow a closing quote only on the same line: otherwise one stray quote would
    # swallow every row up to the next.
    quoted = rb'"(?:[^"\r\n]++|"")*+"%b|"(?:[^"]++|"")*+" *+' % plain
    cell = rb'%b(?:%b|(?!")%b)' % (rb" *+" if layout.padded else b"", quoted, plain)
    rows = re.compile(rb'(?:[^"\r\n]*+[\r\n]|%b(?:%b%b)*+[\r\n])*+' % (cell, separator, cell))
    found = rows.match(block, _well_quoted(block, layout))
    return found.end() if found else 0


def _well_quoted(block: bytes, layout: Layout) -> int:
    """How many bytes can be passed over: whole rows, in which quotes only ever enclose a cell.

    Many programs quote every cell, and the pattern takes several times as long for those as the parse.
    """
    letters = np.frombuffer(block, np.uint8)
    quotes, is_edge = np.flatnonzero(letters == ord('"')), np.zeros(256, bool)
    is_edge[list(b'"\r\n' + layout.separator.encode())] = True
    neighbours = quotes + 1
    neighbours[::2] -= 2
    strays = quotes[~is_edge.take(letters.take(neighbours, mode="clip"))]
    breaks = np.flatnonzero(letters[: strays[0] if len(strays) else None] == ord("\n"))
    return int(breaks[quotes.searchsorted(breaks) % 2 == 0].max(initial=-1)) + 1


def parse(block: bytes, layout: Layout, is_last: bool) -> Parsed:
    """Whole rows as text. Blank rows are no rows; those with too many or few fields are bad."""
    if layout.padded:
        spaces = rb'("(?:[^"]++|"")*+")|(?<=%b) +' % re.escape(layout.separator.encode())
        block = re.sub(spaces, rb"\1", block)
    misfits: list[pyarrow.csv.InvalidRow] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    if not block.isascii():
        block.decode()  # Raises the error that asks for --encoding.
    slots = [str(i) for i in range(len(layout.names))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(block or b"\n"),
        pyarrow.csv.ReadOptions(use_threads=False, column_names=slots, block_size=len(block) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=b'"' in block, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(slots, pa.string())
        ),
    )
    if b'"' in block and block.count(b"\n") > table.num_rows + len(misfits):
        _check_quotes(block, layout)
    blank, repeat = _rows_like(table, [""] * len(slots)), _rows_like(table, layout.names)
    not_data = dict.fromkeys(repeat.tolist(), "repeats the header")
    not_data |= _total_row(table, blank) if is_last else {}
    texts = {
        row: layout.separator.join(column[row].as_py() for column in table.columns)
        for row in not_data
    }
    named = [i for i, name in enumerate(layout.names) if name]
    table = table.select(named).rename_columns([layout.names[i] for i in named])
    if not misfits and not len(blank) and not not_data:
        return Parsed.whole(table)

    lines = np.delete(np.arange(table.num_rows + len(misfits)), [row.number - 1 for row in misfits])
    bad = {int(lines[row]): (reason, texts[row]) for row, reason in not_data.items()}
    for row in misfits:
        if row.text.strip(f'{layout.separator} \t"\x1a'):
            reason = f"has {row.actual_columns} fields, but the header has {row.expected_columns}"
            bad[row.number - 1] = (reason, row.text)
    good = np.delete(np.arange(table.num_rows), np.array([*blank.tolist(), *not_data], int))
    counted = np.sort(np.concatenate([lines[good], np.array(list(bad), int)]))
    rejects = [BadRow(int(np.searchsorted(counted, line)), *bad[line]) for line in sorted(bad)]
    return Parsed(table.take(good), np.searchsorted(counted, lines[good]), tuple(rejects))


def _check_quotes(block: bytes, layout: Layout) -> None:
    """Two stray quotes, such as ditto marks, are legal CSV for one cell of all the rows between."""
    separator, marks = layout.separator.encode(), len(layout.names) - 1
    for cell in re.finditer(rb'(?<![^%b\n])"(?:[^"]++|"")*+"' % re.escape(separator), block):
        inner = cell[0].split(b"\n")[1:-1]
        if marks and len(inner) > 1 and all(line.count(separator) == marks for line in inner):
            start = cell[0][:60].splitlines()[0].decode(errors="replace")
            raise InputError(
                f"a quote is never closed in the row with {start!r}, and swallows the rows after it."
            )


def _total_row(table: pa.Table, blank: np.ndarray) -> dict[int, str]:
    """A spreadsheet's last row, if it alone begins with the word Total, and has no time."""
    last = int(np.delete(np.arange(table.num_rows), blank).max(initial=0))
    if last < 1 or not _TOTAL.fullmatch(first := table[0][last].as_py()):
        return {}
    if any(_TIMED.search(column[last].as_py()) for column in table.columns):
        return {}
    return {last: "is a row of totals"} if pc.sum(pc.equal(table[0], first)).as_py() == 1 else {}


def _rows_like(table: pa.Table, cells: Sequence[str]) -> np.ndarray:
    rows = None
    for column, cell in zip(table.columns, cells, strict=True):
        values = column if rows is None else column.take(rows)
        same = (
            pc.equal(values, cell)
            if cell
            else pc.or_(pc.equal(values, ""), pc.ascii_is_space(values))
        )
        found = np.flatnonzero(same.to_numpy())
        rows = found if rows is None else rows[found]
        if not len(rows):
            break
    return np.zeros(0, int) if rows is None else rows
