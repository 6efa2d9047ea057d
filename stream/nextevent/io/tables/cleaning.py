"""Loads a table into DuckDB, and finds each row's fault: why it gives no event, if it does not.

The steps leave `raw` (the cells that have a role), `cells` (those by role), `checked` (with a time
and a fault) and `sound` (the rows with no fault). The domain's `Sources` have a say in each. A step
that few files need is added only when a count shows that this one does.
"""

from collections.abc import Mapping
from typing import NamedTuple

from nextevent.core.events import Refusal, Skipped
from nextevent.core.incoming import incoming
from nextevent.errors import InputError
from nextevent.io.batching import Records
from nextevent.io.scratch import file_literal, literal, matches
from nextevent.io.tables.actions import NOT_SET
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.roles import ID_ROLES
from nextevent.io.tables.sheets import BLANKS
from nextevent.io.tables.values import AS_TEXT, DECIMAL, NOTHING, ROUNDED, TOTAL, whole_number
from nextevent.io.times import Readings, likely_order, read_time
from nextevent.settings.values import DAY

TIME_ROLES = "time", "exact_time", "noted", "elapsed"
_BLANK = "NULL::VARCHAR"
# Offsets from a start that is not given count from the year 2000.
_START = 946_684_800_000
_UNTIDY = r"""'^\s|\s$|[^ -~]|^="'"""
_SPACES = "' ' || chr(0) || chr(9) || chr(10)"
# The few files that have such texts in a column take a further step.
_SIGNS = {"total": f"(.* )?{TOTAL}( .*)?", "rounded": ROUNDED}
# Below zero as programs, typesetters and accountants write it, or zero.
_NO_PURCHASE = r"^[-−(]\s*[\d.,]|\d\s*-$|^\+?[.,]?0[0.,]*([eE][-+]?\d+)?(\s*\pL+)?$"  # noqa: RUF001
# Dates such as 24/01/15, whose last number varies far more than a first that is no month.
_YEAR_MAY_BE_FIRST = r"""SELECT min(written) FROM times
    WHERE regexp_matches(written, '^\d\d[-/.]\d\d[-/.]\d\d( |$)')
    HAVING count(DISTINCT written[7:8]) > 2 * count(DISTINCT written[:2]) AND min(written) > '13'"""
_OVERFLOW = Refusal("invalid-row", "The row has more cells than the header. Check its quotes.")
_HEADER = Refusal("invalid-row", "The row repeats the header. Remove it.")
_NO_ITEM = Refusal("missing-field", "The row has no item. Add it.")
_NO_OWNER = Refusal("missing-field", "The row has no subject and no basket. Add one.")
_BAD_TIME = Refusal("invalid-field", "{} is not a time. Write it as 2026-03-01T10:00:00Z.")
_TOO_LONG = Refusal("invalid-field", "An identifier is too long. Raise --max-id-bytes.")
_ROUNDED = Refusal(
    "invalid-field",
    "A spreadsheet has rounded an id, as in 2.69848E+10, so different ones look the same. "
    "Export the file again, and do not save it from a spreadsheet.",
)


class Fault(NamedTuple):
    test: str
    """SQL over `cells` and `time`."""
    verdict: Refusal | Skipped | str | None
    """What each such row gives. Or, to skip them all at once, the end of "skipped 7 rows ...".

    None for rows that are sound, but are no part of a basket. The `Sources` read them apart.
    """


