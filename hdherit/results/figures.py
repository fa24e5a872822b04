"""The look of every figure, and how one is saved.

    with paper_figure(7, 3) as figure:
        figure.subplots().plot(x, y, color=METHOD_COLOURS["realized"])
        save_figure(figure, path)

pyplot is never imported, so nothing needs a display or changes a caller's matplotlib settings.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

from hdherit.results.atomic import write_whole

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, GREY, INK = "#CC79A7", "#56B4E9", "#8C8C8C", "#222222"

# Keyed by the method's name in the result columns.
METHOD_COLOURS = {
    "realized": BLUE,
    "mle": VERMILION,
    "fe": VERMILION,
    "re": ORANGE,
    "mm": GREEN,
    "eigenprism": PURPLE,
    "rstar": SKY,
}

_STYLE = {
    "axes.axisbelow": True,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "font.size": 9,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.6,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # journals ask for TrueType
    "savefig.dpi": 200,
    "svg.hashsalt": "hdherit",  # the same figure gives the same bytes
    "xtick.labelsize": 8,
    "xtick.major.width": 0.7,
    "ytick.labelsize": 8,
    "ytick.major.width": 0.7,
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@contextmanager
def paper_figure(width: float, height: float) -> Iterator[Figure]:
    """An empty figure, sized in inches. Draw and save it inside the block, where the style holds."""
    with matplotlib.style.context(["default", _STYLE]):
        yield Figure(figsize=(width, height), layout="constrained")


def figure_bytes(figure: Figure, file_format: str) -> bytes:
    """The figure as a `png`, `pdf` or `svg` file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, metadata=_UNDATED.get(file_format))
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    """Write the figure, whole or not at all, in the format that the suffix names."""
    write_whole(path, figure_bytes(figure, path.suffix.removeprefix(".").lower()))
