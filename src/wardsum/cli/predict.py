"""`wardsum predict`."""

import sys
from pathlib import Path


def predict(model: Path, data: Path) -> None:
    """Score each row of a data file, as CSV on standard output."""
    import csv

    from wardsum.study.scoring import load_model
    from wardsum.tables.options import FileOptions
    from wardsum.tables.reader import PredictionFile

    trained = load_model(model)
    options = FileOptions(columns=trained.files.columns, missing=trained.files.missing)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(trained.outputs)
    for batch in PredictionFile(data, trained.fitted.dictionary, options):
        writer.writerows(trained.evaluate(batch.size, batch.columns))
