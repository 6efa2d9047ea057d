"""What the two clinical domains share, timelines and visits: patients' codes, and their names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from nextevent.core.domain import CatalogueTerms, Domain
from nextevent.timelines.events import ENCOUNTER, FINDING_CATEGORIES, HISTORY_CATEGORY, STATIC
from nextevent.timelines.names.wordings import is_uncoded
from nextevent.timelines.sources.qualifiers import codes_within

if TYPE_CHECKING:
    from nextevent.core.models.toolkit import Toolkit
    from nextevent.core.side_table import SideTable
    from nextevent.state.store import Store

NOT_FORETOLD = STATIC, HISTORY_CATEGORY, ENCOUNTER
"""The categories that lists leave out unless `--predict` names them."""
OF_RISKS = "follow_up", "competing", "reporting_lag"
"""The settings that need a horizon."""
NOT_FOR_PATIENTS = dict.fromkeys(("arm", "score_placement", "sentences"), "with --profile clinical")
_CATEGORIES = *FINDING_CATEGORIES, *NOT_FORETOLD


class Clinic(Domain):
    catalogue = CatalogueTerms(False, _CATEGORIES, is_free_text=is_uncoded, parts_of=codes_within)

    def side_table(self, toolkit: Toolkit, store: Store | None, shard: int) -> SideTable:
        from nextevent.timelines.names.shared_names import SharedNames
        from nextevent.timelines.names.tallies import Tallies

        return Tallies(toolkit.shared(SharedNames), store, shard)

    def take_published(self, toolkit: Toolkit, records: Mapping[bytes, bytes | None]) -> None:
        from nextevent.timelines.names.shared_names import SharedNames
        from nextevent.timelines.names.tallies import read_published

        read = {key: read_published(key, value) for key, value in records.items()}
        toolkit.shared(SharedNames).take_published(read)
