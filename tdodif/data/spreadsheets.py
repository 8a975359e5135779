"""CSV files as spreadsheets save them: with any usual separator, and perhaps a title."""

import csv


def cells_under(column: str, text: str) -> list[list[str]]:
    """The header that has this `column`, in lower case, and the rows below it, if there is one."""
    lines = text.splitlines(keepends=True)
    for start, line in enumerate(lines):
        for delimiter in ",;\t":
            header = [c.strip().lower() for c in next(csv.reader([line], delimiter=delimiter), [])]
            if column in header:
                body = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
                return [header, *filter(any, ([cell.strip() for cell in row] for row in body))]
    return []
