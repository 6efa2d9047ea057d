"""The sentences that tell a clinician what stands behind a listed event."""

from collections.abc import Callable

from nextevent.timelines.records import Alongside, Because, Recommendation, percent

CAUTION = (
    "This is an association in past records. It is not a diagnosis, a cause or advice, "
    "and nextevent is not a validated medical device."
)
_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}


def one_line(text: str) -> str:
    r"""A user's text without line breaks, control characters or marks that reorder it.

    >>> one_line(" Dry\n\u202ecough")
    'Dry cough'
    """
    printable = "".join(each if each.isprintable() else " " for each in text)
    return " ".join(printable.split()) or "(unnamed)"


def name_of(entry: Recommendation) -> str:
    return one_line(entry.name or entry.item)


def span(duration: str) -> str:
    """
    >>> span("30d"), span("1y")
    ('30 days', '1 year')
    """
    number = int(duration[:-1])
    return f"{number} {_UNITS[duration[-1]]}{'s' if number > 1 else ''}"


def _at_least(because: Because) -> str:
    return "at least " if because.at_least else ""


def counts_in_words(counts: Because | Alongside, because: Because) -> str:
    """`counts` are the explanation's own, or a part of it."""
    return f"{_at_least(because)}{counts.together:,} of {counts.support:,} patients"


def evidence(
    entry: Recommendation, horizon: str | None, quote: Callable[[str], str] = one_line
) -> list[str]:
    """The counts, the base rate and the risk, a sentence each. Names pass through `quote`."""
    because = entry.because
    counts = counts_in_words(because, because).capitalize()
    if because.if_:
        causes = " and ".join(map(quote, because.if_names or because.if_))
        within = f" within {span(horizon)}" if horizon else ""
        sentences = [f"{counts} who had {causes}, and had not had this, went on to it{within}."]
    elif because.alongside:
        sentences = [f"{counts} had this."]
    else:
        sentences = [f"{counts} had this. Nothing in this patient's record points to it."]
    if both := because.alongside:
        sentences.insert(
            0,
            f"{counts_in_words(both, because).capitalize()} who had "
            f"{quote(both.name or both.item)} also had this, before or after.",
        )
    if because.base_rate is not None:
        share = f"{_at_least(because)}{percent(because.base_rate)}"
        sentences.append(f"Base rate: {share} of all patients ever had it.")
    if horizon and (risk := entry.risk_in_words()):
        after = f" after {entry.as_of:%Y-%m-%d}" if entry.as_of else ""
        sentences.append(f"Risk of a first occurrence in the {span(horizon)}{after}: {risk}.")
    else:
        sentences.append("No risk is estimated: these counts are not this patient's chance.")
    return sentences
