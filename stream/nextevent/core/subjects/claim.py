"""A claim: that some version of a source record, such as a FHIR resource, is one subject's.

A record's versions may name different patients, and its deletion may name none. So the claim that
stands is kept by the record's own hash, in whichever shard that falls, and every new one is weighed
against it there. A claim holds hashes only, and lasts only while its holder has the record. So an
erased patient leaves none. The source's deletion of a record stays, and has no holder.
"""

from msgspec import Struct

UNVERSIONED = 0
"""From a source that numbers no versions. The later arrival stands."""


class Claim(Struct, array_like=True, frozen=True, gc=False):
    """Stored and sent as it stands: add fields at the end only, with defaults."""

    record: bytes
    version: int
    holder: bytes | None = None
    """The hash of the subject. None if the record has been deleted."""
    holder_place: int = 0
    """The subject's placing hash."""
    has_lost: bool = False
    """If so, it is on its way back to the holder, who must give the record up."""
    is_released: bool = False
    """If so, the holder has the record no longer, and their claim on it is to be deleted."""

    @property
    def place(self) -> int:
        """The placing hash of the shard that it is for."""
        return self.holder_place if self.has_lost else int.from_bytes(self.record[:4])

    def beats(self, standing: "Claim") -> bool:
        if self.version == standing.version and standing.holder is None:
            return self.version == UNVERSIONED
        return self.version == UNVERSIONED or self.version >= standing.version
