"""Which worker owns each partition of the state, and which keep standbys of it.

Each partition has a *home*: the homes are spread evenly, and move as little as they can. A copy of
a partition is *warm* while it is within seconds of the changelog's end. The home owns the partition
unless its own copy is cold and another's is warm. It then keeps a standby, and asks for a rebalance
when that has caught up. So no move leaves a partition unserved while a warm copy exists.

The group's leader computes all this from what the members report. It keeps nothing itself.
"""

from collections.abc import Mapping

from faust.assignor.client_assignment import CopartitionedAssignment
from faust.assignor.copartitioned_assignor import CopartitionedAssignor

from nextevent.runtime.kafka.worker.share import Report, Share


def place(reports: Mapping[str, Report], partitions: int) -> dict[str, Share]:
    """Both are by member. With the same members and no copy changed, nothing moves."""
    # Of two that claim a partition, the one that missed a rebalance comes last.
    members = dict(sorted(reports.items(), key=lambda each: (-each[1].share.generation, each[0])))
    generation = 1 + max(report.share.generation for report in members.values())
    shares = {name: Share(generation) for name in members}
    homes = _homes(members, partitions)
    standbys = _standbys(members, homes)

    for number, home in enumerate(homes):
        keepers = [home, *standbys[number]]
        warm = [name for name, report in members.items() if number in report.warm]
        if cold := [name for name in keepers if name not in warm]:
            # A warm copy is given up only when those that replace it are warm too.
            keepers += [name for name in warm if name not in keepers]
        owner = home
        if warm and home in cold:
            owner = min(warm, key=lambda name: number not in members[name].share.owned)

        shares[home].homes.add(number)
        for name in standbys[number]:
            shares[name].lasting.add(number)
        shares[owner].owned.add(number)
        if not any(number in report.written for report in members.values()):
            shares[owner].abandoned.add(number)
        for name in set(keepers) - {owner}:
            shares[name].standbys.add(number)
            if name in cold and (name == home or len(keepers) > 1 + len(standbys[number])):
                shares[name].awaited.add(number)
    return shares


def _homes(members: Mapping[str, Report], partitions: int) -> list[str]:
    """By partition. One that must move goes where it is warm, as far as balance allows."""
    held: dict[str, list[int]] = {name: [] for name in members}

    def load(name: str) -> int:
        return len(held[name])

    homeless = []
    for number in range(partitions):
        if home := next((name for name in members if number in members[name].share.homes), None):
            held[home].append(number)
        else:
            homeless.append(number)
    for number in homeless:
        warm = [name for name in members if number in members[name].warm]
        held[min(warm or members, key=load)].append(number)
    while load(fullest := max(members, key=load)) > load(emptiest := min(members, key=load)) + 1:
        at_hand = members[emptiest].warm
        moved = max(held[fullest], key=lambda number: (number in at_hand, number in homeless))
        held[fullest].remove(moved)
        held[emptiest].append(moved)
    home_of = {number: name for name, numbers in held.items() for number in numbers}
    return [home_of[number] for number in range(partitions)]


def _standbys(members: Mapping[str, Report], homes: list[str]) -> list[list[str]]:
    """By partition: who keeps a standby once its home owns it. Faust's assignor fills the gaps."""
    wanted = max(report.standbys_wanted for report in members.values())
    kept = {name: CopartitionedAssignment() for name in members}
    for number, home in enumerate(homes):
        kept[home].actives.add(number)
        claims = {
            name: (number in report.share.lasting, number in report.warm)
            for name, report in members.items()
            if name != home
        }
        for name in sorted(claims, key=claims.__getitem__, reverse=True)[:wanted]:
            if any(claims[name]):
                kept[name].standbys.add(number)
    CopartitionedAssignor((), kept, len(homes), wanted).get_assignment()
    return [[name for name in kept if n in kept[name].standbys] for n in range(len(homes))]
