"""The parts of the report's page, as a tree of elements, so that users' text always stays text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

Child = Element | str | None


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """In an attribute's name, `_` stands for `-`, and a last one is dropped, as in `class_`."""
    names = (each.rstrip("_").replace("_", "-") for each in attributes)
    element = Element(name, dict(zip(names, map(str, attributes.values()), strict=True)))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def section(title: str, *children: Child) -> Element:
    return tag("section", tag("h2", title), *children)


def note(*children: Child) -> Element:
    return tag("p", *children, class_="quiet")


def table(headings: Sequence[str], rows: Iterable[Sequence[Child]], texts: int = 1) -> Element:
    """The first `texts` columns hold words, and the rest figures. On a phone each row is a card."""

    def kind(column: int) -> str:
        return "text" if column < texts else "figure"

    head = (tag("th", each, scope="col", class_=kind(n)) for n, each in enumerate(headings))
    body = (
        tag(
            "tr",
            *(
                tag("td", each, class_=kind(n), data_label=headings[n])
                for n, each in enumerate(row)
            ),
        )
        for row in rows
    )
    return tag("table", tag("thead", tag("tr", *head)), tag("tbody", *body))


def percent(share: float) -> str:
    return f"{share:.1%}"


def points(difference: float) -> str:
    """
    >>> points(0.0123), points(-0.00001)
    ('+1.2', '+0.0')
    """
    return f"{round(100 * difference, 1) + 0.0:+.1f}".replace("-", "\N{MINUS SIGN}")
