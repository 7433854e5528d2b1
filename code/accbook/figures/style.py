"""The look that all figures share, and the few strokes that they have in common."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import accmath as am
from accbook.dataset import Dataset
from accbook.figures.folding import folded
from accbook.words import Words, number

# In inches. On a phone the narrow drawing is 343 px wide, which makes 8-point type 11 px high.
WIDTH, NARROW_WIDTH = 6.4, 3.4
BLUE, RED, AMBER, GREEN, VIOLET = "#1b62ab", "#c8392b", "#a86f00", "#1d7d63", "#7353a8"
INK, GREY, PALE, PALE_BLUE, PALE_RED = "#24292f", "#69717a", "#e3e6ea", "#d3e3f4", "#fbe9e6"
MID_BLUE = "#9dc0e6"
PALE_VIOLET, PALE_AMBER = "#e6def3", "#f8e9c8"

# These four keep their colour and line through the whole book.
EXACT: dict[str, Any] = {"color": BLUE, "linestyle": "-"}
WRAPPED: dict[str, Any] = {"color": RED, "linestyle": (0, (3.5, 1.5))}
SATURATED: dict[str, Any] = {"color": AMBER, "linestyle": (0, (5, 1.2, 1, 1.2))}
LIMIT: dict[str, Any] = {"color": INK, "linestyle": (0, (1, 2)), "linewidth": 1}
REGISTERS = {"exact": EXACT, "wrapped": WRAPPED, "saturated": SATURATED}

Draw = Callable[[Figure, Dataset, Words], None]


class Drawing(NamedTuple):
    draw: Draw
    height: float
    narrow_height: float


DRAWINGS: dict[str, Drawing] = {}


def drawing(name: str, height: float = 3.2, narrow: float = 3) -> Callable[[Draw], Draw]:
    """Register a function as the drawing of the figure with this id, at its two heights."""

    def register(draw: Draw) -> Draw:
        DRAWINGS[name] = Drawing(draw, height, narrow)
        return draw

    return register


def is_narrow(fig: Figure) -> bool:
    return fig.get_figwidth() < WIDTH


def either[T](fig: Figure, wide: T, narrow: T) -> T:
    return narrow if is_narrow(fig) else wide


def panels(fig: Figure, count: int, **options: Any) -> list[Axes]:
    """Side by side, or stacked in a narrow drawing."""
    return list(fig.subplots(*either(fig, (1, count), (count, 1)), **options))


def axis_names(fig: Figure, x: str, y: str) -> None:
    """Name the axes that panels have in common, along the bottom and the left."""
    for ax in either(fig, fig.axes, fig.axes[-1:]):
        ax.set_xlabel(x)
    for ax in either(fig, fig.axes[:1], fig.axes):
        ax.set_ylabel(y)


def fold(fig: Figure, text: str, columns: int) -> str:
    """In a narrow drawing, the text in short lines. A Chinese character takes two columns."""
    if not is_narrow(fig):
        return text
    return "\n".join(short for line in text.splitlines() for short in folded(line, columns))


def note(
    ax: Axes,
    text: str,
    x: float,
    y: float,
    dx: float = 0,
    dy: float = 0,
    color: str = INK,
    **kw: Any,
) -> None:
    """A label ``dx`` and ``dy`` points from a data point, aligned away from it."""
    across = "center" if dx == 0 else "left" if dx > 0 else "right"
    along = "center" if dy == 0 else "bottom" if dy > 0 else "top"
    options: dict[str, Any] = {
        "ha": across,
        "va": along,
        "color": color,
        "annotation_clip": False,
    } | kw
    ax.annotate(text, (x, y), (dx, dy), textcoords="offset points", **options)


def arrow(ax: Axes, start: tuple[float, float], end: tuple[float, float], color: str) -> None:
    shape = {"arrowstyle": "->", "color": color, "linewidth": 0.8, "shrinkA": 3, "shrinkB": 3}
    ax.annotate("", end, start, arrowprops=shape)


def box(
    ax: Axes, text: str, x: float, y: float, width: float, fill: str, ink: str = INK, **kw: Any
) -> None:
    """A labelled cell of a diagram whose rows are one unit apart."""
    ax.add_patch(Rectangle((x - width / 2, y - 0.42), width, 0.84, color=fill, linewidth=0))
    note(ax, text, x, y, color=ink, **kw)


def measured(ax: Axes, x: list[Any], y: list[Any], color: str, marker: str = "o") -> None:
    """Measurements are open marks, so that a prediction's line shows through them."""
    ax.plot(x, y, marker, color=color, markerfacecolor="none", markersize=7, markeredgewidth=1.2)


def outside_int32(ax: Axes) -> None:
    """On an axis of widths, tint those that an INT32 does not have."""
    ax.axhline(32, **LIMIT)
    ax.axhspan(32, 36, color=PALE_RED, linewidth=0, zorder=0)


def column_labels(ax: Axes, positions: Iterable[float], labels: list[str]) -> None:
    """Name the columns of a grid, along its top."""
    ax.set_xticks(list(positions), labels)
    ax.tick_params(axis="x", length=0, labeltop=True, labelbottom=False)
    ax.spines["bottom"].set_visible(False)


def ticks(axis: Axis, values: Iterable[float]) -> None:
    listed = list(values)
    axis.set_ticks(listed, [number(value) for value in listed])
    axis.set_ticks([], minor=True)


def register_limits(ax: Axes, bits: int = 32) -> None:
    """Mark what a register holds on the vertical axis, and tint what it does not."""
    lo, hi = am.signed_range(bits)
    ends = [f"$-2^{{{bits - 1}}}$", "0", f"$2^{{{bits - 1}}} - 1$"]
    ax.set_yticks([lo, 0, hi], ends if bits > 16 else [number(lo), "0", number(hi)])
    for limit in (lo, hi):
        ax.axhline(limit, **LIMIT)
        ax.axhspan(limit, 4 * limit, color=PALE_RED, linewidth=0, zorder=0)
    ax.axhline(0, color=PALE, linewidth=0.8, zorder=0)
    ax.set_ylim(1.25 * lo, 1.25 * hi)


def broken_line(ax: Axes, xs: list[Any], ys: list[Any], jump: float, **style: Any) -> None:
    """A line that does not join its points across a wraparound."""
    cuts = [i for i in range(1, len(ys)) if abs(ys[i] - ys[i - 1]) > jump]
    for start, stop in zip([0, *cuts], [*cuts, len(ys)], strict=True):
        ax.plot(xs[start:stop], ys[start:stop], **style)


def row_labels(ax: Axes, labels: list[str]) -> None:
    """Name the rows of a bar chart, first on top, with no vertical axis line."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def row_names(fig: Figure, ax: Axes, labels: list[str], rise: float) -> None:
    """As `row_labels`, but a narrow drawing has each name ``rise`` above its row."""
    row_labels(ax, labels)
    if is_narrow(fig):
        ax.set(yticks=[], ylim=(len(labels) - 0.5, -rise - 0.5))
        for y, label in enumerate(labels):
            note(ax, label, 0, y - rise, 1, 1, size=9.5, xycoords=ax.get_yaxis_transform())
