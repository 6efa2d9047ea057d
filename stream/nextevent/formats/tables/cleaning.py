"""Loads a table into DuckDB as the view `purchases`: row, subject, basket, item, time and more.

Each step that few files need is added only when a count shows that this one does.
"""

from collections.abc import Callable, Iterator
from itertools import chain, compress

from nextevent.errors import InputError
from nextevent.events import Original, Refusal, Skipped
from nextevent.formats.profile import reading_profile
from nextevent.formats.qualifiers import qualified_name
from nextevent.formats.scratch import Scratch, literal, matches
from nextevent.formats.tables import marks
from nextevent.formats.tables.actions import NEGATIVE
from nextevent.formats.tables.columns import NOT_OCCURRED, UNCODED
from nextevent.formats.tables.layouts.layout import ItemTable
from nextevent.formats.tables.sheets import BLANKS
from nextevent.formats.tables.values import AS_TEXT, ROUNDED, TOTAL
from nextevent.formats.times import read_time
from nextevent.settings import InputSettings

_IDS = "subject", "basket", "item"
_ROLES = *_IDS, "written", "position", "quantity", "name", "category", "occurred", "turn"
_UNTIDY = r"""'^\s|\s$|[^ -~]|^="'"""
_SPACES = "' ' || chr(0) || chr(9) || chr(10)"
# The few files that have such texts in a column take a further step.
_SIGNS = {
    "total": f"(.* )?{TOTAL}( .*)?",
    "rounded": ROUNDED,
    "guest": marks.GUEST,
    "whole": r"\d+[.,]00?",
}
_SKIPS = {
    "return": "as returns, with a quantity of 0 or less or marked so",
    "void": "as voided or cancelled",
    "total": "as totals",
    "dashes": "of dashes",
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


def load(
    table: ItemTable, scratch: Scratch, settings: InputSettings, tell: Callable[[str], None]
) -> None:
    """Create `checked`, which has every row and its fault, and `purchases`, those with none."""
    signs = _read_cells(table, scratch)
    are_sales = reading_profile(settings.subjects).rows_are_sales
    action = marks.action_sql(table, scratch, tell) if are_sales else "'purchase'"
    scratch.run(f"""CREATE OR REPLACE VIEW as_written AS
        SELECT row, overflows, {_by_role(table, "total" in signs)}, {action} AS action,
            {marks.voided_sql(table)} AS is_voided FROM raw""")
    cells = "as_written" if settings.subjects.is_timeline else _carried_down(table, scratch)
    if table.columns.marks_first_rows:
        voided = "SELECT basket FROM as_written WHERE is_voided AND basket NOT NULL"
        cells = f"(SELECT * REPLACE (is_voided OR basket IN ({voided}) AS is_voided) FROM {cells})"
    scratch.run(f"CREATE OR REPLACE VIEW cells AS FROM {cells}")
    timed = "SELECT *, NULL::BIGINT AS time FROM cells"
    if "time" in table.columns.at:
        order = _read_times(table, scratch, settings, tell)
        timed = f"SELECT cells.*, {order} AS time FROM cells LEFT JOIN times USING (written)"
    day = "strftime(make_timestamp(1000 * time), '%Y-%m-%d')"
    fault = _fault(table, settings, "rounded" in signs)
    # Columns that the table lacks would take time to store, so only the view has them.
    given = {*table.columns.at, *(("name", "category") if table.columns.category else ())}
    absent = [role for role in ("position", "name", "category", "turn") if role not in given]
    blanks = "".join(f', NULL::VARCHAR AS "{role}"' for role in absent)
    absent += [] if "action" in given else ["action", "has_basket"]
    unused = ", ".join(["overflows", "quantity", "occurred", "is_total", "is_voided", *absent])
    scratch.run(f"""
        CREATE OR REPLACE TABLE checked AS SELECT * EXCLUDE ({unused}) REPLACE (
            coalesce(subject, 'anonymous-{table.tag}-' || basket) AS subject,
            coalesce(basket, {day}, '{table.tag}') AS basket,
            CASE WHEN fault = 'time' THEN written END AS written
        ) FROM (SELECT *, {fault} AS fault, basket NOT NULL AS has_basket FROM ({timed}));
        DROP TABLE raw;
        CREATE OR REPLACE VIEW purchases AS SELECT *{blanks} FROM checked WHERE fault IS NULL""")
    ((rows,),) = scratch.run("SELECT max(row) FROM checked")
    faults = scratch.run("SELECT fault, count(*) FROM checked WHERE fault NOT NULL GROUP BY 1")
    name = table.sheet.name
    lines = table.sheet.lines
    for fault, count in sorted(faults):
        if fault in _SKIPS:
            tell(f"{name}: skipped {count:,} rows {_SKIPS[fault]}")
        elif fault == "rounded":
            tell(f"{name}: {count:,} rows are rejected, since a spreadsheet rounded their ids")
    if are_sales and "subject guest" in signs and "basket" in table.columns.at:
        marks.forget_guests(table, scratch, tell)
    if table.header and (inside := lines - (rows or lines)) > 0:
        tell(f"{name}: {inside:,} lines are inside quoted cells, and are not rows")


def _fault(table: ItemTable, settings: InputSettings, has_rounded: bool) -> str:
    """SQL for the name of a row's first fault, or NULL."""
    at = table.columns.at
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
        "undated": on_timeline and "time" in at and "written IS NULL",
        "length": " OR ".join(f"strlen({role}) > {settings.records.max_id_bytes}" for role in _IDS),
        "return": f"action = 'return' OR action <> 'remove' AND {is_none}",
    }
    cases = " ".join(f"WHEN {test} THEN '{name}'" for name, test in faults.items() if test)
    return f"CASE {cases} END"


