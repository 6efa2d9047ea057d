"""Loads a table into DuckDB as the view `purchases`: row, subject, basket, item, time and more.

Each step that few files need is added only when a count shows that this one does.
"""

from collections.abc import Iterator

from nextevent.core.events import Original, Refusal, Skipped
from nextevent.errors import InputError
from nextevent.io.scratch import file_literal, literal, matches
from nextevent.io.tables import marks
from nextevent.io.tables.actions import NEGATIVE
from nextevent.io.tables.columns import NOT_OCCURRED, UNCODED
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.sheets import BLANKS
from nextevent.io.tables.values import AS_TEXT, DECIMAL, NOTHING, ROUNDED, TOTAL, whole_number
from nextevent.io.times import Readings, likely_order, read_time
from nextevent.timelines.names.wordings import WITHOUT_CODE
from nextevent.timelines.sources.qualifiers import qualified_name

_IDS = "subject", "basket", "item"
_TIMES = "time", "exact_time", "noted", "elapsed"
# Few tables have all of these, and blank columns would take time to store.
_OPTIONAL = "position", "quantity", "name", "category", "turn"
_DAY = 86_400_000
# Offsets from a start that is not given count from the year 2000.
_START = 946_684_800_000
_UNTIDY = r"""'^\s|\s$|[^ -~]|^="'"""
_SPACES = "' ' || chr(0) || chr(9) || chr(10)"
# The few files that have such texts in a column take a further step.
_SIGNS = {"total": f"(.* )?{TOTAL}( .*)?", "rounded": ROUNDED, "guest": marks.GUEST}
_SKIPS = {
    "return": "as returns, with a quantity of 0 or less or marked so",
    "void": "as voided, cancelled or not done",
    "total": "as totals",
    "dashes": "of dashes",
    "heading": "that only head an order's lines",
    "look": "as views or other actions that change no basket",
}
# Below zero as programs, typesetters and accountants write it, or zero.
_NO_PURCHASE = r"^[-−(]\s*[\d.,]|\d\s*-$|^\+?[.,]?0[0.,]*([eE][-+]?\d+)?(\s*\pL+)?$"  # noqa: RUF001
_FAULTS: dict[str, Refusal | Skipped] = {
    "not-occurred": NOT_OCCURRED,
    "overflow": Refusal("invalid-row", "The row has more cells than the header. Check its quotes."),
    "header": Refusal("invalid-row", "The row repeats the header. Remove it."),
    "item": Refusal("missing-field", "The row has no item. Add it."),
    "owner": Refusal("missing-field", "The row has no subject and no basket. Add one."),
    "subject": Refusal("missing-field", "The row has no patient. Add one."),
    "undated": Refusal("missing-field", "The row has no time, which a timeline needs. Add it."),
    "time": Refusal("invalid-field", "{} is not a time. Write it as 2026-03-01T10:00:00Z."),
    "rounded": Refusal(
        "invalid-field",
        "A spreadsheet has rounded an id, as in 2.69848E+10, so different ones look the same. "
        "Export the file again, and do not save it from a spreadsheet.",
    ),
    "length": Refusal("invalid-field", "An identifier is too long. Raise --max-id-bytes."),
}


