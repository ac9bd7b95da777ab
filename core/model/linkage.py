"""Ward's cost of merging two clusters: the squared distance that their members would gain."""

from collections.abc import Iterator

import numpy as np

from catdrift.arrays import Floats, Ints


def squared_gaps(first: Floats, second: Floats) -> Floats:
    """The squared distance from each of `first` to each of `second`."""
    lengths = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.maximum(lengths - 2 * np.einsum("iv,jv->ij", first, second), 0)


class Merger:
    """Merges clusters in pairs, and keeps the cost of every further merge up to date."""

    def __init__(self, gaps: Floats, sizes: Floats) -> None:
        """`gaps` holds the squared distances between the clusters' centres."""
        self.sizes = sizes.astype(float)
        self.costs = gaps * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
        np.fill_diagonal(self.costs, np.inf)
        self.owner: Ints = np.arange(len(sizes))

    def merge(self, kept: int, gone: int) -> None:
        sizes, costs = self.sizes, self.costs
        # Lance and Williams's update.
        merged = (
            (sizes[kept] + sizes) * costs[kept]
            + (sizes[gone] + sizes) * costs[gone]
            - sizes * costs[kept, gone]
        ) / (sizes[kept] + sizes[gone] + sizes)
        costs[kept] = costs[:, kept] = merged
        costs[gone] = costs[:, gone] = costs[kept, kept] = np.inf
        sizes[kept] += sizes[gone]
        self.owner = np.where(self.owner == gone, kept, self.owner)

    def cheapest_first(self) -> Iterator[tuple[float, Ints]]:
        """Merge down to one cluster. Yields each merge's cost, and where each cluster then is."""
        for _ in range(len(np.unique(self.owner)) - 1):
            kept, gone = divmod(int(self.costs.argmin()), len(self.costs))
            cost = float(self.costs[kept, gone])
            self.merge(kept, gone)
            yield cost, self.owner
