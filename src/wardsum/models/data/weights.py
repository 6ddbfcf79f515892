"""A column of weights, which is read as one more feature."""

import numpy as np
from numpy.typing import NDArray

from wardsum.models.data.arrays import row_numbers_of, values_of
from wardsum.models.data.columns import as_array, as_flags
from wardsum.models.data.dictionary import Number
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Records
from wardsum.models.data.site import Site


def without_zero_weights(recipe: Recipe, records: Records) -> Records:
    """The rows that count for something. The others are left out as the file is read, so that no
    rule takes a group for larger than it is."""
    if recipe.weights is None:
        return records
    weights = as_array(records.columns[recipe.dictionary.position(recipe.weights)], float)
    return records if weights.all() else records.where(as_flags(weights != 0))


def column_weights(site: Site) -> NDArray[np.float64]:
    """Each row's weight, as its file has it."""
    recipe = site.schema.recipe
    assert recipe.weights is not None
    number = recipe.dictionary.by_name[recipe.weights]
    assert isinstance(number, Number)
    return np.asarray(values_of(site)[recipe.dictionary.position(number.name)] / number.scale)


def rows_with_bad_weights(site: Site) -> list[int]:
    """The numbers of the rows whose weight is negative or missing."""
    return list(row_numbers_of(site)[~(column_weights(site) >= 0)].tolist())
