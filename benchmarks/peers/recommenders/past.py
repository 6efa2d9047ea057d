"""Every past basket, end to end, with a way from an item to the places where it stands."""

from typing import NamedTuple

import numpy as np

_ROOM = 2**21


class Past(NamedTuple):
    """A *place* is an index into `items`. Baskets are numbered in order, from 0. -1 is none."""

    items: np.ndarray
    basket_at: np.ndarray
    earlier: np.ndarray
    """By place: the last place before it with the same item."""
    latest: np.ndarray
    """By item: its last place."""
    starts: np.ndarray
    """By basket: its first place. It ends where the next starts."""
    owners: np.ndarray
    ordinals: np.ndarray
    """By basket: how many its owner had before it."""
    lengths: np.ndarray
    """By subject: how many baskets it has."""

    @classmethod
    def empty(cls, subjects: int, items: int) -> "Past":
        long = ("items", "basket_at", "earlier", "starts", "owners", "ordinals")
        return cls(
            latest=np.full(items, -1),
            lengths=np.zeros(subjects, int),
            **{name: np.zeros(_ROOM, np.int32) for name in long},
        )

    def append(self, subject: int, basket: np.ndarray) -> None:
        number = self.lengths.sum()
        places = self.starts[number] + np.arange(len(basket))
        if places[-1] + 1 >= _ROOM:
            raise SystemExit(f"The peers have room for {_ROOM:,} purchases. Use a shorter file.")
        self.items[places] = basket
        self.basket_at[places] = number
        self.earlier[places] = self.latest[basket]
        self.latest[basket] = places
        self.starts[number + 1] = places[-1] + 1
        self.owners[number] = subject
        self.ordinals[number] = self.lengths[subject]
        self.lengths[subject] += 1
