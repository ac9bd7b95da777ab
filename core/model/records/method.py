"""Algorithm 3: carry the model from window to window, and start afresh when it drifts."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from catdrift.alarms.counts import Counts
from catdrift.alarms.keys import keys_of
from catdrift.alarms.tally import Tally, first_spellings
from catdrift.arrays import Flags, Floats, Hashes, Ints
from catdrift.model import lineage
from catdrift.model.outcomes import ClusterProfile, LineageEvent, Regrouping
from catdrift.model.outliers.records import RecordRarity, UsualRows
from catdrift.model.records import identity, kernel
from catdrift.model.records.drift import CalmScores, DriftScore, WindowFit
from catdrift.model.records.history import ClusterHistory
from catdrift.model.records.profiles import describe
from catdrift.model.records.reasons import reasons
from catdrift.model.records.regimes import RecordLabeller, Regime, retire, shift
from catdrift.model.records.seeding import (
    MOST_AUTO_CLUSTERS,
    TRIAL_ROWS,
    fresh_start,
    unless_as_good,
)
from catdrift.model.records.vocabulary import Encoded, encode, record_codes
from catdrift.rows import tags
from catdrift.rows.fields import Field, tag_columns
from catdrift.rows.samples import Sample
from catdrift.rows.tokens import Tokens
from catdrift.settings import Settings
from catdrift.text import MISSING, folded_hashes

MOST_VALUES = 1_000
# A bound on the cells of V keeps the state to some tens of MB.
MOST_CELLS = 400_000
# Groups that were found in a small window are found again in one that is this many times as large.
OUTGROWN = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordModel:
    """The record branch's state.

    Attributes:
        retired: Earlier regimes that may come back, newest first.
        next_id: The lowest cluster id that has never been used.
        usual: What outliers are judged by. None if they have not been yet.
    """

    regime: Regime
    retired: tuple[Regime, ...]
    calm: CalmScores
    next_id: int
    history: ClusterHistory
    usual: UsualRows | None = None


@dataclass(frozen=True, kw_only=True)
class RecordMethod:
    """The record branch's settings and steps. `k` and `threshold` are None where automatic."""

    fields: tuple[Field, ...]
    k: int | None = None
    threshold: float | None = None
    alpha: float = 0.5
    beta: float = 0.5
    seed: int = 0
    seeding: str = "best"

    @classmethod
    def of(cls, settings: Settings, fields: tuple[Field, ...]) -> Self:
        names = ("k", "threshold", "alpha", "beta", "seed", "seeding")
        return cls(fields=fields, **{name: getattr(settings, name) for name in names})

    def start(
        self, model: RecordModel | None, sample: Sample, window: int
    ) -> tuple[RecordModel, tuple[LineageEvent, ...]]:
        data = self._encode(sample)
        started, events = self._adopt(model, data, self._fit_afresh(data, True), window)
        return replace(started, retired=(), usual=None), events

    def start_from(
        self, sample: Sample, labels: Ints, window: int
    ) -> tuple[RecordModel, tuple[LineageEvent, ...]]:
        """Take each of the sample's rows to be in the cluster that `labels` gives it."""
        data = self._encode(sample)
        rows = record_codes(sample.tokens, self._kinds).over(data.vocabulary, sample.weights)
        fit = kernel.fit_partition(rows, labels, self.alpha)
        ids = np.arange(len(fit.sizes))
        model = RecordModel(
            regime=Regime.begin(replace(data, rows=rows), fit, ids, window),
            retired=(),
            calm=CalmScores(),
            next_id=len(ids),
            history=ClusterHistory.blank(data.vocabulary),
        )
        model = self._with_rows(model, fit)
        return model, tuple(LineageEvent("born", i) for i in ids.tolist())

    def advance(
        self, model: RecordModel, sample: Sample, window: int
    ) -> tuple[RecordModel, Regrouping]:
        data = self._encode(sample)
        seen = self._compare(model.regime, data)
        omega = kernel.drift_index(seen.fit, seen.regime.profiles, self.alpha, self.beta)
        if self.threshold is None:
            weighing = seen.weigh(model.calm.floor(len(self.fields)))
        else:
            weighing = DriftScore(omega, self.threshold)
        found = Regrouping(omega=omega, score=weighing.score, threshold=weighing.threshold)
        calm = model.calm.after(weighing)
        is_calm, is_auto = weighing.score <= weighing.threshold, self.threshold is None
        outgrown = is_auto and OUTGROWN * model.regime.anchor_size <= min(data.size, TRIAL_ROWS)
        if is_calm and not outgrown:
            return self._go_on(replace(model, calm=calm), seen, window, found)

        if is_auto and not outgrown and (recalled := self._recall(model, data)):
            like, again = recalled
            others = tuple(other for other in model.retired if other is not like)
            after, events = self._learn(
                replace(model, retired=retire(model.regime, others)), again, window
            )
            found = replace(found, like_window=like.window)
        else:
            fit = self._fit_afresh(data, outgrown)
            if is_auto and not outgrown and not identity.has_new_kind(fit, data, model.regime):
                fit = unless_as_good(fit, data.rows, seen.fit.labels, self.alpha, self.k is None)
            while (
                is_auto
                and not self.k
                and (few := identity.fleeting(fit, data, model.history)).any()
            ):
                if few.all():
                    return self._go_on(replace(model, calm=calm), seen, window, found)
                nearest = kernel.costs(data.rows, fit.profiles[~few], self.alpha).argmin(axis=1)
                fit = kernel.cluster(data.rows, nearest, self.alpha)
            after, events = self._adopt(model, data, fit, window)
            found = replace(found, is_routine=is_calm)
        if self.threshold is not None:
            changes, summary = reasons(seen, after.regime, self._names)
            found = replace(found, changes=changes, summary=summary)
        return replace(after, calm=calm), replace(found, regrouped=True, lineage=events)

    def absorb(self, model: RecordModel, sample: Sample, window: int) -> RecordModel:
        seen = self._compare(model.regime, self._encode(sample))
        return self._with_rows(
            replace(model, regime=seen.regime.after(seen.data, seen.fit, window)), seen.fit
        )

    def with_rarity(self, model: RecordModel, sample: Sample) -> RecordModel:
        usual = model.usual or UsualRows.of(model.history)
        if not usual.is_due(model.history):
            return model
        rows = self._encode(sample).over(model.regime.vocabulary).rows
        labels = self.labeller(model).nearest(rows)
        return replace(model, usual=usual.after(model.history, rows, labels))

    def count(self, model: RecordModel, sample: Sample, tally: Tally | None = None) -> Counts:
        data = self._encode(sample)
        counts = Counts(
            names=self._names,
            keys=data.vocabulary.keys,
            counts=(data.mean * sample.row_count).round(6),
            spell=data.vocabulary.spellings.take,
            total=float(sample.row_count),
            exclusive=True,
            codes=data.rows.codes[:, : len(self.fields)],
            weights=data.rows.weights * (sample.row_count / data.rows.weights.sum()),
            scale=sample.row_count / data.size,
            sets=tag_columns(self.fields),
            bins=self._bins,
        )
        # The model's vocabulary leaves out a column's rarest values.
        if tally is None and np.bincount(data.vocabulary.fields).max() >= self._most_values:
            tally = self.tally(sample.tokens, sample.weights)
        return counts.with_tally(tally) if tally else counts

    def tally(self, tokens: Tokens, weights: Floats, units: Ints | None = None) -> Tally:
        cells, columns = record_codes(tokens, self._kinds), len(self.fields)
        spellings = cells.words.take(cells.codes)
        keys, examples, places = first_spellings(cells.keys, spellings)
        codes = np.append(places, len(keys)).astype(np.int32).take(cells.places)
        owners, every = np.arange(len(codes)).repeat(codes.shape[1]), codes.ravel()
        if sets := tag_columns(self.fields):
            owners, every = owners[every < len(keys)], every[every < len(keys)]
        return Tally.of(
            keys,
            spellings.take(examples),
            (owners, every),
            weights,
            units,
            columns,
            codes[:, :columns],
            sets,
        )

    def holders(self, model: RecordModel, keys: list[int]) -> dict[int, int]:
        regime = model.regime
        rows = np.pad(regime.shares[:, None] * regime.frequencies, ((0, 0), (0, 1)))
        rows = rows[:, regime.vocabulary.places(np.array(keys, np.uint64))].T
        found = zip(keys, rows, strict=True)
        return {key: int(regime.ids[own.argmax()]) for key, own in found if own.any()}

    # Small windows are pooled, and leave the model as it is.
    @lru_cache(maxsize=1)  # noqa: B019
    def labeller(self, model: RecordModel) -> RecordLabeller:
        regime = model.regime
        return RecordLabeller(
            vocabulary=regime.vocabulary,
            ids=regime.ids,
            profiles=regime.profiles,
            earlier=regime.earlier,
            rarity=self._rarity(model),
            kinds=self._kinds,
            alpha=self.alpha,
            beta=self.beta,
        )

    def describe(self, model: RecordModel, sample: Sample) -> ClusterProfile:
        data = self._encode(sample)
        labels = self.labeller(model).nearest(data.over(model.regime.vocabulary).rows)
        return describe(model.regime, data, labels, self._names, model.history)

    def show(self, words: list[str]) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.cells(words).items())

    def cells(self, words: list[str]) -> dict[str, str]:
        return {n: tags.shown(word) or MISSING for n, word in zip(self._names, words, strict=True)}

    def having(self, model: RecordModel, sample: Sample, keys: tuple[int, ...]) -> Flags:
        cells = record_codes(sample.tokens, self._kinds)
        marks = (np.append(cells.keys == np.uint64(key), False) for key in keys)
        return np.all([own.take(cells.places).any(axis=1) for own in marks], axis=0)

    @cached_property
    def _names(self) -> list[str]:
        return [each.name for each in self.fields]

    @cached_property
    def _kinds(self) -> tuple[str, ...]:
        return tuple(each.kind for each in self.fields)

    @cached_property
    def _bins(self) -> Hashes:
        found = [
            keys_of(np.full(len(each.bin_names), place), folded_hashes(each.bin_names))
            for place, each in enumerate(self.fields)
            if each.is_binned
        ]
        return np.sort(np.concatenate([np.zeros(0, np.uint64), *found]))

    @cached_property
    def _most_values(self) -> int:
        cells = len(self.fields) * (self.k or MOST_AUTO_CLUSTERS)
        return min(MOST_VALUES, max(MOST_CELLS // cells, 16))

    # A window is clustered, then counted, then described.
    @lru_cache(maxsize=1)  # noqa: B019
    def _encode(self, sample: Sample) -> Encoded:
        return encode(sample, self._kinds, self._most_values)

    def _rarity(self, model: RecordModel) -> RecordRarity:
        history = model.history
        shares = history.totals.shares(history.vocabulary.keys)
        return RecordRarity(
            model.usual or UsualRows.of(history),
            self._names,
            history.vocabulary,
            shares,
            history.rows,
        )

    def _fit_afresh(self, data: Encoded, is_first: bool) -> kernel.Fit:
        return fresh_start(data.rows, self.k, self.alpha, self.seed, self.seeding, is_first)

    def _compare(self, regime: Regime, data: Encoded) -> WindowFit:
        shared = regime.vocabulary.union(data.vocabulary)
        if len(shared) > self._most_values:
            weights = shared.adopt(regime.mean, regime.vocabulary)
            weights += shared.adopt(data.mean, data.vocabulary)
            shared = shared.commonest(weights, self._most_values)
        if not np.array_equal(shared.keys, regime.vocabulary.keys):
            regime = regime.over(shared)
        data = data.over(shared)
        fit = kernel.continue_clustering(data.rows, regime.profiles, self.alpha, self.beta)
        return WindowFit(regime, data, fit)

    def _go_on(
        self, model: RecordModel, seen: WindowFit, window: int, found: Regrouping
    ) -> tuple[RecordModel, Regrouping]:
        after, events = self._learn(model, seen, window)
        return after, replace(found, lineage=tuple(e for e in events if e.event != "continued"))

    def _learn(
        self, model: RecordModel, seen: WindowFit, window: int
    ) -> tuple[RecordModel, tuple[LineageEvent, ...]]:
        """The model with a window that fits a regime, its own or an earlier one."""
        fit, before = seen.fit, model.regime.ids
        history = model.history.of(seen.regime.ids, seen.regime.vocabulary)
        regime, strayed = seen.regime.after(seen.data, fit, window), identity.strayed(fit, history)
        if strayed.any():
            if (
                not self.k
                and (ended := strayed & (fit.sizes < history.fewest_rows())).any()
                and not ended.all()
            ):
                return self._learn(
                    model, self._compare(seen.regime.only(~ended), seen.data), window
                )
            regime = replace(
                regime, ids=identity.renewed(regime, fit, strayed, history, model.next_id)
            )
        next_id = max(model.next_id, int(regime.ids.max()) + 1)
        after = self._with_rows(
            replace(model, regime=regime, next_id=next_id, history=history), fit
        )
        if self.threshold is not None:  # The paper drops a cluster that gets no rows.
            regime = regime.only(fit.sizes > 0)
            after = replace(
                after, regime=regime, history=after.history.of(regime.ids, regime.vocabulary)
            )
        events = (
            () if regime.ids is before else lineage.handover(before.tolist(), regime.ids.tolist())
        )
        return after, tuple(
            LineageEvent("born", e.cluster) if e.cluster >= model.next_id else e for e in events
        )

    def _with_rows(self, model: RecordModel, fit: kernel.Fit) -> RecordModel:
        """With the rows of its regime's latest fit added to its groups' history."""
        regime = model.regime
        history = model.history.of(regime.ids, regime.vocabulary)
        return replace(
            model, history=history.after(fit.sizes, fit.frequencies, regime.mean, self._names)
        )

    def _recall(self, model: RecordModel, data: Encoded) -> tuple[Regime, WindowFit] | None:
        """The retired regime that this window would have been calm in, if there is one."""
        floor = model.calm.floor(len(self.fields))
        shifts = [shift(regime, data) for regime in model.retired]
        for index in np.argsort(shifts, kind="stable")[:3]:
            regime = model.retired[index]
            by_chance = 4 * len(self.fields) * (1 / data.size + 1 / regime.size)
            if shifts[index] > max(floor, by_chance):
                continue
            again = self._compare(regime, data)
            if again.score() <= max(floor, again.noise()):
                restarted = replace(again.regime, anchor=again.data.mean, anchor_size=data.size)
                return regime, replace(again, regime=restarted)
        return None

    def _adopt(
        self, model: RecordModel | None, data: Encoded, fit: kernel.Fit, window: int
    ) -> tuple[RecordModel, tuple[LineageEvent, ...]]:
        """Make a fresh fit the current regime, with lasting ids."""
        fresh = Regime.begin(data, fit, np.arange(len(fit.sizes)), window)
        if model is None:
            ids, events = lineage.trace(identity.groups(fresh, fresh.vocabulary), None, None, 0)
            return self._with_rows(
                RecordModel(
                    regime=replace(fresh, ids=ids),
                    retired=(),
                    calm=CalmScores(),
                    next_id=len(ids),
                    history=ClusterHistory.blank(fresh.vocabulary),
                ),
                fit,
            ), events
        (new, old), history = identity.side_by_side(fresh, model.regime), model.history
        known = np.array([past.cluster for past in history.all])
        match_costs = identity.match_costs(
            fit.frequencies, data.mean, data.vocabulary, history.all, len(history.ids)
        )
        ids, events = lineage.trace(new, old, (known, match_costs), model.next_id)
        next_id = max(model.next_id, int(ids.max()) + 1)
        retired = retire(model.regime, model.retired)
        adopted = replace(model, regime=replace(fresh, ids=ids), retired=retired, next_id=next_id)
        return self._with_rows(adopted, fit), events
