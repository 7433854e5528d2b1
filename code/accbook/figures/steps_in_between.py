"""Chapter 6."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import accmath as am
from accbook.dataset import Dataset
from accbook.figures import style as s
from accbook.words import Words, number


def _paths(fig: Figure, data: Dataset, t: Words, label_at: int, dy: list[int]) -> Axes:
    """Exact running sums, one line a path, that end at the same value."""
    ax = fig.subplots()
    s.register_limits(ax)
    paths = data.groups("path").items()
    for (name, path), color, side in zip(paths, [s.BLUE, s.VIOLET, s.GREEN], dy, strict=False):
        x, y = path["products_added"], path["sum"]
        ax.plot(x, y, color=color)
        rising = y[1] > y[0]
        s.note(ax, t(name), x[label_at], y[label_at], -side if rising else side, side, color)
    ax.plot(x[-1], y[-1], "o", color=s.INK)
    if s.is_narrow(fig) and y[-1]:  # too long to stand beside the axes
        s.note(ax, f"$A$ = {number(y[-1])}", x[-1], -y[-1] / 2, -1, -1)
        s.arrow(ax, (x[-1], -y[-1] / 2), (x[-1], y[-1]), s.GREY)
    else:
        s.note(ax, f"$A$ = {number(y[-1])}", x[-1], y[-1], *s.either(fig, (7, 0), (-4, -4)))
    ax.set(xlim=(0, x[-1] * 1.01), xlabel=t("products added"), ylabel=t("accumulator"))
    s.ticks(ax.xaxis, range(0, x[-1] + 1, x[-1] // 2))
    return ax


@s.drawing("fig-two-paths", height=3.3)
def two_paths(fig: Figure, data: Dataset, t: Words) -> None:
    _paths(fig, data, t, label_at=s.either(fig, 7, 5), dy=[3, -3, 3])


@s.drawing("fig-bias-order", height=3)
def bias_order(fig: Figure, data: Dataset, t: Words) -> None:
    _paths(fig, data, t, label_at=s.either(fig, 8, 7), dy=[-3, 3]).set_ylim(-1.3e9, 2.6e9)


@s.drawing("fig-all-orders", height=3, narrow=4.8)
def all_orders(fig: Figure, data: Dataset, t: Words) -> None:
    if s.is_narrow(fig):
        axes = list(fig.subplot_mosaic("aa;bc", sharey=True, height_ratios=[1.6, 1]).values())
        axes[1].set_ylabel(t("accumulator"))
    else:
        axes = fig.subplots(1, 3, sharey=True, width_ratios=[1.7, 1, 1])
    for ax, (order, run) in zip(axes, data.groups("order").items(), strict=True):
        s.register_limits(ax, bits=8)
        agree = run["exact"] == run["wrapped"] == run["saturated"]
        for name, style in reversed(s.REGISTERS.items()):
            if name == "exact" or not agree:
                ax.plot(run["step"], run[name], marker="o", markersize=3.5, **style)
        if agree:
            s.note(ax, t("all three agree"), 1.9, 185, color=s.BLUE)
        for value in {run[name][-1] for name in s.REGISTERS}:
            s.note(
                ax,
                number(value),
                3,
                value,
                dx=4,
                color=s.BLUE if value == run["exact"][-1] else s.AMBER,
            )
        s.ticks(ax.xaxis, run["step"])
        ax.set(
            title=order.replace("-", "−"),
            xlabel=t("terms added"),
            ylim=(-150, 245),
            xlim=(-0.15, 3.9),
        )
    first = next(iter(data.groups("order").values())).rows[2]
    s.note(
        axes[0],
        t("{a}: {n}", a=t("exact"), n=first["exact"]),
        2,
        first["exact"],
        dy=4,
        color=s.BLUE,
    )
    s.note(
        axes[0],
        t("{a}: {n}", a=t("wrapped"), n=first["wrapped"]),
        2,
        first["wrapped"],
        dy=-6,
        color=s.RED,
    )
    s.note(axes[0], t("saturated"), 2.75, 0, dx=1, dy=-3, color=s.AMBER)
    lost = first["exact"] - first["saturated"]
    s.arrow(axes[0], (2, first["exact"]), (2, first["saturated"]), s.AMBER)
    s.note(axes[0], t("{n} lost", n=lost), 2.5, 168, dx=2, color=s.AMBER)
    axes[0].set_ylabel(t("accumulator"))


@s.drawing("fig-lanes", height=3.1, narrow=3.3)
def lanes(fig: Figure, data: Dataset, t: Words) -> None:
    ax, groups = fig.subplots(), data.groups("lane")
    middle = (len(groups) - 1) / 2
    for x, lane in enumerate(groups.values()):
        for y, term in enumerate(lane["term"]):
            s.box(ax, number(term), x, y, 0.88, s.PALE)
        held = sum(lane["term"])
        colors = (s.PALE_BLUE, s.BLUE) if held in am.INT8 else (s.RED, "white")
        s.arrow(ax, (x, y + 0.35), (x, y + 1.35), s.GREY)
        s.box(ax, number(held), x, y + 1.7, 0.88, *colors)
        s.arrow(ax, (x + (middle - x) / 5, y + 2.1), (middle + (x - middle) / 3, y + 3.05), s.GREY)
        if held not in am.INT8:
            s.note(ax, t("outside\nINT8"), x - 0.44, y + 2.12, 0.1, -3, s.RED, size=9)
    s.box(ax, number(sum(data["term"])), middle, y + 3.4, 1.5, s.PALE_BLUE, s.BLUE)
    rows = [t("row {n}", n=n + 1) for n in range(y + 1)]
    s.row_labels(ax, [])
    ax.set_yticks(
        [*range(y + 1), y + 1.7, y + 3.4], [*rows, s.fold(fig, t("lane sums"), 6), t("total")]
    )
    s.column_labels(ax, range(len(groups)), [t("lane {n}", n=n) for n in groups])
    ax.set(xlim=(-0.5, 2 * middle + 0.5), ylim=(y + 3.9, -0.5))