def load(table: ItemTable) -> None:
    """Create `checked`, which has every row and its fault, and `purchases`, those with none."""
    settings, profile, *_ = table.sheet.reading
    are_sales = profile.rows_are_sales
    at = table.columns.at
    signs = _read_cells(table)
    action = marks.action_sql(table) if are_sales else "'purchase'"
    table.run(f"""CREATE OR REPLACE VIEW as_written AS
        SELECT row, overflows, {_by_role(table, "total" in signs)}, {action} AS action,
            {marks.voided_sql(table)} AS is_voided FROM raw""")
    cells = "as_written" if settings.subjects.is_timeline else _carried_down(table)
    if any(role.endswith("of the order") for role in at):
        voided = "SELECT basket FROM as_written WHERE is_voided AND basket NOT NULL"
        cells = f"(SELECT * REPLACE (is_voided OR basket IN ({voided}) AS is_voided) FROM {cells})"
    table.run(f"CREATE OR REPLACE VIEW cells AS FROM {cells}")
    time, source = f"{_START if 'elapsed' in at else 'NULL'}::BIGINT", "cells"
    if "time" in at:
        _read_times(table, bool(table.columns.category) or not are_sales)
        time = settings.files.date_order or _date_order(table)
        source = "cells LEFT JOIN times USING (written)"
    if "elapsed" in at:
        offset = f"try_cast(replace(elapsed, ',', '.') AS DOUBLE) * {table.columns.unit}"
        time += f" + if(abs({offset}) < 1e13, {offset}, NULL)::BIGINT"
    day = "strftime(make_timestamp(1000 * time), '%Y-%m-%d')"
    fault = _fault(table, "rounded" in signs)
    given = {*at, *(("name", "category") if table.columns.category else ())}
    absent = [role for role in _OPTIONAL if role not in given]
    blanks = "".join(f', NULL::VARCHAR AS "{role}"' for role in absent)
    absent += [] if "action" in given else ["action", "has_basket"]
    unused = ", ".join(["overflows", "elapsed", "occurred", "is_total", "is_voided", *absent])
    table.run(f"""
        CREATE OR REPLACE TABLE checked AS SELECT * EXCLUDE ({unused}) REPLACE (
            coalesce(subject, 'anonymous-{table.tag}-' || basket) AS subject,
            coalesce(basket, {day}, '{table.tag}') AS basket,
            CASE WHEN fault = 'time' THEN written END AS written
        ) FROM (
            SELECT *, {fault} AS fault, basket NOT NULL AS has_basket
            FROM (SELECT cells.*, {time} AS time FROM {source}));
        DROP TABLE raw;
        CREATE OR REPLACE VIEW purchases AS SELECT *{blanks} FROM checked WHERE fault IS NULL""")
    if are_sales and "basket" in at:
        marks.mark_headings(table)
    faults = "SELECT fault, count(*) FROM checked WHERE fault NOT NULL GROUP BY 1 ORDER BY 1"
    for fault, count in table.run(faults):
        if fault in _SKIPS:
            table.sheet.tell(f"skipped {count:,} rows {_SKIPS[fault]}")
        elif fault == "rounded":
            table.sheet.tell(f"{count:,} rows are rejected, since a spreadsheet rounded their ids")
    if are_sales and "guest" in signs:
        marks.forget_guests(table)
    ((rows,),) = table.run("SELECT max(row) FROM checked")
    if table.header and rows and (inside := table.sheet.lines - rows) > 0:
        table.sheet.tell(f"{inside:,} lines are inside quoted cells, and are not rows")


def _fault(table: ItemTable, has_rounded: bool) -> str:
    """SQL for the name of a row's first fault, or NULL."""
    at = table.columns.at
    settings = table.sheet.reading.settings
    on_timeline = settings.subjects.is_timeline
    before = {"item": table.columns.qualifier}
    named = [role for role in _IDS if role in at and table.header]
    headings = [f"{r} = {literal(before.get(r, '') + table.header[at[r]])}" for r in named]
    is_none = f"regexp_matches(quantity, {literal(_NO_PURCHASE)})" if "quantity" in at else "false"
    if "amount" in at and "quantity" not in at:
        is_none = matches("quantity", NEGATIVE)
    faults = {
        "total": "is_total",
        "dashes": "contains(item, '--') AND trim(concat(item, subject, basket), ':-') = ''",
        "overflow": "overflows",
        "void": "is_voided OR action = 'void'",
        "not-occurred": "occurred" in at and "upper(occurred) = 'N'",
        "header": " AND ".join(headings),
        "look": "action = 'look'",
        "item": "item IS NULL",
        "rounded": has_rounded and " OR ".join(matches(role, ROUNDED) for role in _IDS),
        "owner": "subject IS NULL AND basket IS NULL",
        "subject": on_timeline and "subject" in at and "subject IS NULL",
        "time": "written IS NOT NULL AND time IS NULL",
        "undated": on_timeline and not at.keys().isdisjoint(_TIMES) and "time IS NULL",
        "length": " OR ".join(f"strlen({role}) > {settings.records.max_id_bytes}" for role in _IDS),
        "return": f"action = 'return' OR action <> 'remove' AND {is_none}",
    }
    cases = " ".join(f"WHEN {test} THEN '{name}'" for name, test in faults.items() if test)
    return f"CASE {cases} END"


def bad_rows(table: ItemTable) -> Iterator[tuple[Refusal | Skipped, Original]]:
    """The rows that `load` found faulty, as they were written. Skips and blanks are not."""
    query = f"SELECT row, fault, written FROM checked WHERE fault NOT IN {(*_SKIPS,)} ORDER BY row"
    rows = enumerate(table.sheet.rows(), 1)
    for number, fault, written in table.stream(query):
        cells = next((cells for at, cells in rows if at == number), ["?"])
        if any(cell.strip() for cell in cells):
            verdict = _FAULTS[fault]
            if isinstance(verdict, Refusal):
                verdict = Refusal(verdict.reason, verdict.detail.format(repr(written)[:40]))
            place = (number, cells) if table.header else (int(cells[0]), cells[1:])
            yield verdict, table.sheet.original(*place)


