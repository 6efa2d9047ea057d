"""How a clinic's files are read as visits: each visit's events together, and its close last."""

from nextevent.core.events import ADDED, CLOSED
from nextevent.io.tables.events import RowEvents
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.timelines.sources.clinic import ClinicSources


class VisitSources(ClinicSources):
    order = f"""if(basket IS NULL, time, min(time) OVER (PARTITION BY subject, basket)),
        subject, basket, type = '{CLOSED}', time"""

    def events(self, table: ItemTable) -> RowEvents:
        """A row without a time takes its visit's."""
        rows = f"""SELECT '{ADDED}' AS type,
                * REPLACE (coalesce(time, min(time) OVER (PARTITION BY subject, basket)) AS time)
            FROM sound UNION ALL BY NAME
            SELECT '{CLOSED}' AS type, subject, basket, min(time) AS time, max(row) AS row
            FROM sound GROUP BY subject, basket"""
        return self.row_events(table, rows)
