"""`nextevent rules`: lists association rules. Given `--state`, it only reads."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import astuple

from nextevent.cli.display import console, print_json, printable, progress, table, tell, write_csv
from nextevent.cli.options import FILES_HELP, AsJson, with_settings
from nextevent.errors import InputError
from nextevent.settings import (
    FileSettings,
    Limits,
    ModelSettings,
    RecordSettings,
    Settings,
    SubjectSettings,
)

if TYPE_CHECKING:
    from nextevent.core.population.counts import PairCounts
    from nextevent.research.studies.listing import ListedRule, RuleQuery
    from nextevent.runtime.embedded.runtime import Embedded

_HEADINGS = "if", "then", "together", "support", "confidence", "adjusted_confidence", "lift"
_PLOTTED_KS, _PLOTTED_RULES = (0.0, 10.0, 50.0), 1000


class Order(StrEnum):
    ADJUSTED_CONFIDENCE = "adjusted-confidence"
    CONFIDENCE = "confidence"
    LIFT = "lift"
    TOGETHER = "together"


@with_settings(
    SubjectSettings,
    RecordSettings,
    Limits,
    FileSettings,
    also=("k", "directed", "catalogue", "max_partners"),
    stored="uses",
)
def rules(
    settings: Settings,
    files: Annotated[list[Path] | None, typer.Argument(help=FILES_HELP)] = None,
    state: Annotated[Path | None, typer.Option(help="Read this embedded state instead.")] = None,
    subject: Annotated[str | None, typer.Option(help="Default: the whole population.")] = None,
    left: Annotated[str | None, typer.Option("--if", help="Only rules from this item.")] = None,
    right: Annotated[str | None, typer.Option("--then", help="Only rules for this item.")] = None,
    sort: Order = Order.ADJUSTED_CONFIDENCE,
    limit: Annotated[int | None, typer.Option(min=1, help="Default: 20, or all for --out.")] = None,
    min_together: Annotated[int, typer.Option(min=1, help="The least #(a and b).")] = 1,
    out: Annotated[Path | None, typer.Option(help="Write them to this CSV file.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Plot support against rank here.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the rules of one subject or of the population, from files or from state."""
    from nextevent.cli.compiling import telling_of_compiling
    from nextevent.io.files import input_files
    from nextevent.research.studies import plots
    from nextevent.research.studies.listing import RuleQuery, strongest
    from nextevent.runtime.embedded.runtime import Embedded

    if bool(files) == bool(state) or settings.ranking.k == "auto":
        raise InputError("Give either files or --state, and a number for --k.")
    if out and out.resolve() in [file.resolve() for file in files or ()]:
        raise InputError(f"{out} is one of the files to be read. Give --out another name.")
    if plot:
        plots.check_can_plot(plot)
    # Rules come from the counts, so whichever models the state serves need not be loaded.
    prior = "collaborative" if subject is None else "none"
    settings = settings.changed(model=ModelSettings().model, prior=prior, shadow=(), arm=())
    with (
        telling_of_compiling(),
        Embedded(settings, state, "reading" if state else "batch") as runtime,
    ):
        settings = runtime.engine.settings  # With those that the state has stored.
        if subject is not None and settings.subjects.profile == "clinical":
            raise InputError("One patient backs no rule that may be shown. Leave out --subject.")
        for file in input_files(files or (), settings.inputs):
            with progress(file.name, file.size) as advance:
                for batch in file.batches(tell):
                    runtime.process(batch)
                    advance(file.bytes_read, "")
        engine = runtime.engine
        listings = engine.catalogue.listings
        names = {item: each.name for item, each in listings.items() if each.name}
        items = engine.vocabulary.number_of
        counts = _counts_of(runtime, subject)
        _check_enough_patients(counts.view.baskets, settings.subjects.least_backing)
        find = partial(strongest, counts, engine)
        k = ModelSettings().k if settings.ranking.k == "auto" else settings.ranking.k
        assert k != "auto"
        query = RuleQuery(
            k,
            sort.value,
            limit or (2**62 if out else 20),
            max(min_together, settings.subjects.least_backing),
            _item_called(left, names, items),
            _item_called(right, names, items),
        )
        listed = find(query)
        if plot:
            ranked = query._replace(order="adjusted-confidence", limit=limit or _PLOTTED_RULES)
            supports = {
                k: [rule.together for rule in find(ranked._replace(k=k))] for k in _PLOTTED_KS
            }
            plots.plot_support_by_rank(supports, subject or "The population", plot)
    if not listed:
        tell(_why_none(query))
    if out:
        write_csv(out, *_as_rows(listed, names, settings.subjects.least_backing > 1))
        tell(f"Wrote {len(listed):,} rules to {out}.")
    if as_json:
        print_json({"rules": listed})
    elif listed and not out:
        shown = table(*(each.replace("_confidence", "") for each in _HEADINGS), numbers=range(2, 7))
        for if_, then, together, support, *rates, at_least in map(astuple, listed):
            both = f"{'at least ' * at_least}{together:,}"
            numbers = both, f"{support:,}", *(f"{rate:.3f}" for rate in rates)
            shown.add_row(*(printable(names.get(item, item)) for item in (if_, then)), *numbers)
        console().print(shown)