def load(table: ItemTable) -> Records:
    """Create `checked` and `sound`. Returns the verdicts on the faulty rows."""
    settings, sources, *_ = table.sheet.reading
    at = table.columns.at
    signs = _read_cells(table)
    cells = sources.cells_sql(table, _cells_sql(table, "total" in signs))
    selected = ", ".join(f'{sql} AS "{role}"' for role, sql in cells.items())
    table.run(f"CREATE OR REPLACE VIEW as_written AS SELECT row, overflows, {selected} FROM raw")
    table.run(f"CREATE OR REPLACE VIEW cells AS FROM {sources.completed_sql(table, 'as_written')}")
    # A row's time is its date, or else a fixed start, plus any offset.
    time, source = f"{_START if 'elapsed' in at else 'NULL'}::BIGINT", "cells"
    if "time" in at:
        _read_times(table, sources.has_partial_dates)
        time = settings.files.date_order or _date_order(table)
        source = "cells LEFT JOIN times USING (written)"
    if "elapsed" in at:
        offset = f"try_cast(replace(elapsed, ',', '.') AS DOUBLE) * {table.columns.unit}"
        time += f" + if(abs({offset}) < 1e13, {offset}, NULL)::BIGINT"
    faults = _faults(table, "rounded" in signs)
    cases = " ".join(f"WHEN {each.test} THEN '{name}'" for name, each in faults.items())
    # Blank columns would take time to store.
    absent = [role for role in ("position", "turn", *sources.fields) if cells[role] == _BLANK]
    blanks = "".join(f', {_BLANK} AS "{role}"' for role in absent)
    unused = ", ".join(f'"{n}"' for n in ("overflows", "elapsed", "is_total", "is_voided", *absent))
    day = "strftime(make_timestamp(1000 * time), '%Y-%m-%d')"
    table.run(f"""
        CREATE OR REPLACE TABLE checked AS SELECT * EXCLUDE ({unused}) REPLACE (
            coalesce(subject, 'anonymous-{table.tag}-' || basket) AS subject,
            coalesce(basket, {day}, '{table.tag}') AS basket,
            CASE WHEN fault = 'time' THEN written END AS written
        ) FROM (
            SELECT *, CASE {cases} END AS fault, basket NOT NULL AS has_basket
            FROM (SELECT cells.*, {time} AS time FROM {source}));
        DROP TABLE raw;
        CREATE OR REPLACE VIEW sound AS SELECT *{blanks} FROM checked WHERE fault IS NULL""")
    sources.mend(table)
    # Say how many rows were skipped. Those that are refused are returned one by one.
    query = "SELECT fault, count(*) FROM checked WHERE fault NOT NULL GROUP BY 1 ORDER BY 1"
    for name, count in table.run(query):
        if isinstance(verdict := faults[name].verdict, str):
            table.sheet.tell(f"skipped {count:,} rows {verdict}")
        elif name == "rounded":
            table.sheet.tell(f"{count:,} rows are rejected, since a spreadsheet rounded their ids")
    ((rows,),) = table.run("SELECT max(row) FROM checked")
    if table.header and rows and (inside := table.sheet.lines - rows) > 0:
        table.sheet.tell(f"{inside:,} lines are inside quoted cells, and are not rows")
    return _bad_rows(
        table, {n: v for n, (_, v) in faults.items() if isinstance(v, Refusal | Skipped)}
    )


def _faults(table: ItemTable, has_rounded: bool) -> dict[str, Fault]:
    """By name. A row that is no line at all is found first, and then one that lacks something."""
    at = table.columns.at
    settings, sources, *_ = table.sheet.reading
    named = [role for role in ID_ROLES if role in at and table.header]
    # Under a standard, the item may have been given a qualifier by now.
    is_same = "ends_with({}, {})" if table.columns.standard else "{} = {}"
    headings = [is_same.format(role, literal(table.header[at[role]])) for role in named]
    are_dashes = "contains(item, '--') AND trim(concat(item, subject, basket), ':-') = ''"
    rounded = [matches(role, ROUNDED) for role in ID_ROLES if has_rounded]
    own_ids = [n for n, _ in incoming(sources.event_class).identifiers if n in sources.fields]
    too_long = [f'strlen("{n}") > {settings.records.max_id_bytes}' for n in (*ID_ROLES, *own_ids)]
    usual = {
        "item": Fault("item IS NULL", _NO_ITEM),
        "rounded": Fault(" OR ".join(rounded) or "false", _ROUNDED),
        "owner": Fault("subject IS NULL AND basket IS NULL", _NO_OWNER),
        "time": Fault("written IS NOT NULL AND time IS NULL", _BAD_TIME),
        "length": Fault(" OR ".join(too_long), _TOO_LONG),
        "return": Fault(
            f"regexp_matches(quantity, {literal(_NO_PURCHASE)})",
            "as returns, with a quantity of 0 or less or marked so",
        ),
    }
    return {
        "total": Fault("is_total", "as totals"),
        "dashes": Fault(are_dashes, "of dashes"),
        "overflow": Fault("overflows", _OVERFLOW),
        "void": Fault("is_voided", "as voided, cancelled or not done"),
        "header": Fault(" AND ".join(headings) or "false", _HEADER),
    } | sources.faults(table, usual)


def _bad_rows(table: ItemTable, verdicts: Mapping[str, Refusal | Skipped]) -> Records:
    """As they were written. Blank rows are left out."""
    query = f"SELECT row, fault, written FROM checked WHERE fault IN {[*verdicts]} ORDER BY row"
    rows = enumerate(table.sheet.rows(), 1)
    for number, fault, written in table.stream(query):
        cells = next((cells for at, cells in rows if at == number), ["?"])
        if any(cell.strip() for cell in cells):
            verdict = verdicts[fault]
            if isinstance(verdict, Refusal):
                verdict = Refusal(verdict.reason, verdict.detail.format(repr(written)[:40]))
            place = (number, cells) if table.header else (int(cells[0]), cells[1:])
            yield verdict, table.sheet.original(*place)


