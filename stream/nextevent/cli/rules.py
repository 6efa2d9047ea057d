"""`nextevent rules`: lists association rules. Given `--state`, it only reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from msgspec.structs import astuple

from nextevent.cli.options import EVENTS, FILES, FILES_HELP, LIMITS, AsJson, more, with_settings
from nextevent.cli.outputs import print_json, require_apart, write_csv
from nextevent.display.terminal import batches_of, console, table, tell
from nextevent.errors import InputError
from nextevent.settings import Settings
from nextevent.settings.registry import PAPERS_MODEL

if TYPE_CHECKING:
    from nextevent.research.studies.listing import ListedRule

Order = Literal["adjusted-confidence", "confidence", "lift", "together"]

_OF_RULES = {"k", "directed", "catalogue", "max_partners"}
_HEADINGS = "if", "then", "together", "support", "confidence", "adjusted_confidence", "lift"
_PLOTTED_KS = (0.0, 10.0, 50.0)
_PLOTTED_RULES = 1000


@with_settings(EVENTS | LIMITS | FILES | _OF_RULES, first=("profile",), stored="uses")
def rules(
    settings: Settings,
    files: Annotated[list[Path] | None, typer.Argument(help=FILES_HELP)] = None,
    state: Annotated[Path | None, typer.Option(help="Read this embedded state instead.")] = None,
    subject: Annotated[str | None, typer.Option(help="Default: the whole population.")] = None,
    left: Annotated[str | None, typer.Option("--if", help="Only rules from this item.")] = None,
    right: Annotated[str | None, typer.Option("--then", help="Only rules for this item.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write them to this CSV file.")] = None,
    sort: Annotated[Order, more("The measure to list them by.")] = "adjusted-confidence",
    limit: Annotated[int | None, more("Default: 20, or all for --out.", min=1)] = None,
    min_together: Annotated[int, more("The least #(a and b).", min=1)] = 1,
    plot: Annotated[Path | None, more("Plot support against rank here.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the rules of one subject or of the population, from files or from state."""
    from nextevent.io.files import input_files
    from nextevent.research.studies import plots
    from nextevent.research.studies.listing import RuleQuery, counts_of, item_called, strongest
    from nextevent.runtime.embedded.runtime import Embedded

    if bool(files) == bool(state) or settings.ranking.k == "auto":
        raise InputError("Give either files or --state, and a number for --k.")
    require_apart(out, files or ())
    if plot:
        plots.check_can_plot(plot)
    # Rules come from the counts, so whichever models the state serves need not be loaded.
    prior = "collaborative" if subject is None else "none"
    settings = settings.changed(model=PAPERS_MODEL, prior=prior, shadow=(), arm=())
    use: Literal["reading", "batch"] = "reading" if state else "batch"
    with Embedded(settings, state, use) as runtime:
        engine = runtime.engine
        settings = engine.settings  # With those that the state has stored.
        whose, least = engine.domain.words.subject, engine.domain.terms.least_count
        if subject is not None and engine.domain.guide.is_confidential:
            raise InputError(f"One {whose} backs no rule that may be shown. Leave out --subject.")
        for batch in batches_of(input_files(files or (), settings.inputs)):
            runtime.process(batch)
        counts = counts_of(runtime, subject)
        # An empty table would say that the data has no rules.
        if least > 1 and counts.view.baskets < 2 * least:
            raise InputError(
                f"No rule can be shown of fewer than {2 * least} {whose}s: it needs {least} who "
                "had its outcome, and as many who did not. Give more data, or lower --min-subjects."
            )
        names = {item: each.name for item, each in engine.catalogue.listings.items() if each.name}
        k = settings.ranking.fixed_k
        least_together = max(min_together, least)
        sides = (item_called(each, names, engine.vocabulary.number_of) for each in (left, right))
        query = RuleQuery(k, sort, limit or (2**62 if out else 20), least_together, *sides)
        listed = strongest(counts, engine, query)
        if plot:
            ranked = query._replace(order="adjusted-confidence", limit=limit or _PLOTTED_RULES)
            by_k = {k: strongest(counts, engine, ranked._replace(k=k)) for k in _PLOTTED_KS}
            supports = {k: [rule.together for rule in own] for k, own in by_k.items()}
            plots.plot_support_by_rank(supports, subject or "The population", plot)
    if not listed:
        # It does not say whether an item is known, which could tell of a single patient.
        hint = " and matches. --if and --then take an item's whole id or name"
        tell(f"No rule has a count of {least_together:,} or more{hint if left or right else ''}.")
    if out:
        _write(out, listed, names, has_floor=least > 1)
    if as_json:
        print_json({"rules": listed})
    elif listed and not out:
        _show(listed, names)


def _show(listed: list["ListedRule"], names: Mapping[str, str]) -> None:
    rows = []
    for if_, then, together, support, *rates, at_least in map(astuple, listed):
        counts = f"{'at least ' * at_least}{together:,}", f"{support:,}"
        items = names.get(if_, if_), names.get(then, then)
        rows.append([*items, *counts, *(f"{rate:.3f}" for rate in rates)])
    headings = [each.removesuffix("_confidence") for each in _HEADINGS]
    console().print(table(headings, rows, numbers=range(2, 7)))


def _write(
    out: Path, listed: list["ListedRule"], names: Mapping[str, str], has_floor: bool
) -> None:
    """It has columns of names only if items have some, and `at_least` if counts have a floor."""
    headings = [*_HEADINGS, *["if_name", "then_name"] * bool(names), *["at_least"] * has_floor]
    rows = []
    for rule in listed:
        *figures, at_least = astuple(rule)
        own_names = [names.get(rule.if_), names.get(rule.then)] if names else []
        rows.append([*figures, *own_names, *[at_least] * has_floor])
    write_csv(out, headings, rows)
    tell(f"Wrote {len(listed):,} rules to {out}.")
