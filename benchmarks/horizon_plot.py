"""Draws the long-horizon benchmark."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

SPAN = 50  # steps to a point
STYLES = [
    {"color": "#777777", "linewidth": 5, "alpha": 0.45},
    {"color": "#E69F00"},
    {"color": "#CC79A7"},
    {"color": "#009E73", "linestyle": "--", "zorder": 3},
    {"color": "#0050A0", "linewidth": 2.5},
]
PANELS = {
    "tokens": "Tokens a step",
    "current": "Needed values that it holds",
    "outdated": "Needed values whose old\nversions are there too",
}


def draw(scores, path):
    """`scores` has each rival's `Score` at each step."""
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    for axes, (field, title) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        for (name, steps), style in zip(scores.items(), STYLES, strict=True):
            ends = range(SPAN, len(steps) + 1, SPAN)
            points = [_mean(steps[end - SPAN : end], field) for end in ends]
            axes.plot(ends, points, label=name, **style)
        axes.set(title=title, xlabel="Step")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e8e8e8")
        if field == "tokens":
            axes.set(yscale="log", ylim=(100, 40_000))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        else:
            axes.set(ylim=(-0.03, 1.03))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    figure.suptitle(
        "What the context holds at a budget of 2,000 tokens. No model's accuracy is measured, "
        "and ooctx is given structured writes.",
        fontsize=10,
    )
    with matplotlib.rc_context({"svg.hashsalt": "ooctx"}):  # the same file each time
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _mean(steps, field):
    whole = len(steps) if field == "tokens" else sum(step.needed for step in steps)
    return sum(getattr(step, field) for step in steps) / whole
