"""`wardsum predict`."""

import sys
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Unpack

from wardsum.cli.options import PredictFlags, Repeated, naming_options, predict_options
from wardsum.errors import DataError, InputError
from wardsum.text import plain

SPOOL_MEMORY = 8 * 2**20


def predict(
    model: Path,
    data: Path,
    *,
    keep: Repeated = (),
    explain: bool = False,
    **flags: Unpack[PredictFlags],
) -> None:
    """Score each row of a data file, as CSV on standard output.

    A regression gives `risk`, or `expected` for a number. RIMARC gives `score`. Naive Bayes gives
    `predicted`, and a probability for each class. Those two also give `risk` if their study had
    folds.

    Parameters
    ----------
    model
        A model.json, or the run's folder that holds one.
    data
        A data file. It needs no outcome column.
    keep
        Copy this column, such as an ID, to the output. Repeatable.
    explain
        Add each feature's contribution to the score, or to the linear predictor.
    """
    from wardsum.runtime.scoring import load_model
    from wardsum.tables.prediction_file import PredictionFile
    from wardsum.tables.writer import csv_bytes, csv_lines

    trained = load_model(model)
    names = trained.outputs(explain=explain)
    score = partial(trained.score, explain=explain)
    keep = tuple(dict.fromkeys(keep))
    for name in keep:
        if name in names:
            raise InputError(
                f"--keep {name}: the output has a column of that name. "
                f"Use --rename {name}=old_{name} --keep old_{name}."
            )
    options = predict_options(flags, trained)
    patients = PredictionFile(data, trained.fitted.dictionary, options, keep, trained.usual_values)
    batches = (csv_lines([*each.kept, *score(each.size, each.columns)]) for each in patients)
    try:
        _print_all_or_nothing(chain([csv_bytes([[*keep, *names]])], batches))
    except DataError as error:
        raise DataError(naming_options(str(error), PredictFlags)) from None
    for note in patients.notes:
        print(plain(f"{data}: {naming_options(note, PredictFlags)}"), file=sys.stderr)


def _print_all_or_nothing(parts: Iterable[bytes]) -> None:
    """A fault in a file's last row must not leave output that looks complete."""
    from shutil import copyfileobj
    from tempfile import SpooledTemporaryFile

    try:
        with SpooledTemporaryFile(SPOOL_MEMORY) as spool:
            for part in parts:
                spool.write(part)
            spool.seek(0)
            if sys.stdout.isatty():
                sys.stdout.writelines(plain(line.decode(), lines=True) for line in spool)
            else:
                copyfileobj(spool, sys.stdout.buffer)
            sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write the scores: {error.strerror}") from None