def bad_rows(table: ItemTable, scratch: Scratch) -> Iterator[tuple[Refusal | Skipped, Original]]:
    """The rows that `load` found faulty, as they were written. Skips and blanks are not."""
    query = f"SELECT row, fault, written FROM checked WHERE fault NOT IN {(*_SKIPS,)} ORDER BY row"
    rows = enumerate(table.sheet.rows(), 1)
    for number, fault, written in chain.from_iterable(scratch.stream(query)):
        cells = next((cells for at, cells in rows if at == number), ["?"])
        if any(cell.strip() for cell in cells):
            verdict = _FAULTS[fault]
            if isinstance(verdict, Refusal):
                verdict = Refusal(verdict.reason, verdict.detail.format(repr(written)[:40]))
            place = (number, cells) if table.header else (int(cells[0]), cells[1:])
            yield verdict, table.sheet.original(*place)


def _read_cells(table: ItemTable, scratch: Scratch) -> set[str]:
    """The columns that have a role, tidied. Few values need it, so each distinct one is checked.

    Returns the `_SIGNS` that were seen, each alone and after its role.
    """
    sheet = table.sheet
    used = [
        f"{_clipped(f'c{at}', sheet.longest_cell)} AS c{at}" for at in table.columns.at.values()
    ]
    scratch.run(f"""CREATE OR REPLACE TABLE raw AS
        SELECT ordinality AS row, trim(c{table.width}) <> '' AS overflows, {", ".join(used)}
        FROM {sheet.as_sql(table.width + 1)} WHERE ordinality > {table.first}""")
    signs = set()
    for role, at in table.columns.at.items():
        scratch.run(f"CREATE OR REPLACE TABLE texts AS SELECT DISTINCT c{at} AS text FROM raw")
        if scratch.run(f"FROM texts WHERE regexp_matches(text, {_UNTIDY}) LIMIT 1"):
            tidied = f"nfc_normalize(trim(replace(text, chr(160), ' '), {_SPACES}))"
            tidied = rf"regexp_replace({tidied}, {literal(AS_TEXT)}, '\1')"
            scratch.run(f"""
                UPDATE raw SET c{at} = CASE WHEN {tidied} NOT IN {BLANKS} THEN {tidied} END
                FROM texts WHERE c{at} = text AND text <> {tidied};
                UPDATE texts SET text = {tidied}""")
        if role in (*_IDS, "time"):
            signs |= {each for sign in _signs_in(scratch) for each in (sign, f"{role} {sign}")}
        if role in _IDS and f"{role} whole" in signs:
            _mend_whole_numbers(f"c{at}", scratch)
    return signs


def _signs_in(scratch: Scratch) -> Iterator[str]:
    """Those that `texts` shows. Most columns show none, which one search settles."""
    any_sign = matches("text", "|".join(f"(?:{each})" for each in _SIGNS.values()))
    if scratch.run(f"FROM texts WHERE {any_sign} LIMIT 1"):
        tests = (f"bool_or({matches('text', each)})" for each in _SIGNS.values())
        yield from compress(_SIGNS, *scratch.run(f"SELECT {', '.join(tests)} FROM texts"))


def _clipped(column: str, longest: int) -> str:
    """SQL for `Sheet.clipped`. Composing accents takes quadratic time, so this comes before."""
    trimmed = f"trim(replace({column}, chr(160), ' '), {_SPACES})"
    return f"""CASE WHEN strlen({column}) <= {longest} THEN {column}
        WHEN length({trimmed}) <= {longest} THEN {trimmed}
        ELSE left({trimmed}, {longest}) || '…' END"""


def _mend_whole_numbers(column: str, scratch: Scratch) -> None:
    """17850.0 is 17850, unless the column has other decimals, as diagnosis codes do."""
    whole = r"'^(\d+)[.,]00?$'"
    decimal = r"'^\pL?\d+[.,]\d+$'"
    ((wholes, decimals),) = scratch.run(
        f"SELECT count_if(text ~ {whole}), count_if(text ~ {decimal}) FROM texts"
    )
    if wholes and wholes == decimals:
        scratch.run(rf"UPDATE raw SET {column} = regexp_replace({column}, {whole}, '\1')")


