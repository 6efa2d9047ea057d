"""Words that make a code another item: an allergy to a drug is not the drug.

An item has one name and one category, whichever record brought it. So where a code can mean two
things, the second has a qualifier before it, as in `allergy:rxnorm|7980`.
"""

_NAMES = {
    "allergy:": "Allergy: {}",
    "history:": "History of {}",
    "high:": "{}: high",
    "low:": "{}: low",
    "abnormal:": "{}: abnormal",
}
ALLERGY, HISTORY, HIGH, LOW, ABNORMAL = _NAMES


def qualified_name(qualifier: str, name: str) -> str:
    return _NAMES[qualifier].format(name)


def split_qualifier(item: str) -> tuple[str, str]:
    """The qualifier, which may be empty, and the code.

    >>> split_qualifier("high:http://loinc.org|2345-7"), split_qualifier("urn:oid:1|7")
    (('high:', 'http://loinc.org|2345-7'), ('', 'urn:oid:1|7'))
    """
    word, colon, code = item.partition(":")
    return (word + colon, code) if word + colon in _NAMES else ("", item)


def codes_within(item: str) -> list[str]:
    """Those that it is made of, unless it is a plain code.

    >>> codes_within("high:ln|1"), codes_within("ln|1=sct|2"), codes_within("ln|1")
    (['ln|1'], ['ln|1', 'sct|2'], [])
    """
    codes = split_qualifier(item)[1].split("=")
    return [] if codes == [item] else codes
