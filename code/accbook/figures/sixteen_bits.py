"""Chapter 9."""

import re

from matplotlib.figure import Figure

from accbook.dataset import Dataset
from accbook.figures import style as s
from accbook.words import Words, number


@s.drawing("fig-pair-instruction", height=2.6, narrow=2.6)
def pair_instruction(fig: Figure, data: Dataset, t: Words) -> None:
    ax = fig.subplots()
    wide = s.either(fig, 1.2, 1.85)
    products, held = data["product"], data["pair_sum"][::2]
    for x, row in enumerate(data.rows):
        s.box(
            ax,
            f"{row['code']} × {number(row['weight'])}\n{number(row['product'])}",
            x,
            0,
            s.either(fig, 0.9, 0.95),
            s.PALE,
            size=s.either(fig, 10, 8.5),
        )
        s.arrow(ax, (x, 0.4), (x // 2 * 2 + 0.25 + x % 2 / 2, 1.1), s.GREY)
    for pair, value in enumerate(held):
        exact, middle = sum(products[2 * pair : 2 * pair + 2]), 2 * pair + 0.5
        if value == exact:
            s.box(ax, number(value), middle, 1.5, wide, s.PALE_BLUE, s.BLUE)
        else:
            s.box(ax, t("{a}\nshould be {b}", a=value, b=exact), middle, 1.5, wide, s.PALE_AMBER)
        s.arrow(ax, (middle, 1.9), (1.1 + 0.8 * pair, 2.6), s.GREY)
    s.box(ax, t("{a}\nshould be {b}", a=sum(held), b=sum(products)), 1.5, 3, 2.4, s.PALE_AMBER)
    s.row_labels(ax, [])
    rows = [t("products"), t("pairs, in 16 bits"), t("total, in 32 bits")]
    ax.set_yticks([0, 1.5, 3], [s.fold(fig, row, 10) for row in rows])
    s.column_labels(ax, [], [])
    ax.set(xlim=(-0.5, 3.5), ylim=(3.5, -0.5))


@s.drawing("fig-pair-plane", height=4, narrow=3.4)
def pair_plane(fig: Figure, data: Dataset, t: Words) -> None:
    ax = fig.subplots()
    first, lowest, highest = data["first_weight"], data["lowest_safe"], data["highest_safe"]
    ax.set_facecolor(s.PALE_AMBER)
    ax.fill_between(first, lowest, highest, color=s.PALE_BLUE, linewidth=0)
    inner = max(w for w, top in zip(first, highest, strict=True) if w <= top)
    ax.fill_between([-inner, inner], -inner, inner, color=s.MID_BLUE, linewidth=0)
    unsafe = sum(len(first) - (hi - lo + 1) for lo, hi in zip(lowest, highest, strict=True))
    for side in (-1, 1):
        ax.plot([0, side * 128], [side * 128, 0], **s.SATURATED)
        s.note(ax, t("can\nsaturate"), side * 92, side * 92)
        s.note(ax, t("safe"), side * 92, -side * 92, color=s.BLUE)
    s.note(ax, t("both within\n[−{n}, {n}]", n=inner), 0, 0)
    label = t("the two corners\nhold {a} of\n{b} pairs", a=unsafe, b=len(first) ** 2)
    s.note(ax, label, 127, *s.either(fig, (92, 8, 0), (127, -1, 3)), color=s.AMBER)
    for axis in (ax.xaxis, ax.yaxis):
        s.ticks(axis, [-128, -64, 0, 64, 127])
    ax.set(aspect="equal", xlim=(-128, 127), ylim=(-128, 127), xlabel="$w_1$", ylabel="$w_2$")


@s.drawing("fig-pair-prediction", height=2.9, narrow=4.8)
def pair_prediction(fig: Figure, data: Dataset, t: Words) -> None:
    panels = {"exact": t("against exact arithmetic"), "predicted": t("against the prediction")}
    for ax, (column, title) in zip(s.panels(fig, 2, sharey=True), panels.items(), strict=True):
        errors = [row["returned"] - row[column] for row in data.rows]
        ax.scatter(
            data[column],
            errors,
            s=7,
            color=[s.AMBER if e else s.BLUE for e in errors],
            linewidths=0,
        )
        wrong = t("{a} of {b} differ", a=sum(map(bool, errors)), b=len(errors))
        ax.set_title(t("{a}\n{b}", a=title, b=wrong))
        s.ticks(ax.xaxis, [-100_000, 0, 100_000])
        s.ticks(ax.yaxis, [-20_000, 0, 20_000])
    s.axis_names(fig, t("expected sum"), t("returned − expected"))


@s.drawing("fig-reduced-range", height=2.7, narrow=4.2)
def reduced_range(fig: Figure, data: Dataset, t: Words) -> None:
    left, right = s.panels(fig, 2)
    left.plot(data["top_code"], data["percent_of_pairs"], "o-", color=s.AMBER, markersize=3.5)
    right.plot(data["top_code"], data["step"], "o-", color=s.GREEN, markersize=3.5)
    left.set_yticks(range(4), [f"{n}%" for n in range(4)])
    s.ticks(right.yaxis, range(4))
    titles = [t("pairs that can saturate"), t("rounding step, relative to full range")]
    for ax, title in zip((left, right), titles, strict=True):
        ax.axvline(64, **s.LIMIT)
        s.ticks(ax.xaxis, [48, 64, 96, 127])
        ax.set(title=title, xlabel=t("largest weight code"))


@s.drawing("fig-signed-pairs", height=3.9, narrow=4.6)
def signed_pairs(fig: Figure, data: Dataset, t: Words) -> None:
    ax = fig.subplots()
    kernels = data.groups("kernel")
    rows = [y + y // 3 * 0.35 for y in range(len(kernels))]  # a gap between the runtimes
    for y, kernel in zip(rows, kernels.values(), strict=True):
        for x, row in enumerate(kernel.rows):
            colors = (s.PALE_BLUE, s.BLUE) if row["returned"] == row["exact"] else (s.RED, "white")
            s.box(ax, number(row["returned"]), x, y, 0.92, *colors)
    names = [t(name) for name in kernels]
    s.row_labels(ax, names)
    ax.set_yticks(rows, [s.fold(fig, name, 17) for name in names])
    processors = [t(name) for name in data.groups("processor")]
    if s.is_narrow(fig):
        processors = [re.split("[ -]", name)[-1] for name in processors]
        ax.tick_params(labelsize=9)
    s.column_labels(ax, range(len(processors)), processors)
    foot = rows[-1] + 0.7
    for left, label in ((1, t("emulated, no dot product")), (3, t("emulated, dot product"))):
        ax.plot([left - 0.46, left + 1.46], [foot, foot], color=s.GREY, linewidth=0.8)
        size = s.either(fig, 10, 8.5)
        s.note(ax, s.fold(fig, label, 14), left + 0.5, foot, dy=-3, color=s.GREY, size=size)
    ax.set(xlim=(-0.5, len(processors) - 0.5), ylim=(foot + 0.8, -0.5))