def _read_cells(table: ItemTable) -> set[str]:
    """The columns that have a role, tidied. Few values need it, so each distinct one is checked.

    Returns the `_SIGNS` that were seen.
    """
    sheet = table.sheet
    are_codes = sheet.reading.sources.has_codes
    columns = {f"c{at}": role for role, at in table.columns.at.items()}
    used = [f"{_clipped(column, sheet.longest_cell)} AS {column}" for column in columns]
    table.run(f"""CREATE OR REPLACE TABLE raw AS
        SELECT ordinality AS row, trim(c{table.width}) <> '' AS overflows, {", ".join(used)}
        FROM {sheet.as_sql(table.width + 1)} WHERE ordinality > {table.first}""")

    def count(pattern: str) -> int:
        return int(table.run(f"SELECT count(*) FROM texts WHERE {matches('text', pattern)}")[0][0])

    signs = set()
    for column, role in columns.items():
        table.run(f"CREATE OR REPLACE TABLE texts AS SELECT DISTINCT {column} AS text FROM raw")
        if table.run(f"FROM texts WHERE regexp_matches(text, {_UNTIDY}) LIMIT 1"):
            tidied = f"nfc_normalize(trim(replace(text, chr(160), ' '), {_SPACES}))"
            tidied = rf"regexp_replace({tidied}, {literal(AS_TEXT)}, '\1')"
            table.run(f"""
                UPDATE raw SET {column} = CASE WHEN {tidied} NOT IN {BLANKS} THEN {tidied} END
                FROM texts WHERE {column} = text AND text <> {tidied};
                UPDATE texts SET text = {tidied}""")
        if role not in (*ID_ROLES, *TIME_ROLES):
            continue
        signs |= {sign for sign, pattern in _SIGNS.items() if count(pattern)}
        # A word for nobody merges no shoppers if it is on one row, so there it may stay.
        is_nothing = matches(column, NOTHING)
        if (words := count(NOTHING)) and count(".*[0-9@].*") >= 0.9 * (count(".+") - words):
            least = int(role == "subject" and not are_codes)
            table.run(f"""UPDATE raw SET {column} = NULL
                WHERE {is_nothing} AND (SELECT count_if({is_nothing}) FROM raw) > {least}""")
        # 17850.0 is 17850, unless the column has other decimals. A standard's ids have none.
        whole = whole_number(are_codes and role == "item" and not table.columns.standard)
        if role in ID_ROLES and 0 < count(whole) == count(DECIMAL):
            table.run(rf"UPDATE raw SET {column} = regexp_replace({column}, '{whole}', '\1')")
    return signs


def _clipped(column: str, longest: int) -> str:
    """SQL for `Sheet.clipped`. Composing accents takes quadratic time, so this comes before."""
    trimmed = f"trim(replace({column}, chr(160), ' '), {_SPACES})"
    return f"""CASE WHEN strlen({column}) <= {longest} THEN {column}
        WHEN length({trimmed}) <= {longest} THEN {trimmed}
        ELSE left({trimmed}, {longest}) || '…' END"""


def _cells_sql(table: ItemTable, has_totals: bool) -> dict[str, str]:
    """What to select from `raw` for each role, NULL where the table has none."""
    sources = table.sheet.reading.sources
    cell = {role: f"c{at}" for role, at in table.columns.at.items()}
    voids = [f"NOT {matches(c, NOT_SET)}" for role, c in cell.items() if role.startswith("void ")]
    for kind, pattern in sources.voiding.items():
        voids += [matches(c, pattern) for role, c in cell.items() if role.split()[0] == kind]
    marks = {
        "is_total": _is_total_sql(cell) if has_totals else "false",
        "is_voided": f"coalesce({' OR '.join(voids) or 'false'}, false)",
    }
    if cell.keys() >= {"clock", "time"}:  # A spreadsheet gives a date its own midnight.
        day = f"regexp_replace({cell['time']}, '[T ]00:00(:00)?$', '')"
        is_apart = f"NOT contains({day}, ':') AND contains({cell['clock']}, ':')"
        clock = rf"regexp_replace({cell['clock']}, '^[\d-]{{10}}[T ]', '')"
        cell["time"] = f"CASE WHEN {is_apart} THEN {day} || ' ' || {clock} ELSE {cell['time']} END"
    times = [cell[role] for role in ("exact_time", "time", "noted") if role in cell]
    cell["written"] = f"coalesce({', '.join(times) or _BLANK})"
    roles = *ID_ROLES, "position", "quantity", "turn", "written", "elapsed", *sources.fields
    return {role: cell.get(role, _BLANK) for role in roles} | marks


