"""A site's rows as numpy arrays, for the models that go through them many times."""

import numpy as np
from numpy.typing import NDArray

from wardsum.models.data.columns import as_array
from wardsum.models.data.site import Site


def values_of(site: Site) -> NDArray[np.float64]:
    """A row for each feature, of levels' positions or scaled numbers. NaN is a missing value."""
    return site.once(_values)


def groups_of(site: Site) -> NDArray[np.intp]:
    """Each patient's column of the table, such as its class."""
    return site.once(_groups)


def _values(site: Site) -> NDArray[np.float64]:
    values = np.empty((len(site.schema.recipe.dictionary.features), site.rows))
    first = 0
    for records in site.table:
        for at, column in enumerate(records.columns):
            values[at, first : first + len(records)] = as_array(column, float)
        first += len(records)
    return values


def _groups(site: Site) -> NDArray[np.intp]:
    batches = (as_array(site.schema.recipe.group(each.labels), int) for each in site.table)
    return np.concatenate([np.zeros(0, np.intp), *batches])
