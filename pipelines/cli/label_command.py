"""`catdrift label`."""

from collections.abc import Sequence

from catdrift import labelled_files
from catdrift.errors import InputError
from catdrift.io import files
from catdrift.io.listing import existing_inputs
from catdrift.pipelines.cli.terminal import say
from catdrift.settings import FORMATS, Settings
from catdrift.state.output import Output
from catdrift.text import counted


def label_files(inputs: Sequence[str], model: str, output: str, encoding: str | None) -> None:
    format = output.rpartition(".")[2].lower()
    if format not in FORMATS:
        raise InputError(
            f"--output must end in .csv, .jsonl, .avro or .parquet, unlike {output!r}."
        )
    entries = existing_inputs(inputs)
    if files.absolute(output) in (files.absolute(entry.path) for entry in entries):
        raise InputError(f"{output} is one of the inputs. Choose another --output.")
    encoding = Settings.of(encoding=encoding).encoding
    rows, unlabelled = labelled_files.label_files(entries, Output(model), output, format, encoding)
    say(f"Wrote {counted(rows, 'row')} to {output}.")
    if unlabelled:
        say(
            f"{unlabelled:,} lack a cluster: the row is unusable, or the model has not seen its key.",
            "yellow",
        )
