"""The _classes.csv of Roboflow's "Semantic Segmentation Masks"."""

from tdodif.annotations.regions import Legend, UnusableError
from tdodif.data.spreadsheets import cells_under


def legend(text: str) -> Legend:
    """The lines are "Pixel Value, Class", then "0, background" and so on."""
    header, *rows = cells_under("pixel value", text) or [[]]
    names: Legend = {}
    for row in rows:
        cells = dict(zip(header, row, strict=False))
        value, name = cells.get("pixel value", ""), cells.get("class")
        if not (value.isdecimal() and name):
            raise UnusableError(f"has the row {row}, which needs a whole number and a class.")
        # Roboflow quotes nothing, so a name with a comma spills past the last column.
        names[int(value)] = ", ".join([name, *filter(None, row[len(header) :])])
    return names
