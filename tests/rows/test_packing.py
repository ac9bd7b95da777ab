"""Rows are the same, however they are laid out or packed."""

import numpy as np
import pyarrow as pa
import pytest

from catdrift.io.spilling import spill_together
from catdrift.packing import hold, pack
from catdrift.rows.rows import Rows, repeated
from catdrift.rows.tokens import RepeatedTokens, Tokens


def drawn(chance, count):
    words = pa.array(chance.permutation(list("abcdef"))[:4])
    plain = Tokens.from_grid(chance.integers(4, size=(count, 3), dtype=np.int32), words)
    return plain, RepeatedTokens(*plain.distinct())


@pytest.mark.parametrize("seed", range(20))
def test_repeated_tokens_behave_as_plain_ones(seed):
    chance = np.random.default_rng(seed)
    parts = [drawn(chance, chance.integers(5, 400)) for _ in range(3)]
    plain, shared = (Tokens.concat(each) for each in zip(*parts, strict=True))
    rows = chance.integers(len(plain), size=chance.integers(1, 900))
    changes = [
        lambda tokens: pack(tokens).open(),
        lambda tokens: tokens.take(rows).compact(),
        lambda tokens: tokens.slice(3, 14).lightened(),
        lambda tokens: Tokens.take(*tokens.take(rows).distinct()),
    ]
    assert isinstance(shared, RepeatedTokens)
    for wanted, found in ((change(plain), change(shared)) for change in changes):
        assert (found.rows(), found.row(0), found.size) == (
            wanted.rows(),
            wanted.row(0),
            wanted.size,
        )
        assert found.hashes().tolist() == wanted.hashes().tolist()


@pytest.mark.parametrize("seed", range(10))
def test_every_kind_of_number_comes_back_whole(seed):
    chance, count = np.random.default_rng(seed), 1 + 40 * seed
    seconds = chance.integers(-(2**31), 2**32, count) * 10**6
    facts = {
        "counting": np.arange(count) - 7,
        "shuffled": chance.permutation(count),
        "same": np.full(count, 2**64 - 1, np.uint64),
        "checksums": chance.integers(2**32, size=count, dtype=np.uint32),
        "hashes": chance.integers(-(2**63), 2**63, count),
        "seconds": seconds + 5,
        "nearly seconds": seconds + (np.arange(count) == 3),
        "gaps": pa.array(seconds, mask=seconds < 0),
        "key": repeated("a", count),
        "source": pa.array(chance.choice(list("xyz"), count)).dictionary_encode(),
    }
    rows = Rows(pa.table(facts), drawn(chance, count)[0])
    assert pack(rows).open().facts == rows.facts


def test_values_that_share_a_file_open_one_by_one(tmp_path):
    values = [np.random.default_rng(size).bytes(size) for size in (9, 90_000, 0, 500)]
    packed = list(spill_together(dict(enumerate(values)), str(tmp_path)).values())
    assert len(list(tmp_path.iterdir())) == 1
    assert [each.open() for each in reversed(packed)] == values[::-1]


def test_a_held_value_is_not_copied_and_is_let_go_once_opened():
    held = pack(hold(value := [])).open()
    assert held.open() is value
    with pytest.raises(KeyError):
        held.open()