def _by_role(table: ItemTable, has_totals: bool) -> str:
    """SQL that selects a column for every role, NULL where the table has none."""
    cell = {role: f"c{at}" for role, at in table.columns.at.items()}
    is_total = marks.total_sql(cell) if has_totals else "false"
    if "amount" in cell:
        cell.setdefault("quantity", cell["amount"])
    if "time" in cell:
        cell["time"] = f"nullif({cell['time']}, 'NA')"
    if "clock" in cell:  # A spreadsheet gives a date its own midnight.
        day = f"regexp_replace({cell['time']}, '[T ]00:00(:00)?$', '')"
        is_apart = f"NOT contains({day}, ':') AND contains({cell['clock']}, ':')"
        clock = rf"regexp_replace({cell['clock']}, '^[\d-]{{10}}[T ]', '')"
        cell["time"] = f"CASE WHEN {is_apart} THEN {day} || ' ' || {clock} ELSE {cell['time']} END"
    if "exact_time" in cell:
        cell["time"] = f"coalesce(nullif({cell['exact_time']}, 'NA'), {cell['time']})"
    if "noted" in cell:
        cell["time"] = f"coalesce({cell['time']}, nullif({cell['noted']}, 'NA'))"
    if table.columns.category:  # OMOP's concept 0 is "no matching concept".
        uncoded = "'0'" if table.columns.is_omop else f"'NA', '{UNCODED}'"
        stand_in = cell.get("stand_in", "NULL")
        coded = f"CASE WHEN {cell['item']} NOT IN ({uncoded}) THEN {cell['item']} END"
        cell["item"] = f"coalesce({coded}, {stand_in})"
        if qualifier := table.columns.qualifier:
            cell["name"] = f"{literal(qualified_name(qualifier, ''))} || {cell['item']}"
            cell["item"] = f"{literal(qualifier)} || {cell['item']}"
        cell["category"] = literal(table.columns.category)
    cell["written"] = cell.get("time", "NULL::VARCHAR")
    roles = (f'{cell.get(role, "NULL::VARCHAR")} AS "{role}"' for role in _ROLES)
    return f"{', '.join(roles)}, {is_total} AS is_total"


def _carried_down(table: ItemTable, scratch: Scratch) -> str:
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
        if has_columns and scratch.run(f"FROM {cells} WHERE {is_blank} LIMIT 1"):
            above = f"last_value({role} IGNORE NULLS) OVER ({within} ORDER BY row)"
            filled = f"CASE WHEN {is_blank} THEN {above} ELSE {role} END"
            cells = f"(SELECT * REPLACE ({filled} AS {role}) FROM {cells})"
    return cells


def _read_times(
    table: ItemTable, scratch: Scratch, settings: InputSettings, tell: Callable[[str], None]
) -> str:
    """Each distinct time is read once, in both orders. Returns the reading that holds."""
    partial = (
        bool(table.columns.category) or reading_profile(settings.subjects).allows_partial_dates
    )
    path = scratch.new_path()
    scratch.run("""CREATE OR REPLACE TABLE texts AS
        SELECT DISTINCT written FROM cells WHERE written IS NOT NULL""")
    with path.open("w") as file:
        for rows in scratch.stream("FROM texts"):
            readings = (read_time(text, partial) for (text,) in rows)
            file.writelines(f"{day_first},{month_first}\n" for day_first, month_first in readings)
    scratch.run(f"""CREATE OR REPLACE TABLE times AS FROM texts POSITIONAL JOIN read_csv(
        {literal(path)}, columns = {{'dmy': 'BIGINT', 'mdy': 'BIGINT'}},
        nullstr = 'None', auto_detect = false, header = false)""")
    return settings.files.date_order or _date_order(table, scratch, tell)


def _date_order(table: ItemTable, scratch: Scratch, tell: Callable[[str], None]) -> str:
    """Day-first or month-first, for the whole column. Raises if it matters and is unclear."""
    ((only_day, only_month, either),) = scratch.run("""
        SELECT min(written) FILTER (dmy IS NOT NULL AND mdy IS NULL),
            min(written) FILTER (mdy IS NOT NULL AND dmy IS NULL),
            min(written) FILTER (dmy <> mdy) FROM times""")
    if not (only_day or only_month or either):
        return "dmy"
    heading = table.header[table.columns.at["time"]] if table.header else "time"
    column = f'{table.sheet.name}: "{heading}"'
    if only_day and only_month:
        raise InputError(
            f"{column} has day-first and month-first dates ({only_day}, {only_month}). "
            "Mend it, or pass --date-order dmy or mdy to reject the others."
        )
    if only_day or only_month:
        tell(f"{column} is {'day' if only_day else 'month'}-first")
        return "dmy" if only_day else "mdy"
    if scratch.run(
        "FROM times WHERE dmy IS NOT NULL QUALIFY mdy < lag(mdy) OVER (ORDER BY dmy) LIMIT 1"
    ):
        raise InputError(
            f"{column} can be day-first or month-first ({either}), and the order differs. "
            "Pass --date-order dmy or mdy."
        )
    tell(f"{column} was taken as day-first; month-first would give the same order")
    return "dmy"
