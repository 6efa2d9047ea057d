"""What one shard has counted of a campaign. The sums of several shards add up."""

from msgspec import Struct

from nextevent.core.records import CampaignResult


class CampaignSums(Struct, array_like=True, gc=False):
    """Stored as it stands: add fields at the end only, with defaults."""

    impressions: int = 0
    adds: int = 0
    revenue: float = 0.0
    steps: int = 0
    """Those on which its cost was measured."""
    hits: int = 0
    hits_without: int = 0

    def result(self) -> CampaignResult:
        sales = self.impressions, self.adds, self.revenue
        if not self.steps:
            return CampaignResult(*sales, steps=0)
        hits = self.hits, self.hits_without, self.hits_without - self.hits
        return CampaignResult(*sales, self.steps, *(each / self.steps for each in hits))
