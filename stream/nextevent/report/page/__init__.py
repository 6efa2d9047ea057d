"""The page of `nextevent report`: one HTML file that loads nothing and runs no script.

It opens with the answer, and then gives the evidence. Every figure is one of the trial's.

It is made to be mailed. So the only text of the input's that reaches it is the names of items:
never a file's name, a reader's note or why a record was rejected, any of which can name a person.
"""

from importlib.resources import files
from xml.etree.ElementTree import tostring

from nextevent.report.advice import advice_for
from nextevent.report.page import evidence, verdict
from nextevent.report.page.elements import tag
from nextevent.report.page.terms import Terms
from nextevent.report.run import Trial
from nextevent.timelines.reports.wording import CAUTION

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page_of(trial: Trial, notes: list[str]) -> bytes:
    """`notes` are what the readers told of the files. None is quoted."""
    terms = Terms.of(trial.settings)
    advice = advice_for(trial)
    title = f"nextevent on your {terms.subjects}' history"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", (files(__name__) / "style.css").read_text(encoding="utf-8")),
    )
    main = tag(
        "main",
        tag("h1", title),
        tag("p", CAUTION, class_="caution") if terms.is_clinical else None,
        verdict.answer(trial, advice, terms),
        verdict.models(trial, terms),
        evidence.learning_curve(trial, terms),
        evidence.kinds_of_item(trial, terms),
        evidence.calibration(trial, terms),
        evidence.placements(trial),
        evidence.samples(trial, terms),
        evidence.rules(trial, terms),
        verdict.how_to_start(trial, advice),
        evidence.what_was_read(trial, terms, notes),
    )
    text = tostring(tag("html", head, tag("body", main), lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{text}\n".encode(errors="replace")
