"""What the API, events and the library share of campaigns: checking one, and reporting on them.

A campaign is held to the catalogue before it is stored, since a slip would fail in silence.
"""

from collections.abc import Mapping

from nextevent.core.accuracy.campaign_sums import CampaignSums
from nextevent.core.accuracy.totals import Totals
from nextevent.core.arrival import wall_clock
from nextevent.core.catalogue.campaign import MOST_CAMPAIGNS, Campaign, CampaignReport
from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.core.catalogue.guards import category_in, folded, near_match
from nextevent.errors import InputError

# Comparing a name with every id of a large catalogue would take seconds.
_MOST_COMPARED = 20_000


def check_campaign(catalogue: Catalogue, name: str, campaign: Campaign) -> None:
    """Raises InputError."""
    if not catalogue.terms.is_assortment:
        raise InputError("Campaigns are for shops. Leave out --profile clinical.")
    if name not in catalogue.campaigns and len(catalogue.campaigns) >= MOST_CAMPAIGNS:
        raise InputError(f"There are {MOST_CAMPAIGNS:,} campaigns. Delete some that have ended.")
    if campaign.where:
        catalogue.check_where(campaign.where)
    # Only a catalogue file names all that is sold. Updates may be the first of many.
    if not catalogue.ledger.filed:
        return
    tests = {n: test for n, test in (campaign.where or {}).items() if folded(n) == "category"}
    if slip := next(catalogue.attributes.unmatched(tests), None):
        raise InputError(f"`where` has {slip!r}, which is not in the catalogue. Correct it.")
    for field, given in (("items", campaign.items), ("with", campaign.with_)):
        for each in map(str, given or ()):
            category = category_in(each) or each
            is_category = field == "with" and len(catalogue.items_in(category)) > 0
            is_item = each in catalogue.listings or each in catalogue.succession.latest
            if not (is_item or is_category):
                raise InputError(
                    f"`{field}` has {each!r}, which is not in the catalogue. "
                    f"{_cure(catalogue, each, field)}"
                )


def campaign_reports(
    campaigns: Mapping[str, Campaign], totals: Totals
) -> dict[str, CampaignReport]:
    """By id, in order."""
    now = wall_clock()
    results = {name: totals.campaigns.get(name, CampaignSums()).result() for name in campaigns}
    return {n: CampaignReport.of(n, campaigns[n], results[n], now) for n in sorted(campaigns)}


def _cure(catalogue: Catalogue, given: str, field: str) -> str:
    known = set(catalogue.listings) if len(catalogue.listings) <= _MOST_COMPARED else set()
    if field == "with":
        known |= catalogue.categories()
    near = near_match(category_in(given) or given, known)
    return f"Did you mean {near}?" if near else "Correct it, or list it first."
