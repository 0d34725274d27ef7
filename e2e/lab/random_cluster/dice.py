"""A seeded source of choices."""

import random
from collections.abc import Callable
from typing import TypeVar

from ..control_plane import Object

T = TypeVar("T")

# An object whose metadata has this is created and then deleted; a finalizer or a missing kubelet keeps it.
TERMINATING = {"deletionTimestamp": "now"}


class Dice(random.Random):
    def chance(self, odds: float) -> bool:
        return self.random() < odds

    def some(self, values: list[str]) -> list[str]:
        return self.sample(values, self.randint(1, 2))

    def several(self, make: Callable[[], T]) -> list[T]:
        return [make() for _ in range(self.choice([1, 1, 2]))]

    def weighted(self, *options: tuple[T, int]) -> T:
        return self.choices([value for value, _ in options], [weight for _, weight in options])[0]

    def maybe(self, odds: float, fields: Object) -> Object:
        return fields if self.chance(odds) else {}