def _read_cells(table: ItemTable) -> set[str]:
    """The columns that have a role, tidied. Few values need it, so each distinct one is checked.

    Returns the `_SIGNS` that were seen.
    """
    sheet = table.sheet
    are_codes = not sheet.reading.profile.rows_are_sales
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
        if role not in (*_IDS, *_TIMES):
            continue
        signs |= {sign for sign, pattern in _SIGNS.items() if count(pattern)}
        # A word for nobody merges no shoppers if it is on one row, so there it may stay.
        is_nothing = matches(column, NOTHING)
        if (words := count(NOTHING)) and count(".*[0-9@].*") >= 0.9 * (count(".+") - words):
            least = int(role == "subject" and not are_codes)
            table.run(f"""UPDATE raw SET {column} = NULL
                WHERE {is_nothing} AND (SELECT count_if({is_nothing}) FROM raw) > {least}""")
        # 17850.0 is 17850, unless the column has other decimals.
        whole = whole_number(are_codes and role == "item")
        if role in _IDS and 0 < count(whole) == count(DECIMAL):
            table.run(rf"UPDATE raw SET {column} = regexp_replace({column}, '{whole}', '\1')")
    return signs


def _clipped(column: str, longest: int) -> str:
    """SQL for `Sheet.clipped`. Composing accents takes quadratic time, so this comes before."""
    trimmed = f"trim(replace({column}, chr(160), ' '), {_SPACES})"
    return f"""CASE WHEN strlen({column}) <= {longest} THEN {column}
        WHEN length({trimmed}) <= {longest} THEN {trimmed}
        ELSE left({trimmed}, {longest}) || '…' END"""


def _by_role(table: ItemTable, has_totals: bool) -> str:
    """SQL that selects a column for every role, NULL where the table has none."""
    cell = {role: f"c{at}" for role, at in table.columns.at.items()}
    is_total = marks.total_sql(cell) if has_totals else "false"
    if "amount" in cell:
        cell.setdefault("quantity", cell["amount"])
    if cell.keys() >= {"clock", "time"}:  # A spreadsheet gives a date its own midnight.
        day = f"regexp_replace({cell['time']}, '[T ]00:00(:00)?$', '')"
        is_apart = f"NOT contains({day}, ':') AND contains({cell['clock']}, ':')"
        clock = rf"regexp_replace({cell['clock']}, '^[\d-]{{10}}[T ]', '')"
        cell["time"] = f"CASE WHEN {is_apart} THEN {day} || ' ' || {clock} ELSE {cell['time']} END"
    times = [cell[role] for role in ("exact_time", "time", "noted") if role in cell]
    cell["written"] = f"coalesce({', '.join(times) or 'NULL::VARCHAR'})"
    if table.columns.category:  # OMOP's concept 0 is "no matching concept".
        uncoded = "'0'" if table.columns.is_omop else f"'NA', '{UNCODED}'"
        stand_in = cell.get("stand_in", "NULL")
        coded = f"CASE WHEN {cell['item']} NOT IN ({uncoded}) THEN {cell['item']} END"
        cell["item"] = f"coalesce({coded}, {stand_in})"
        if qualifier := table.columns.qualifier:
            cell["name"] = f"{literal(qualified_name(qualifier, ''))} || {cell['item']}"
            cell["item"] = f"{literal(qualifier)} || {cell['item']}"
        is_text = f"{table.columns.is_verbatim} OR {coded} IS NULL"
        cell["category"] = f"if({is_text}, '{WITHOUT_CODE}', '') || '{table.columns.category}'"
    roles = *_IDS, *_OPTIONAL, "written", "elapsed", "occurred"
    selected = (f'{cell.get(role, "NULL::VARCHAR")} AS "{role}"' for role in roles)
    return f"{', '.join(selected)}, {is_total} AS is_total"


def _carried_down(table: ItemTable) -> str:
    """An order's later rows may leave its own fields blank."""
    cells = "as_written"
    if "action" in table.columns.at:  # In a log, a view has no order of its own or of another.
        return cells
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
    query = f"""SELECT DISTINCT dmy // {_DAY} * {_DAY}, mdy // {_DAY} * {_DAY}
        FROM times WHERE dmy IS DISTINCT FROM mdy"""
    if not (days := [Readings(*each) for each in table.run(query)]):
        return "dmy"
    heading = table.header[table.columns.at["time"]] if table.header else "time"
    column = f'{table.sheet.name}: "{heading}"'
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
