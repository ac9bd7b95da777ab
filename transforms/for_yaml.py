"""The transforms as Beam YAML wants them: with schema rows, and a name for each output."""

from typing import Any

import apache_beam as beam

from catdrift.transforms.cluster import ClusterRecords, ClusterSequences


@beam.ptransform_fn
def cluster_records(rows: Any, **settings: Any) -> Any:
    return (rows | ClusterRecords(as_rows=True, **settings))._asdict()


@beam.ptransform_fn
def cluster_sequences(rows: Any, **settings: Any) -> Any:
    return (rows | ClusterSequences(as_rows=True, **settings))._asdict()