def _is_total_sql(cells: dict[str, str]) -> str:
    """Whether a row adds up others. An item or a customer may be called Total, in a full row."""
    cells = {role: cells[role] for role in (*ID_ROLES, "time") if role in cells}
    says = " OR ".join(matches(cell, TOTAL) for cell in cells.values())
    lacks = f"{cells['item']} IS NULL OR {cells.get('basket') or cells['subject']} IS NULL"
    subtotal = f"{TOTAL} .*|.* {TOTAL}"
    places = [matches(cells[role], TOTAL) for role in ("basket", "time") if role in cells]
    places += [f"({cells['item']} IS NULL AND {matches(c, subtotal)})" for c in cells.values()]
    return f"coalesce((({says}) AND ({lacks})) OR {' OR '.join(places)}, false)"


def carried_down(table: ItemTable, cells: str) -> str:
    """SQL for `cells` with an order's own fields on its later rows, which may leave them blank."""
    # A row with a time of its own and no basket is a new order, not a part of the last.
    for role, within, condition in (
        ("basket", "", "written IS NULL"),
        ("subject", "PARTITION BY basket", "basket IS NOT NULL"),
    ):
        is_blank = f"{role} IS NULL AND item IS NOT NULL AND {condition}"
        has_columns = {role, "basket"} <= table.columns.at.keys()
        if has_columns and table.run(f"FROM {cells} WHERE {is_blank} LIMIT 1"):
            above = f"last_value({role} IGNORE NULLS) OVER ({within} ORDER BY row)"
            filled = f"CASE WHEN {is_blank} THEN {above} ELSE {role} END"
            cells = f"(SELECT * REPLACE ({filled} AS {role}) FROM {cells})"
    # With no basket, the date is all that makes an order. A few blanks are only missing.
    are_many_blank = (
        f"SELECT 3 * count_if(written IS NULL) > count(*) FROM {cells} WHERE item NOT NULL"
    )
    at = table.columns.at
    if "time" in at and "basket" not in at and table.run(are_many_blank)[0][0]:
        above = "last_value(written IGNORE NULLS) OVER (PARTITION BY subject ORDER BY row)"
        cells = f"(SELECT * REPLACE ({above} AS written) FROM {cells})"
    return cells


def _read_times(table: ItemTable, partial: bool) -> None:
    """Create `times`, in which each distinct time is read once, in both orders."""
    path = table.sheet.reading.scratch.new_path()
    table.run("""CREATE OR REPLACE TABLE texts AS
        SELECT DISTINCT written FROM cells WHERE written IS NOT NULL""")
    with path.open("w") as file:
        readings = (read_time(text, partial) for (text,) in table.stream("FROM texts"))
        file.writelines(f"{day_first},{month_first}\n" for day_first, month_first in readings)
    table.run(f"""CREATE OR REPLACE TABLE times AS FROM texts POSITIONAL JOIN read_csv(
        {file_literal(path)}, columns = {{'dmy': 'BIGINT', 'mdy': 'BIGINT'}},
        nullstr = 'None', auto_detect = false, header = false)""")


def _date_order(table: ItemTable) -> str:
    """SQL for the time, day-first or month-first. Raises if that matters and is unclear."""
    heading = table.header[table.columns.at["time"]] if table.header else "time"
    column = f'{table.sheet.name}: "{heading}"'
    for (example,) in table.run(_YEAR_MAY_BE_FIRST):
        raise InputError(
            f"{column} may have the year first ({example}). If so, write it in four digits. "
            "If not, pass --date-order dmy or mdy."
        )
    query = f"""SELECT DISTINCT dmy // {DAY} * {DAY}, mdy // {DAY} * {DAY}
        FROM times WHERE dmy IS DISTINCT FROM mdy"""
    if not (days := [Readings(*each) for each in table.run(query)]):
        return "dmy"
    order, is_sure = likely_order(days)
    if not order:
        raise InputError(
            f"{column} has day-first and month-first dates. "
            "Mend it, or pass --date-order dmy or mdy to reject the others."
        )
    swapped = """SELECT written FROM times WHERE dmy NOT NULL AND mdy NOT NULL
        QUALIFY mdy < lag(mdy) OVER (ORDER BY dmy) LIMIT 1"""
    for (either,) in () if is_sure else table.run(swapped):
        raise InputError(
            f"{column} can be day-first or month-first ({either}), and the order differs. "
            "Pass --date-order dmy or mdy."
        )
    way = "day-first" if order == "dmy" else "month-first"
    table.sheet.tell(f'"{heading}" {"is" if is_sure else "was taken as"} {way}')
    # A stray that was written the other way round can mean only one day.
    return f"coalesce({order}, dmy, mdy)"
