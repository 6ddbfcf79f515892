"""The confusion table of a model that predicts a class."""

from itertools import product

import numpy as np

from wardsum.models.data.site import Site
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement
from wardsum.models.questions.kinds import Program
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.metrics import Classification


def confusion(folds: Folds, privacy: Privacy) -> Program[Classification]:
    """Open the whole table or none of it, since a bit for each row would say where the few are.

    Failing that, open the number of errors. With two classes even that stays closed, as it could
    be subtracted from the table of scores.
    """
    names = folds.recipe.classes
    cells = list(product(names, names))

    def matrix(site: Site) -> list[int]:
        scores = folds.held_out(site)
        slots = scores.classes * len(names) + scores.predicted
        return list(np.bincount(slots, minlength=len(cells)).tolist())

    wrong = Count.at(*(at for at, (true, predicted) in enumerate(cells) if true != predicted))
    right = Count.at(*(at for at, (true, predicted) in enumerate(cells) if true == predicted))
    whole = Requirement(tuple(map(Count.at, range(len(cells)))))
    (counts,) = yield from open_counts([whole], matrix, privacy)
    errors = None if counts is None else wrong.of(counts)
    if counts is None and not folds.has_two_classes:
        (totals,) = yield from open_counts([Requirement((wrong, right))], matrix, privacy)
        errors = None if totals is None else totals[0]
    found = dict(zip(cells, counts or (), strict=False))
    return Classification(
        error_rate=None if errors is None else errors / sum(folds.sizes),
        confusion={true: {each: found.get((true, each)) for each in names} for true in names},
    )
