"""The charts of reports and sweeps. Each takes plain values and returns a figure."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tdodif.data.classes import IGNORE, Classes
from tdodif.files import atomic

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a8f98"
TITLES = {"miou": "mean IoU (%)", "coverage": "share of pixels labelled"}

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a name with dollar signs stays text
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "legend.frameon": False,
    }
)


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as partial:
        figure.savefig(partial, dpi=130)


def panels_of(count: int, per_row: int = 3, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    columns = max(1, min(count, per_row))
    rows = max(1, math.ceil(count / columns))
    figure = Figure(figsize=(9, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _by_round(axes: Axes, **labels: str) -> None:
    axes.set(xlabel="round", **labels)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def sweep_chart(summary: pd.DataFrame, panels: str, values: Sequence[str]) -> Figure:
    """Each variant's last round, with one standard deviation over its seeds."""
    last = summary[summary["round"] == summary.groupby("variant")["round"].transform("max")]
    groups = list(last.groupby(panels, sort=False))
    tallest = max((len(rows) for _, rows in groups), default=1)
    figure, axes = panels_of(len(groups) * len(values), len(values), 1 + 0.25 * tallest)
    cells = ((name, rows, value) for name, rows in groups for value in values)
    for panel, (name, rows, value) in zip(axes, cells, strict=True):
        spread = rows[f"{value}_std"].fillna(0)
        panel.errorbar(rows[value], range(len(rows)), xerr=spread, fmt="o", color=BLUE)
        panel.set_yticks(range(len(rows)), rows["variant"])
        panel.set(title=name, xlabel=TITLES[value], ylim=(len(rows) - 0.5, -0.5))
        panel.grid(axis="y", alpha=0.3)
    return figure


def score_chart(scores: Mapping[str, np.ndarray]) -> Figure:
    """For each test set, (rounds, 3): the mean IoU, and its interval's two ends."""
    figure, axes = panels_of(len(scores))
    for panel, (name, values) in zip(axes, scores.items(), strict=True):
        rounds = range(len(values))
        panel.fill_between(rounds, values[:, 1], values[:, 2], color=BLUE, alpha=0.15, linewidth=0)
        panel.plot(rounds, values[:, 0], "o-", color=BLUE)
        _by_round(panel, title=name, ylabel=TITLES["miou"])
    return figure


def change_chart(changes: Mapping[str, np.ndarray], classes: Classes) -> Figure:
    figure, axes = panels_of(len(changes), height=1 + 0.2 * len(classes))
    for panel, (name, change) in zip(axes, changes.items(), strict=True):
        colours = np.where(change >= 0, BLUE, ORANGE).tolist()
        panel.barh(classes.names, np.nan_to_num(change), color=colours)
        panel.axvline(0, color=GREY, linewidth=0.8)
        panel.set(title=name, xlabel="change in IoU (points)", ylim=(len(classes) - 0.5, -0.5))
    return figure


def share_chart(shares: np.ndarray, classes: Classes) -> Figure:
    """(rounds, C) shares of the predicted pixels."""
    figure, [panel] = panels_of(1, height=3.6)
    for name, colour, share in zip(classes.names, classes.colours, shares.T, strict=True):
        panel.plot(100 * share, "o-", color=np.divide(colour, 255), mec="#444", label=name)
    panel.set_yscale("symlog", linthresh=0.1)
    panel.yaxis.set_major_formatter("{x:g}")
    _by_round(panel, ylabel="predicted pixels (%)")
    panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=math.ceil(len(classes) / 16))
    return figure


def confusion_chart(matrices: Mapping[str, np.ndarray], classes: Classes) -> Figure:
    figure, axes = panels_of(len(matrices), per_row=2, height=4.2)
    for panel, (title, counts) in zip(axes, matrices.items(), strict=True):
        panel.imshow(counts / counts.sum(1, keepdims=True).clip(1), "Blues", vmin=0, vmax=1)
        panel.set_xticks(range(len(classes)), classes.names, rotation=90, fontsize=7)
        panel.set_yticks(range(len(classes)), classes.names, fontsize=7)
        panel.set(title=title, xlabel="predicted", ylabel="true")
    return figure


