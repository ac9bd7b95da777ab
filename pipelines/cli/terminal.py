"""Printing. Users' values stay text: no markup is read in them, and no control code gets out."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from catdrift.text import abridged

STATUS_STYLES = {"drift": "bold red", "recurring": "bold blue", "first": "green"}


def plain(text: str, style: str = "") -> Text:
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in abridged(text))
    # Between right-to-left steps an arrow would be one too, and the path would read backwards.
    return Text(re.sub(r"(?<=[\u0590-\u08ff]) →", "\u200e →", text), style)


def say(text: str = "", style: str = "") -> None:
    """One line, left for the terminal to wrap, so that it can be copied whole."""
    Console(highlight=False).print(plain(text, style), soft_wrap=True)


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[str] = ()
) -> None:
    """A table whose last column takes the room that is left."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in headings:
        last = heading == headings[-1]
        justify: JustifyMethod = "right" if heading in numeric else "left"
        table.add_column(
            heading,
            justify=justify,
            overflow="fold",
            no_wrap=not last,
            max_width=None if last else 40,
        )
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(highlight=False)
    console.print(table) if console.is_terminal else Console(width=160).print(table)
