"""Which steps the sequences of each group have."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from catdrift.arrays import Floats, Ints, totals
from catdrift.model.naming import TRUE, telling
from catdrift.model.sequences.history import Members
from catdrift.model.sequences.vectors import NumberSpace, Steps, StepSpace


@dataclass(frozen=True, eq=False)
class Presence:
    """How many sequences of each group have each step. Steps are exact here, not hashed to slots.

    Attributes:
        counts: A row for each group, a column for each distinct step.
        sizes: The sequences in each group.
        examples: An occurrence in `steps` of each distinct step.
    """

    counts: sparse.csr_array
    sizes: Floats
    steps: Steps
    examples: Ints

    @classmethod
    def of(cls, space: StepSpace | NumberSpace, members: Members, groups: int) -> Self:
        steps = space.steps(members.tokens)
        _, examples, columns = np.unique(steps.keys, return_index=True, return_inverse=True)
        has = sparse.csr_array((np.ones(len(columns), bool), columns, steps.offsets))
        has.sum_duplicates()
        cells = members.labels, np.arange(len(members.labels))
        within = sparse.csr_array((members.weights, cells), shape=(groups, len(members.labels)))
        return cls(within @ has, totals(members.labels, members.weights, groups), steps, examples)

    def shares(self, group: int) -> Floats:
        return self.counts[[group]].toarray()[0] / max(self.sizes[group], 1)

    def overall(self) -> Floats:
        return self.counts.sum(axis=0) / self.sizes.sum()

    def spell(self, columns: Ints) -> list[str]:
        return self.steps.spell(self.examples[columns])

    def best(self, scores: Floats, most: int) -> Ints:
        """The steps with the highest scores above zero. On a near tie a pair says more."""
        scores = scores * np.where(self.steps.first[self.examples] >= 0, 1.2, 1)
        positive = np.flatnonzero(scores > 0)
        return positive[np.argsort(-scores[positive], kind="stable")[:most]]

    def name(self, group: int, taken: Container[str]) -> str:
        """For numeric rows, which have no path: the ranges that set the group apart."""
        shares = self.shares(group)
        best = self.spell(self.best(telling(shares, self.overall()) * (shares >= TRUE), 6))
        names = (", ".join(best[:count]) for count in range(2, 7))
        return next((name for name in names if name not in taken), "")
