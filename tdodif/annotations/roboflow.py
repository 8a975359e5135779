"""The _classes.csv of Roboflow's "Semantic Segmentation Masks"."""

from tdodif.annotations.regions import Legend


def legend(text: str) -> Legend:
    """The lines are "Pixel Value, Class", then "0, background" and so on, without quoting."""
    rows = (line.partition(",") for line in text.splitlines())
    return {
        int(value): name.strip().strip('"')
        for value, _, name in rows
        if value.strip().isdecimal() and name.strip()
    }
