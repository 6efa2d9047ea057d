"""How a shard's totals are stored: in several records, so that a commit writes only what changed.

The counts of events change in every commit, accuracy when a basket closes, the campaigns' sums only
where there are any, and the past when a period or an experiment ends. The first record may hold
them all, as it does in a backup.
"""

from msgspec.structs import replace

from nextevent.core.accuracy.accuracy import Tally
from nextevent.core.accuracy.calibration import Band
from nextevent.core.accuracy.campaign_sums import CampaignSums
from nextevent.core.accuracy.experiment import Experiment
from nextevent.core.accuracy.tallies import Period
from nextevent.core.accuracy.totals import Totals
from nextevent.state.codec import TOTALS, TOTALS_KEY, Codec, Read, Writes

_ACCURACY_KEY = b"ta"
_ACCURACY = Codec(
    tuple[dict[str, Tally], dict[str, Tally], dict[str, dict[str, Tally]], dict[int, Band]]
)
_CAMPAIGNS_KEY = b"tc"
_CAMPAIGNS = Codec(dict[str, CampaignSums])
_PAST_KEY = b"tp"
_PAST = Codec(tuple[dict[int, Period], list[Experiment]])


def read_totals(read: Read) -> Totals:
    stored = read(TOTALS_KEY)
    totals = TOTALS.decode(stored) if stored else Totals()
    if stored := read(_ACCURACY_KEY):
        accuracy = _ACCURACY.decode(stored)
        totals.tallies, totals.slices, totals.placements, totals.calibration = accuracy
    if stored := read(_CAMPAIGNS_KEY):
        totals.campaigns = _CAMPAIGNS.decode(stored)
    if stored := read(_PAST_KEY):
        totals.earlier, totals.ended_experiments = _PAST.decode(stored)
    return totals


class TotalsWriter:
    """Its first writes have every record."""

    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self._accuracy = self._campaigns = b""
        self._present: object = None

    def take_writes(self) -> Writes:
        totals = self._totals
        counts = replace(
            totals,
            tallies={},
            slices={},
            placements={},
            calibration={},
            earlier={},
            ended_experiments=[],
            campaigns={},
        )
        writes: Writes = {TOTALS_KEY: TOTALS.encode(counts)}
        accuracy = _ACCURACY.encode(
            (totals.tallies, totals.slices, totals.placements, totals.calibration)
        )
        if accuracy != self._accuracy:
            self._accuracy = writes[_ACCURACY_KEY] = accuracy
        if totals.campaigns and (sums := _CAMPAIGNS.encode(totals.campaigns)) != self._campaigns:
            self._campaigns = writes[_CAMPAIGNS_KEY] = sums
        # The past only grows, and is too long to encode each time. It changes only with these.
        present = totals.period, totals.experiment.design, len(totals.ended_experiments)
        if present != self._present:
            self._present = present
            writes[_PAST_KEY] = _PAST.encode((totals.earlier, totals.ended_experiments))
        return writes
