"""Any table, with each row as a basket and each cell as the item `column=value`.

Every table can be read this way, so it is never guessed: it takes `--layout attributes`.
"""

from nextevent.io.tables.layouts.layout import ItemTable, Lines, Preview, unpivot
from nextevent.io.tables.values import MISSING


def recognises(preview: Preview) -> bool:
    return False


def read(preview: Preview) -> ItemTable:
    header = list(map(preview.sheet.clipped, preview.header))

    def attributes(_: int, row: list[str]) -> Lines:
        cells = zip(header, map(str.strip, row), strict=False)
        return [(f"{name}={cell}",) for name, cell in cells if name and cell not in MISSING]

    return unpivot(preview.with_roles({}), "a table of attributes", attributes)
