"""A value that changed within a segment: status = failed among the rows with app = 5.2."""

from dataclasses import replace

from catdrift.alarms.detector import Cause, ExplainRequest, Findings
from catdrift.alarms.detectors.link_measures import LinkFinding
from catdrift.alarms.detectors.pair_cells import PairFinding, PairState
from catdrift.alarms.detectors.segments import TableExplainer
from catdrift.alarms.detectors.value_cells import ValueFinding
from catdrift.alarms.learning import learn


class Pairs:
    name = "pairs"

    def check(self, state: PairState | None, findings: Findings) -> PairFinding | None:
        if (values := findings.of(ValueFinding)) is None:
            return None
        return PairFinding.of_values(
            state.restored() if state else PairState.blank(), values, findings
        )

    def explain(self, finding: PairFinding, request: ExplainRequest) -> list[Cause]:
        explainer = TableExplainer(finding, request)
        return explainer.tables(explainer.has_selected_pair)

    def learn(self, finding: PairFinding, findings: Findings) -> PairState:
        check, window, links = finding.check, findings.seen.window, findings.of(LinkFinding)
        if links and links.has_settled:  # All the pairs of such a table take their new levels.
            settled = check.settled | (links.settled[finding.tables.table] & ~check.rhythm)
            check = replace(check, settled=settled, off=check.off & ~settled)
        recent = finding.recent_after(
            window, finding.values.counts.total / finding.values.counts.scale
        )
        forecast = learn(check, window)
        return replace(
            finding.pairs, forecast=replace(forecast, stats=forecast.stats.compact()), recent=recent
        )
