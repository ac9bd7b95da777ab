"""The batch job's sink: stage every file, then commit them all in one last step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import apache_beam as beam
from apache_beam.pvalue import AsList

from catdrift.io import formats
from catdrift.keyed_model import JudgedWindow
from catdrift.state import avro, kept_rows
from catdrift.state.commits import Run, Staged
from catdrift.state.input_stats import InputStats
from catdrift.state.output import ROWS, WORK, Alarm, Checkpoint, model_name
from catdrift.transforms import alerts
from catdrift.transforms.batch.graph import Outputs
from catdrift.transforms.context import KEPT, Context, Part


@dataclass(frozen=True)
class FolderSink:
    run: Run
    context: Context
    alert_topic: str | None

    def stage(self, made: Part | Checkpoint) -> Iterator[Staged]:
        run = self.run
        if isinstance(made, Checkpoint):
            yield run.stage(avro.dumps(made), model_name(made.branch, made.key))
        elif made.table == KEPT:
            yield run.stage(
                kept_rows.dumps(made.rows, made.branch),
                f"{ROWS}/run-{run.number:06}-*.parquet",
                True,
            )
        else:
            data = formats.dumps(made.rows, run.plan.settings.format)
            rejected = len(made.rows) if made.table == "rejected" else 0
            self.context.did("rejected", rejected)
            yield replace(
                run.stage(data, run.table_file(made.table), made.provisional), rejected=rejected
            )

    def commit_after(self, outputs: Outputs) -> beam.PCollection:
        """The commit is a step of the pipeline, as a template's launcher does not wait for the job."""
        return outputs.input_stats | "Commit" >> beam.Map(
            self._commit, AsList(outputs.sunk), AsList(outputs.alarms)
        )

    def _commit(
        self, input_stats: InputStats, staged: Sequence[Staged], alarms: Sequence[JudgedWindow]
    ) -> None:
        lease, first_try = self.context.lease, not self.run.is_committed()
        if first_try:
            if lease:
                lease.check()
            self.context.did("drifts", len(alarms))
            alerts.publish(self.alert_topic, sorted(alarms, key=lambda a: a.window), self.run.plan)
        self.run.commit(staged, input_stats, [Alarm(a.branch, a.key, a.window) for a in alarms])
        self.run.output.clear(WORK if first_try else self.run.work)
        if lease:
            lease.release()
