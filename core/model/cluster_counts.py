"""What labelling found in a window: each cluster's count and its most typical row.

Workers label parts of a window, so counts can be added up.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from catdrift.arrays import Floats, renumber, run_starts
from catdrift.features.samples import Sample
from catdrift.features.tokens import Tokens
from catdrift.model.outcomes import NO_CLUSTER, ClusterProfile, Labeller, Labels, Method


@dataclass(frozen=True)
class ClusterCount:
    """One cluster's rows. `example` is the nearest: its distance, its hash for ties, its text."""

    rows: float
    outliers: float
    example: tuple[float, int, str]


@dataclass(frozen=True)
class ClusterCounts:
    clusters: dict[int, ClusterCount]

    @classmethod
    def of(cls, sample: Sample, labels: Labels, method: Method[Any]) -> Self:
        """From a sample that has all the rows, and the labels of its tokens."""
        tokens, weights = sample.tokens, sample.weights
        if not weights.all() or labels.cluster[0] == NO_CLUSTER:
            if not len(counted := np.flatnonzero(weights * (labels.cluster != NO_CLUSTER))):
                return cls({})
            tokens, weights, labels = tokens.take(counted), weights[counted], labels.take(counted)
        ids, places = renumber(labels.cluster, int(labels.cluster.max()) + 1)
        least = np.full(len(ids), np.inf)
        np.minimum.at(least, places, labels.distance)
        nearest = np.flatnonzero(labels.distance == least[places])
        hashes = tokens.take(nearest).compact().hashes()
        order = np.lexsort((hashes, places[nearest]))
        chosen = order[run_starts(places[nearest][order])]
        examples = (method.show(tokens.row(row)) for row in nearest[chosen])
        found = zip(
            np.bincount(places, weights).tolist(),
            np.bincount(places, weights * labels.outlier).tolist(),
            zip(least.tolist(), hashes[chosen].tolist(), examples, strict=True),
            strict=True,
        )
        return cls(
            {
                cluster: ClusterCount(*count)
                for cluster, count in zip(ids.tolist(), found, strict=True)
            }
        )

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        clusters: dict[int, ClusterCount] = {}
        for part in parts:
            for cluster, new in part.clusters.items():
                old = clusters.get(cluster, ClusterCount(0, 0, new.example))
                example = min(old.example, new.example)
                clusters[cluster] = ClusterCount(
                    old.rows + new.rows, old.outliers + new.outliers, example
                )
        return cls(dict(sorted(clusters.items())))

    @property
    def rows(self) -> int:
        return sum(int(count.rows + 0.5) for count in self.clusters.values())


def label_all(
    tokens: Tokens, labeller: Labeller, method: Method[Any], weights: Floats | None
) -> tuple[Labels, ClusterCounts]:
    """Each row's label. Rows repeat a great deal, so only the distinct ones are looked at."""
    distinct, places = tokens.distinct()
    labels = labeller.label(distinct)
    return labels.take(places), ClusterCounts.of(
        Sample.of(distinct, places, weights), labels, method
    )


def cluster_rows(cluster_counts: ClusterCounts, profile: ClusterProfile) -> list[dict[str, Any]]:
    """A window's rows of the `clusters` table."""
    total = sum(count.rows for count in cluster_counts.clusters.values())
    return [
        {
            "cluster": cluster,
            "row_count": int(count.rows + 0.5),
            "share": count.rows / total,
            **profile.clusters[cluster],
            "example": count.example[2],
            "outlier_count": int(count.outliers + 0.5),
        }
        for cluster, count in cluster_counts.clusters.items()
    ]
