"""The components of every page: its frame, notes, headline, figures and tables.

Each escapes the text that it is given, and returns HTML. `page.css` and `components.js` go with them.
"""

import base64
import hashlib
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import NamedTuple

import pyarrow as pa
from matplotlib.figure import Figure
from matplotlib.text import Text

from hdherit import __version__
from hdherit.results.figures import figure_bytes, save_figure
from hdherit.results.text import ABSENT, decimal

# As in page.css. Below this width, the labels of a figure that spans the page would be too small.
_NARROW_SCREEN = "screen and (max-width: 879px)"
# Pixels: the smallest text, and the room for a figure on the smallest narrow and wide screens.
_SMALLEST_TEXT, _NARROW_ROOM, _WIDE_ROOM = 10.1, 336, 832
_MOST_PIXELS_PER_POINT = 2.0


class Section(NamedTuple):
    id: str
    title: str
    html: str


def page(
    title: str,
    heading: str,
    about: str,
    file_stem: str,
    sections: Sequence[Section],
    notices: Iterable[str] = (),
    scripts: Sequence[str] = (),
    data: object = None,
) -> str:
    """One file that works offline. What it saves is named after `file_stem`.

    Any `scripts` run in one scope after `components.js`, and find `data` as JSON in the element `page-data`.
    It may hold Arrow's columns.
    """
    script = "\n".join(map(asset, ("components.js", *scripts)))
    if data is not None:  # each form replaces the last, as it may take hundreds of MB
        data = json.dumps(data, separators=(",", ":"), default=pa.ChunkedArray.to_pylist)
        data = data.replace("<", "\\u003c")  # so that no ID can close the element
        data = f'<script id="page-data" type="application/json">{data}</script>'
    return Template(asset("frame.html")).substitute(
        title=escape(title),
        heading=escape(heading),
        about=escape(about),
        file_stem=escape(file_stem),
        version=escape(__version__),
        style=asset("page.css"),
        links=" ".join(f'<a href="#{each.id}">{escape(each.title)}</a>' for each in sections),
        notices="".join(f'<p class="notice">{escape(notice)}</p>' for notice in notices),
        sections="\n".join(
            f'<section id="{each.id}"><h2>{escape(each.title)}</h2>{each.html}</section>' for each in sections
        ),
        data=data or "",
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def asset(name: str) -> str:
    return files("hdherit.results.report").joinpath(name).read_text(encoding="utf-8")


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def headline(cards: Iterable[tuple[str, str]]) -> str:
    """Each card is a large number and what it is. The first stands out."""
    items = "".join(f"<li><b>{escape(value)}</b> {escape(meaning)}</li>" for value, meaning in cards)
    return f'<ul id="headline">{items}</ul>'


@dataclass(frozen=True)
class Drawing:
    address: str  # the SVG itself, as the `src` of an image
    points_wide: float
    least_pixels: int  # the width at which its smallest text can still be read

    @classmethod
    def of(cls, figure: Figure, *files: Path) -> "Drawing":
        """Call it inside the block that made the figure, which is saved to any `files` too."""
        for file in files:
            save_figure(figure, file)
        svg, width = base64.b64encode(figure_bytes(figure, "svg")).decode(), 72 * figure.get_figwidth()
        sizes = [float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_text()]
        least = math.ceil(width * _SMALLEST_TEXT / min(sizes, default=math.inf))
        return cls(f"data:image/svg+xml;base64,{svg}", width, least)


def html_figure(name: str, title: str, caption: str, wide: Drawing, narrow: Drawing | None = None) -> str:
    """With buttons that save it. Phones show any `narrow` drawing, which should be 3.5 inches wide.

    A figure scrolls sideways where shrinking it would make its text too small to read.
    """
    source = f'<source media="{_NARROW_SCREEN}" srcset="{narrow.address}">' if narrow else ""
    limits = [
        f"--least-{screen}: {drawing.least_pixels}px; "
        f"--most-{screen}: {round(drawing.points_wide * _MOST_PIXELS_PER_POINT)}px"
        for screen, drawing in (("wide", wide), ("narrow", narrow or wide))
    ]
    image = f'<img alt="{escape(title)}" src="{wide.address}">'
    picture = f'<picture style="{"; ".join(limits)}">{source}{image}</picture>'
    if wide.least_pixels > _WIDE_ROOM or (narrow or wide).least_pixels > _NARROW_ROOM:
        picture = f'<div class="scroll" tabindex="0">{picture}</div>'
    return (
        f'<figure id="{name}"><h3>{escape(title)}</h3>{picture}'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


@dataclass(frozen=True)
class Number:
    """A cell that shows `text`, and is sorted by `value`."""

    text: str
    value: float

    @classmethod
    def count(cls, value: int) -> "Number":
        return cls(f"{value:,}", value)

    @classmethod
    def decimal(cls, value: float) -> "Number":
        return cls(decimal(value), value)

    @classmethod
    def probability(cls, value: float) -> "Number":
        return cls(ABSENT if math.isnan(value) else f"{value:.1e}" if value < 0.01 else decimal(value), value)


Cell = str | Number


def html_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], kind: str = "") -> str:
    """A small table that is only read."""
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    headings = "".join(f"<th>{escape(heading)}</th>" for heading in header)
    return f'<table class="{kind}"><thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table>'


def data_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], filter_by: str = "") -> str:
    """A table that can be sorted, and whose first column stays in view.

    With `filter_by`, such as "tissue", a box filters the rows by their text.
    """
    table = f'<div class="scroll" tabindex="0">{html_table(header, rows, "data pinned")}</div>'
    return f'<div class="data-table" data-filter="{escape(filter_by)}">{table}</div>'


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return f"<td>{escape(cell)}</td>"
    return f'<td data-value="{cell.value:.8g}">{escape(cell.text)}</td>'


def closing_sections(
    methods: str, provenance: Mapping[str, object], hidden: Collection[str]
) -> list[Section]:
    """The methods paragraph, and the provenance without the items named in `hidden`."""
    record = (
        html_table(("Item", "Value"), _flattened(provenance, "", hidden))
        if provenance
        else note("None was found. A text table keeps it in a .json file beside it.")
    )
    return [
        Section("paragraph", "Methods", f"<p>{escape(methods)}</p>"),
        Section("provenance", "Provenance", record),
    ]


def _flattened(value: object, name: str, hidden: Collection[str]) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            if key not in hidden:
                yield from _flattened(item, f"{name} › {key}" if name else str(key), hidden)
    elif isinstance(value, list):
        yield name, ", ".join(map(str, value)) or "none"
    elif value is not None:
        yield name, str(value)