def quality_chart(quality: pd.DataFrame) -> Figure:
    """Rows of `label_quality.csv`, with their `round`."""
    values = ["coverage", "miou"] if quality["miou"].notna().any() else ["coverage"]
    figure, axes = panels_of(len(values))
    for panel, value in zip(axes, values, strict=True):
        for step, rows in quality.groupby("step", sort=False):
            panel.plot(rows["round"], rows[value], "o-", label=step)
        _by_round(panel, ylabel=TITLES[value])
    axes[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def embedding_chart(features: Sequence[np.ndarray], colours: Sequence[np.ndarray]) -> Figure:
    """t-SNE of each round's (N, channels) features, with (N, 3) uint8 colours."""
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import normalize

    figure, axes = panels_of(len(features), per_row=5, height=2.2)
    for n, (panel, vectors, colour) in enumerate(zip(axes, features, colours, strict=True)):
        x, y = TSNE(init="random", random_state=0, max_iter=500).fit_transform(normalize(vectors)).T
        panel.scatter(x, y, c=colour / 255, s=9, edgecolors="#444", linewidths=0.15)
        panel.set(title=f"round {n}", xticks=[], yticks=[])
    return figure


def loss_chart(losses: Mapping[int, pd.DataFrame]) -> Figure:
    figure, axes = panels_of(len(losses), height=2.3)
    terms = list(dict.fromkeys(term for table in losses.values() for term in table))
    for panel, (n, table) in zip(axes, losses.items(), strict=True):
        smooth = table.rolling(max(1, len(table) // 20), min_periods=1).mean()
        for term in table:
            panel.plot(smooth[term], label=term, color=f"C{terms.index(term)}", linewidth=1.2)
        panel.set(title=f"round {n}", xlabel="step", ylabel="weighted loss", ylim=(0, None))
        panel.legend(fontsize=7)
    return figure


def time_chart(seconds: Mapping[str, float]) -> Figure:
    figure, [panel] = panels_of(1, height=1 + 0.2 * len(seconds))
    names = sorted(seconds, key=seconds.__getitem__)
    panel.bar_label(panel.barh(names, [seconds[name] for name in names], color=BLUE), fmt=" %.0f")
    panel.set(xlabel="seconds, summed over jobs")
    return figure


def label_chart(
    title: str, pictures: Sequence[np.ndarray], shares: np.ndarray, classes: Classes
) -> Figure:
    """A data set's labels over their images, and the (256,) share of each value."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left")
    grid = figure.add_gridspec(2, len(pictures))
    for column, picture in enumerate(pictures):
        panel = figure.add_subplot(grid[0, column])
        panel.imshow(picture)
        panel.set_axis_off()
    percent = 100 * shares[[*range(len(classes)), IGNORE]]
    colours = np.divide([*classes.colours, (0, 0, 0)], 255)
    panel = figure.add_subplot(grid[1, :])
    bars = panel.bar(range(len(percent)), percent, color=colours, edgecolor="#444", linewidth=0.4)
    panel.bar_label(bars, fmt="%.2g", fontsize=7)
    panel.set_xticks(range(len(percent)), [*classes.names, "no label"], rotation=45, ha="right")
    panel.set(ylabel="pixels (%)")
    return figure


def gallery(rows: Sequence[Mapping[str, np.ndarray]]) -> Figure:
    """Each row maps a column's title to its picture."""
    columns = len(rows[0])
    height, width = next(iter(rows[0].values())).shape[:2]
    figure, axes = panels_of(len(rows) * columns, columns, 0.1 + 9 / columns * height / width)
    pictures = (item for row in rows for item in row.items())
    for index, (panel, (title, picture)) in enumerate(zip(axes, pictures, strict=True)):
        panel.imshow(picture)
        panel.set_axis_off()
        if index < columns:
            panel.set_title(title, fontsize=8)
    return figure
