"""What the columns of OMOP's and SDTM's tables of events mean.

A table is known by its item's column. A row gives the same event whether it comes in a table, which
`cells_sql` reads, or alone, which `item_in` does.
"""

from nextevent.core.events import Skipped
from nextevent.io.feeds.fields import lacking
from nextevent.io.format import Fields
from nextevent.io.scratch import literal
from nextevent.io.tables.columns import Columns
from nextevent.timelines.names.wordings import WITHOUT_CODE
from nextevent.timelines.sources.qualifiers import HISTORY, qualified_name

NOT_OCCURRED = Skipped("other-event", "SDTM row: did not occur")
NOT_KNOWN = Skipped("other-event", "SDTM row: not known to have occurred")
# A trial asks about some terms by name, and records a row whatever the answer, or if it got none.
_QUESTIONS = {"occurred": "occur", "asked": "presp", "unanswered": "stat"}
_NO = ["N", "NO"]
_UNKNOWN = ["U", "UNK", "UNKNOWN"]
# By the item's column: the category, and the column that stands in for it where nothing was coded.
# A table with no such column has only terms as they were reported, which are free text.
_TABLES = {
    "conditionconceptid": ("condition", "conditionsourcevalue"),
    "drugconceptid": ("medication", "drugsourcevalue"),
    "procedureconceptid": ("procedure", "proceduresourcevalue"),
    "aedecod": ("condition", "aeterm"),
    "aeterm": ("condition", ""),
    "mhdecod": ("history", "mhterm"),
    "mhterm": ("history", ""),
    "cmdecod": ("medication", "cmtrt"),
    "cmtrt": ("medication", ""),
}


def is_omop(standard: str) -> bool:
    return standard.endswith("conceptid")


def columns_of(names: list[str], found: dict[str, int]) -> Columns | None:
    """None for any other table. `names` are as `plain` writes them."""
    item, time = (names[found[role]] if role in found else "" for role in ("item", "time"))
    if item not in _TABLES:
        return None
    category, stand_in = _TABLES[item]
    others = {"stand_in": stand_in, "exact_time": f"{time}time"}
    others |= {role: item[:2] + ending for role, ending in _QUESTIONS.items()}
    # History often has no start, but was there by the day on which it was taken.
    if category == "history":
        others["noted" if time not in ("", "mhdtc") else "time"] = "mhdtc"
    at = found | {role: names.index(n) for role, n in others.items() if n and n in names}
    is_era = is_omop(item) and any(name.endswith("eraid") for name in names)
    return Columns(at, item, is_summary=is_era)


def cells_sql(columns: Columns) -> dict[str, str]:
    """The item, its name and its category, from the columns of `raw`."""
    category, stand_in = _TABLES[columns.standard]
    cell = {role: f"c{at}" for role, at in columns.at.items()}
    coded = f"CASE WHEN {cell['item']} NOT IN {_uncoded(columns)} THEN {cell['item']} END"
    item = f"coalesce({coded}, {cell.get('stand_in', 'NULL')})"
    is_text = f"{not stand_in} OR {coded} IS NULL"
    cells = {"item": item, "category": f"if({is_text}, '{WITHOUT_CODE}', '') || '{category}'"}
    if category == "history":  # A term in a patient's history is not an adverse event.
        cells["item"] = f"{literal(HISTORY)} || {item}"
        cells["name"] = f"{literal(qualified_name(HISTORY, ''))} || {item}"
    answers = {role: f"upper(coalesce({cell.get(role, 'NULL')}, ''))" for role in _QUESTIONS}
    occurred, asked, unanswered = answers.values()
    is_blank = f"{asked} = 'Y' AND {occurred} IN ('', 'NA') AND {'occurred' in cell}"
    is_unknown = f"{occurred} IN {_UNKNOWN} OR {unanswered} = 'NOT DONE' OR ({is_blank})"
    return cells | {"is_denied": f"{occurred} IN {_NO}", "is_unknown": is_unknown}


def why_no_event(cells: Fields, columns: Columns) -> Skipped | None:
    """As `is_denied` and `is_unknown` of `cells_sql`, for one row's filled cells by role.

    AE has no --OCCUR, since it holds only what happened, asked for or not.
    """
    occurred, asked, unanswered = (str(cells.get(role, "")).upper() for role in _QUESTIONS)
    if occurred in _NO:
        return NOT_OCCURRED
    is_blank = asked == "Y" and occurred in ("", "NA") and "occurred" in columns.at
    return NOT_KNOWN if occurred in _UNKNOWN or unanswered == "NOT DONE" or is_blank else None


def item_in(cells: Fields, columns: Columns) -> Fields:
    """As `cells_sql`, for one row's filled cells by role. Raises `UnusableError`."""
    category, stand_in = _TABLES[columns.standard]
    is_coded = "item" in cells and str(cells["item"]) not in _uncoded(columns)
    if (item := cells.get("item" if is_coded else "stand_in")) is None:
        raise lacking("concept or term")
    fields = {"item": item, "category": WITHOUT_CODE * (not (is_coded and stand_in)) + category}
    if category == "history":
        return fields | {"item": f"{HISTORY}{item}", "name": qualified_name(HISTORY, str(item))}
    return fields


def _uncoded(columns: Columns) -> list[str]:
    """OMOP's "no matching concept", or what trials write for a term that no dictionary had."""
    return ["0"] if is_omop(columns.standard) else ["NA", "UNCODED"]
