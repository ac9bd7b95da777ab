"""The values that a model knows, and rows encoded against them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from catdrift.arrays import (
    Floats,
    Hashes,
    Ints,
    Texts,
    places_in,
    ranks_within,
    renumber,
    run_starts,
)
from catdrift.features.samples import Sample, merge_equal
from catdrift.features.tokens import Tokens
from catdrift.hashing import hash_spans, hash_texts
from catdrift.model.counts import columns_of, keys_of
from catdrift.model.records.kernel import OneHot
from catdrift.text import MISSING, folded_hashes


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Values in the order of their keys.

    A key is the field's number followed by a hash of the value, so it means the same value in
    every window and every model, whatever else has been seen.
    """

    keys: Hashes
    spellings: Texts

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def fields(self) -> Ints:
        return columns_of(self.keys)

    def places(self, keys: Hashes) -> Ints:
        """Where each key is; one past the end for a key that is not here."""
        return places_in(self.keys, keys).astype(np.int32)

    def adopt(self, vectors: Floats, source: "Vocabulary") -> Floats:
        """Vectors over `source`'s values as vectors over these. A new value gets a zero."""
        if source is self:
            return vectors.copy()
        adopted = np.zeros((*vectors.shape[:-1], len(self) + 1))
        adopted[..., self.places(source.keys)] = vectors
        return adopted[..., :-1]

    def union(self, other: Self) -> Self:
        if self.places(other.keys).max(initial=-1) < len(self):
            return self
        keys, first = np.unique(np.concatenate([self.keys, other.keys]), return_index=True)
        return type(self)(keys, np.concatenate([self.spellings, other.spellings])[first])

    def commonest(self, weights: Floats, most: int) -> Self:
        """The `most` weightiest values of each field."""
        fields = self.fields
        if len(self) <= most or np.bincount(fields).max() <= most:
            return self
        kept = ranks_within(fields, weights) < most
        return type(self)(self.keys[kept], self.spellings[kept])


@dataclass(frozen=True, eq=False)
class Encoded:
    """A window's distinct rows, in an order that depends on nothing but their values.

    Attributes:
        mean: μ, the share of the rows that has each value.
        size: The number of independent rows that these are worth.
    """

    vocabulary: Vocabulary
    rows: OneHot
    mean: Floats
    size: int

    def over(self, vocabulary: Vocabulary) -> Self:
        """The same rows, encoded against another vocabulary."""
        places = np.append(vocabulary.places(self.vocabulary.keys), np.int32(len(vocabulary)))
        rows = OneHot(places.take(self.rows.codes), self.rows.weights, vocabulary.fields)
        mean = np.bincount(places[:-1], self.mean, len(vocabulary) + 1)[:-1].astype(
            float, copy=False
        )
        return type(self)(vocabulary, rows, mean, self.size)


# A window's rows are encoded to be learned from, and again to be labelled.
@lru_cache(maxsize=1)
def value_keys(tokens: Tokens, exact: tuple[bool, ...]) -> tuple[Hashes, Ints, Ints]:
    """The key and the word of each distinct pair of field and word, and each cell's pair."""
    width = max(len(tokens.words), 1)
    cells = tokens.codes.reshape(-1, len(exact)) + np.arange(len(exact)) * width
    pairs, places = renumber(cells, len(exact) * width)
    fields, words = np.divmod(pairs, width)
    hashes = folded_hashes(tokens.words)[words]
    if any(exact):
        hashes = np.where(np.take(exact, fields), hash_texts(tokens.words)[words], hashes)
    return keys_of(fields, hashes), words, places


def encode(sample: Sample, exact: tuple[bool, ...], most_values: int) -> Encoded:
    """A sample's rows over its own values. Past `most_values` in a field, the rarest are left out.

    A value that is spelled in several ways is shown in its commonest spelling.
    """
    keys, words, cells = value_keys(sample.tokens, exact)
    counts = np.bincount(cells.ravel(), sample.weights.repeat(len(exact)))
    spellings = sample.tokens.words.to_numpy(zero_copy_only=False)[words]
    spellings[spellings == ""] = MISSING
    order = keys.argsort()
    firsts = run_starts(keys[order])
    if len(firsts) < len(keys):
        order = np.lexsort((hash_texts(sample.tokens.words)[words], -counts, keys))
    totals = np.add.reduceat(counts[order], firsts)
    seen = Vocabulary(keys[order[firsts]], spellings[order[firsts]])
    vocabulary = seen.commonest(totals, most_values)

    hashes = hash_spans(keys.take(cells).ravel(), sample.tokens.offsets)
    distinct, weights = merge_equal(hashes, sample.weights)
    rows = OneHot(
        vocabulary.places(keys).take(cells.take(distinct, axis=0)), weights, vocabulary.fields
    )
    return Encoded(vocabulary, rows, vocabulary.adopt(totals, seen) / weights.sum(), sample.size)
