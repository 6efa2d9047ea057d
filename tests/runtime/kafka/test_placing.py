"""The leader's placing, played against a simulated group."""

import itertools
import random
from collections import Counter

import pytest

from nextevent.runtime.kafka.worker.placing import place
from nextevent.runtime.kafka.worker.share import Report, Share


class Group:
    def __init__(self, partitions, standbys):
        self.partitions, self.standbys = partitions, standbys
        self.shares, self.warm = {}, {}

    def join(self, name):
        self.shares[name], self.warm[name] = Share(), set()

    def leave(self, name):
        del self.shares[name], self.warm[name]

    def owners(self):
        return {number: name for name, share in self.shares.items() for number in share.owned}

    def rebalance(self):
        """Checks what must hold after every one."""
        reports = {
            name: Report(share, self.standbys, self.warm[name], share.owned & self.warm[name])
            for name, share in self.shares.items()
        }
        self.shares = place(reports, self.partitions)
        owned = [number for share in self.shares.values() for number in share.owned]
        assert sorted(owned) == list(range(self.partitions))
        for number, owner in self.owners().items():
            was_warm = {name for name in reports if number in reports[name].warm}
            assert owner in was_warm or not was_warm
            holders = {n for n, s in self.shares.items() if number in s.owned | s.standbys}
            assert len(was_warm & holders) >= min(len(was_warm), 1 + self.standbys)
        for name, share in self.shares.items():
            assert not share.owned & share.standbys
            self.warm[name] = self.warm[name] & (share.owned | share.standbys)

    def catch_up(self, *names):
        for name in names or self.shares:
            self.warm[name] = self.shares[name].owned | self.shares[name].standbys

    def settle(self):
        """As workers do: they ask for a rebalance only when what was awaited is warm."""
        self.rebalance()
        for _ in range(3):
            self.catch_up()
            if not any(share.awaited for share in self.shares.values()):
                return
            self.rebalance()
        raise AssertionError("It never settles.")


@pytest.mark.parametrize("standbys", range(4))
def test_any_comings_and_goings_end_balanced_and_never_give_a_cold_copy_the_work(standbys):
    for seed in range(150):
        draw = random.Random(seed)
        group = Group(draw.choice([1, 2, 3, 4, 7, 12, 24]), standbys)
        names = (f"{draw.random():.3f}-{n}" for n in itertools.count())
        for _ in range(12):
            if len(group.shares) > 1 and draw.random() < 0.4:
                group.leave(draw.choice(sorted(group.shares)))
            else:
                group.join(next(names))
            if draw.random() < 0.4:  # The next change comes before this one is through.
                group.rebalance()
                group.catch_up(draw.choice(sorted(group.shares)))
                continue
            group.settle()
            loads = [len(share.owned) for share in group.shares.values()]
            assert max(loads) - min(loads) <= 1
            copies = Counter(n for share in group.shares.values() for n in share.standbys)
            wanted = min(standbys, len(loads) - 1)
            assert [copies[n] for n in range(group.partitions)] == [wanted] * group.partitions

            before = {name: (s.owned, s.standbys) for name, s in group.shares.items()}
            group.rebalance()
            assert {name: (s.owned, s.standbys) for name, s in group.shares.items()} == before


def settled(names, partitions=6):
    group = Group(partitions, standbys=1)
    for name in names:
        group.join(name)
    group.settle()
    return group


def test_a_newcomer_gets_its_share_once_it_has_caught_up_and_nothing_else_moves():
    group = settled("ab")
    before = group.owners()
    group.join("c")
    group.rebalance()
    assert group.owners() == before
    group.settle()
    assert [name for n, name in group.owners().items() if name != before[n]] == ["c", "c"]


def test_only_a_lost_workers_partitions_are_abandoned():
    group = settled("abc")
    lost = group.shares["c"].owned
    group.leave("c")
    group.rebalance()
    assert group.shares["a"].abandoned | group.shares["b"].abandoned == lost


def test_a_worker_that_missed_a_rebalance_displaces_nobody_at_once():
    group = settled("ab")
    frozen = group.shares["a"]
    group.leave("a")
    group.settle()
    group.shares["a"], group.warm["a"] = frozen, set()
    group.rebalance()
    assert set(group.owners().values()) == {"b"}