def _check_enough_patients(patients: int, least: int) -> None:
    """An empty table would say that the data has no rules."""
    if least > 1 and patients < 2 * least:
        raise InputError(
            f"No rule can be shown of fewer than {2 * least} patients: it needs {least} who had "
            "its outcome, and as many who did not. Give more data, or lower --min-subjects."
        )


def _as_rows(
    listed: list["ListedRule"], names: Mapping[str, str], has_floor: bool
) -> tuple[list[str], list[list[object]]]:
    """The headings and the rows of the CSV file."""
    headings = [*_HEADINGS, *["if_name", "then_name"] * bool(names), *["at_least"] * has_floor]
    rows = []
    for rule in listed:
        *figures, at_least = astuple(rule)
        own_names = [names.get(rule.if_), names.get(rule.then)] if names else []
        rows.append([*figures, *own_names, *[at_least] * has_floor])
    return headings, rows


def _counts_of(runtime: "Embedded", subject: str | None) -> "PairCounts":
    """The stored population's, if they will do. They can be read while the runtime is open."""
    from nextevent.core.population.updates import CountUpdate
    from nextevent.research.studies.listing import counted
    from nextevent.state import codec

    engine = runtime.engine
    statistic = engine.rule_statistic
    if subject is not None:
        if not (found := runtime.shard.cache.for_reading(subject)).exists:
            raise InputError(f"There is no subject {subject!r}. Check --subject.")
        baskets = (CountUpdate(basket.items) for basket in found.history)
        return counted(baskets, engine)
    if runtime.shard.recounter.complete & statistic.bit:
        return runtime.shard.population.counts
    store = runtime.store
    subjects = codec.subjects_in(store.scan(codec.SUBJECTS), store.get, engine.vocabulary)
    updates = chain.from_iterable(map(engine.domain.count_updates, subjects))
    return counted(updates, engine)


def _item_called(text: str | None, names: Mapping[str, str], items: Collection[str]) -> str | None:
    """By its id, or else by its display name or its id in any case."""
    if text is None or text in items:
        return text
    called = chain(names.items(), zip(items, items, strict=True))
    return next((item for item, name in called if name.casefold() == text.casefold()), text)


def _why_none(query: "RuleQuery") -> str:
    """It does not say whether an item is known, which could tell of a single patient."""
    reason = f"No rule has a count of {query.min_together:,} or more"
    if query.left is None and query.right is None:
        return f"{reason}."
    return f"{reason} and matches. --if and --then take an item's whole id or name."
