"""Any table, with each row as a basket and each cell as the item `column=value`.

Every table can be read this way, so it is never guessed: it takes `--layout attributes`.
"""

from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.layouts.layout import (
    BasketRows,
    ItemTable,
    Layout,
    NumberedRows,
    Preview,
    content_tag,
    unpivot,
)
from nextevent.formats.tables.values import MISSING


class Attributes(Layout):
    def recognises(self, preview: Preview) -> bool:
        return False

    def read(self, preview: Preview, scratch: Scratch) -> ItemTable:
        header = list(map(preview.sheet.clipped, preview.header))
        baskets = _attributes(preview.all_rows_below_header(), header)
        return unpivot(
            preview.sheet,
            baskets,
            scratch,
            context={},
            description="a table of attributes",
            tag=content_tag(preview.body),
        )


def _attributes(rows: NumberedRows, header: list[str]) -> BasketRows:
    for number, row in rows:
        cells = zip(header, map(str.strip, row), strict=False)
        yield number, row, [f"{name}={c}" for name, c in cells if name and c not in MISSING]
