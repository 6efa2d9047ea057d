"""Data frames in and out of the library: pandas, Polars and Arrow, none of which is required.

A frame of orders is read as the Parquet file that it would make, by the reader of all files. So its
columns, dates, returns and guests are found as they are there, and mean the same.
"""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import narwhals.stable.v2 as narwhals
from msgspec.structs import replace

from nextevent.core.questions import Request
from nextevent.core.records import Emitted, Rejected
from nextevent.display.terminal import progress, tracked
from nextevent.errors import InputError, SettingsError
from nextevent.io.files import InputFile, input_files
from nextevent.io.list_rows import ENTRY_COLUMNS, entry_rows
from nextevent.io.scratch import literal, scratch_for
from nextevent.runtime.backups.lists import lists_in, require_placements
from nextevent.runtime.embedded.replay import replay
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import FileSettings, Settings
from nextevent.settings.options import OPTIONS
from nextevent.temporary import temporary_folder

log = logging.getLogger(__name__)

Kind = Literal["pandas", "polars", "pyarrow"]
_KINDS: tuple[Kind, ...] = "pandas", "polars", "pyarrow"
_TYPES = {str: narwhals.String(), int: narwhals.Int64(), float: narwhals.Float64()}
_FLAG = re.compile(r"--([a-z]+(?:-[a-z]+)*)")
# It is in memory already, so there is nothing to guard against.
_ANY_SIZE = 2**30


def kind_of(orders: object) -> Kind | None:
    """None for a path. Raises InputError for anything else that is no frame."""
    if isinstance(orders, str | os.PathLike):
        return None
    frame = narwhals.from_native(orders, pass_through=True)
    if isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        for kind in _KINDS:
            if frame.implementation.name.lower() == kind:
                return kind
    raise InputError(
        f"Orders cannot be a {type(orders).__name__}. Pass a pandas, Polars or Arrow table, "
        "or a path."
    )


@contextmanager
def files_of(
    orders: Any, settings: Settings, options: Mapping[str, object]
) -> Iterator[tuple[list[InputFile], Callable[[str], None]]]:
    """The files to read, and what takes the reader's notes.

    `options` are the settings of input files, with `subject` for `subject_col` and so on. Notes and
    errors speak of those keywords, and not of a command's flags.
    """
    with temporary_folder() as folder:
        path = folder / "frame.parquet"

        def reworded(text: str) -> str:
            text = text.replace(str(path), "The frame").replace(path.name, "The frame")
            return _FLAG.sub(_as_keyword, text)

        changes = _file_settings(options)
        if kind_of(orders):
            _write(orders, path)
            changes = {"max_unzipped_mb": _ANY_SIZE} | changes
        try:
            source = path if path.exists() else Path(orders)
            files = input_files([source], settings.changed(**changes).inputs)
            yield files, lambda note: log.warning(reworded(note))
        except InputError as error:
            raise InputError(reworded(str(error))) from None


def learn_orders(runtime: Embedded, orders: Any, options: Mapping[str, object]) -> None:
    """As `replay --backfill`. Rows that cannot be used are left out, and a note says so."""
    runtime.follow_catalogue_file()
    rejected: list[Rejected] = []
    with files_of(orders, runtime.engine.settings, options) as (files, tell):
        for file in files:
            with progress("Learning", file.size) as advance:

                def report(emitted: Emitted, file: InputFile = file) -> None:
                    rejected.extend(replace(each, original=b"") for each in emitted.rejected)
                    advance(file.bytes_read)

                replay(runtime, file, None, tell, report, backfill=True)
        for first in rejected[:1]:
            tell(
                f"{len(rejected):,} rows were left out. The first is {first.origin}: {first.detail}"
            )
        if misfit := runtime.catalogue_misfit:
            tell(misfit)


def lists_as_frame(runtime: Embedded, request: Request, kind: Kind | None) -> Any:
    """In the order of their subjects or items."""
    require_placements(runtime.engine.domain)
    runtime.follow_catalogue_file()
    runtime.answer(request)  # This counts and trains whatever the placement lacks.
    found = lists_in(runtime, request)
    answers = tracked(found.answers, "Listing", found.total)
    rows = sorted(entry_rows(answers), key=itemgetter(0))
    return frame_of({found.owner_field: str} | ENTRY_COLUMNS, rows, kind)


def frame_of(
    columns: Mapping[str, type], rows: Sequence[Sequence[object]], kind: Kind | None
) -> Any:
    """`columns` has each one's type. With no `kind`, it is of the first library that is there."""
    kind = kind or next((each for each in _KINDS if find_spec(each)), None)
    if kind not in _KINDS or not find_spec(kind):
        raise InputError(f"A frame needs one of {', '.join(_KINDS)}. Install it with pip.")
    data = {name: [row[at] for row in rows] for at, name in enumerate(columns)}
    schema = {name: _TYPES[each] for name, each in columns.items()}
    return narwhals.from_dict(data, schema, backend=kind).to_native()


def _file_settings(options: Mapping[str, object]) -> dict[str, Any]:
    known = {name.removesuffix("_col"): name for name in FileSettings.__struct_fields__}
    if unknown := options.keys() - known.keys():
        raise SettingsError(f"There is no keyword {min(unknown)}. Use one of {', '.join(known)}.")
    return {
        known[name]: OPTIONS[known[name]].checked(
            str(value) if name != known[name] else value, name
        )
        for name, value in options.items()
        if value is not None
    }


def _as_keyword(flag: re.Match[str]) -> str:
    name = flag[1].replace("-", "_")
    return f"{name.removesuffix('_col')}=" if name in OPTIONS else flag[0]


def _write(orders: Any, path: Path) -> None:
    if kind_of(orders) != "pandas":
        narwhals.from_native(orders).lazy().collect().write_parquet(path)
        return
    # pandas itself would need pyarrow for this. An index with a name is a column that was moved.
    named = [name for name in orders.index.names if name is not None and name not in orders.columns]
    with scratch_for("The frame") as scratch:
        scratch.register("orders", orders.reset_index(named) if named else orders)
        scratch.run(f"COPY orders TO {literal(path)} (FORMAT parquet)")
