"""GRU4Rec (Hidasi and Karatzoglou, 2018): a recurrent network that reads the open basket.

As in the authors' implementation, it has shared item vectors, dropout, Adagrad, and a softmax
over a sample of the items, corrected for their chances. It differs in three ways, to suit a stream
of baskets:

- It trains as it goes. Each basket, once scored, makes one update together with some earlier
  baskets drawn at random, which stand in for epochs.
- It may have a vector for each subject. The published method does not know who the subject is.
- A step may weigh less in a large basket, as it does in AvgCorrect.

Each setting is a network of its own, so the cost grows with their number.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.peers.recommenders.gru import Network, Steps, hide_taken
from benchmarks.peers.recommenders.peer import Peer, Ranks
from benchmarks.scoring import TOP


class Setting(NamedTuple):
    size: int = 64
    rate: float = 0.1
    floor: float = 1e-3
    """Of Adagrad's sums of squares."""
    dropout: float = 0.0
    replays: int = 2
    """The earlier baskets in an update."""
    negatives: int = 256
    """About how many other items an update draws, each by the root of its support."""
    is_personal: bool = True
    size_power: float = 0.0
    """A step weighs its basket's size to minus this power."""

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self._asdict().items())


class Gru4rec(Peer):
    name = "GRU4Rec"
    SETTINGS = (
        Setting(rate=0.1, dropout=0.3, replays=4, negatives=512),
        Setting(rate=0.04, dropout=0.3, size_power=1),
        Setting(rate=0.05, dropout=0.4, floor=1),
        Setting(rate=0.03, dropout=0.4, is_personal=False),
    )
    """The leaders of a search on the first baskets of the shops' files, and on prescriptions."""

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        # A generator each, so that no setting's figure depends on which others run.
        self._draws = {each: np.random.default_rng(0) for each in self.SETTINGS}
        self._networks = {
            each: Network(subjects, items, each.size, draw) for each, draw in self._draws.items()
        }
        # The networks number items as they are first bought, so the known ones are the first rows.
        self._row_of = np.full(items, -1)
        self._known = 0
        self._roots = np.zeros(items, np.float32)
        self._past: list[tuple[int, np.ndarray]] = []

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        """An item that nobody has bought is a miss, as for every peer, and is not read either."""
        rows = self._row_of[basket]
        is_known = rows >= 0
        for setting, network in self._networks.items():
            ranks = np.zeros(len(basket), int)
            if is_known.any():
                steps = Steps.of([(subject * setting.is_personal, rows[is_known])])
                scores = network.scores(steps, self._known)
                hide_taken(scores, steps.items, steps.positions)
                marks = scores[np.arange(len(scores)), steps.items]
                # A tie counts against the item, so a network that knows nothing gains nothing.
                places = np.count_nonzero(scores >= marks[:, None], axis=1)
                ranks[is_known] = np.where(places <= TOP, places, 0)
            yield str(setting), ranks

    def learn(self, subject: int, basket: np.ndarray, day: float) -> None:
        super().learn(subject, basket, day)
        new = basket[self._row_of[basket] < 0]
        self._row_of[new] = self._known + np.arange(len(new))
        self._known += len(new)
        self._roots[self._row_of[basket]] = np.sqrt(self.supports[basket])
        self._past.append((subject, self._row_of[basket]))
        for setting in self.SETTINGS:
            self._update(setting)

    def _update(self, setting: Setting) -> None:
        draw, network = self._draws[setting], self._networks[setting]
        chosen = [
            self._past[n] for n in (-1, *draw.integers(len(self._past), size=setting.replays))
        ]
        steps = Steps.of([(subject * setting.is_personal, rows) for subject, rows in chosen])
        sizes = [len(rows) for _, rows in chosen]
        weights = np.repeat(sizes, sizes).astype(np.float32) ** -setting.size_power

        roots = self._roots[: self._known]
        chances = roots * (setting.negatives / roots.sum())
        chances[steps.items] = 1
        sample = np.flatnonzero(draw.random(len(roots), np.float32) < chances)
        is_kept = draw.random((len(weights), setting.size), np.float32) >= setting.dropout
        kept = is_kept / np.float32(1 - setting.dropout)

        gradients = network.gradients(steps, weights, sample, chances[sample].clip(max=1), kept)
        network.descend(gradients, setting.rate, setting.floor)
