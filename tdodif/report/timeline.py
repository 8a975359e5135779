"""A picture of which frames were kept, with thumbnails and the names to overrule it by."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tdodif.data.images import fit_within, read_image, resize_image
from tdodif.data.spans import clock
from tdodif.errors import UserError
from tdodif.footage.choice import Use

COLOURS = {
    Use.KEPT: "#2563a8",
    Use.OVER_BUDGET: "#b9d0ec",
    Use.CLEAR: "#d9730d",
    Use.CLEAR_UNUSED: "#f5d9b8",
    Use.NOT_CLEAR: "#b9a6d6",
    Use.REPEAT: "#8a8f98",
    Use.BLANK: "#1c2128",
    Use.SKIPPED: "#c62828",
}
_PER_LINE, _MAX_LINES, _LEAST_FRAMES = 6, 10, 120
_NAME_LENGTH = 26

Row = Mapping[str, str]


def timeline_chart(rows: Sequence[Row]) -> Figure:
    """The rows of one data set, end to end, as lines of thumbnails over a coloured bar."""
    lines = min(_MAX_LINES, math.ceil(len(rows) / _LEAST_FRAMES))
    figure = Figure(figsize=(9, 0.5 + 1.4 * lines), layout="constrained")
    grid = figure.add_gridspec(2 * lines, _PER_LINE, height_ratios=[6, 1] * lines)
    for line, indices in enumerate(np.array_split(np.arange(len(rows)), lines)):
        uses = [to_rgb(COLOURS[Use(rows[index]["use"])]) for index in indices.tolist()]
        bar = figure.add_subplot(grid[2 * line + 1, :])
        bar.imshow([uses], aspect="auto", interpolation="antialiased")
        bar.set_axis_off()
        for column in range(_PER_LINE):
            row = rows[indices[int((column + 0.5) * len(indices) / _PER_LINE)]]
            panel = figure.add_subplot(grid[2 * line, column])
            panel.imshow(_thumbnail(row))
            panel.set_axis_off()
            name = row["sequence"][-_NAME_LENGTH:]
            panel.set_title(f"{name} {clock(float(row['second']))}", fontsize=6)
    shown = {row["use"] for row in rows}
    patches = [Patch(color=colour, label=use) for use, colour in COLOURS.items() if use in shown]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), fontsize=7)
    return figure


def _thumbnail(row: Row) -> np.ndarray:
    from tdodif.data.video import tracks_of

    try:
        if row["track"]:
            image = tracks_of(row["file"])[int(row["track"])].glimpse(float(row["second"]))
        else:
            image = read_image(row["file"])
    except UserError:  # the run has warned of it
        image = np.zeros((9, 16, 3), np.uint8)
    return resize_image(image, fit_within((image.shape[0], image.shape[1]), 200))
