"""A site's rows as numpy arrays, for the models that go through them many times."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wardsum.models.data.columns import as_array
from wardsum.models.data.records import Batches
from wardsum.models.data.site import Site

Mask = NDArray[np.bool_]

_FEW_EDGES = 32
"""To compare every value with so many edges is quicker than to sort the values."""


def values_of(site: Site) -> NDArray[np.float64]:
    """A row for each feature, of levels' positions or scaled numbers. NaN is a missing value."""
    return site.once(_values)


def with_values(site: Site, values: NDArray[np.float64]) -> Site:
    """An imputed copy of a site, which has these `values_of` it. Its `table` is as observed."""
    return site.knowing({_values: values})


def groups_of(site: Site) -> NDArray[np.intp]:
    """Each patient's column of the table, such as its class."""
    return site.observed.once(_groups)


def labels_of(site: Site) -> NDArray[np.intp]:
    """Each patient's class as it was read, by its position among the outcome's `names`."""
    return np.concatenate([np.zeros(0, np.intp), *(as_array(x.labels, int) for x in site.table)])


def measures_of(site: Site) -> NDArray[np.float64]:
    """A row for each of the outcome's `measures`, in their own units."""
    return site.observed.once(_measures)


def row_numbers_of(site: Site) -> NDArray[np.intp]:
    """Each patient's row in the site's file. They rise."""
    return site.observed.once(_row_numbers)


def row_numbers_in(batches: Batches) -> NDArray[np.intp]:
    """The numbers that some rows have in their file. There are none if they came from no file."""
    numbers = (as_array(each.row_numbers, int) for each in batches)
    return np.concatenate([np.zeros(0, np.intp), *numbers])


def codes_of(site: Site, column: str) -> NDArray[np.intp]:
    """Each row's patient or group, by a column of identifiers. They are numbered from 0."""
    return site.observed.once(_codes)[column] if site.rows else np.zeros(0, np.intp)


def identifiers_of(site: Site) -> dict[str, NDArray[np.int64]]:
    """A site's identifiers as they were read, which are the same in every analysis."""
    return site.observed.once(_identifiers)


def identifiers_in(batches: Batches) -> dict[str, NDArray[np.int64]]:
    """Some rows' identifiers as they were read, by the name of their column."""
    parts = [each.identifiers for each in batches if each]
    return {
        name: np.concatenate([as_array(each[name], np.int64) for each in parts])
        for name in (parts[0] if parts else ())
    }


def numbered(identifiers: NDArray[np.int64]) -> NDArray[np.intp]:
    """The same from 0, as they first appear. So no result depends on how they are spelt."""
    firsts, ranks = firsts_and_ranks(identifiers)
    return np.argsort(np.argsort(firsts))[ranks]


def firsts_and_ranks(values: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each different value, in rising order, and each row's rank among those.

    `np.unique` can give both, but it then needs a stable sort, which takes three times as long.
    """
    distinct, ranks = np.unique(values, return_inverse=True)
    firsts = np.full(len(distinct), len(values))
    np.minimum.at(firsts, ranks, np.arange(len(values)))
    return firsts, ranks


def places_among(edges: ArrayLike, values: NDArray[Any]) -> NDArray[np.intp]:
    """How many of some rising edges each value has reached. NaN has reached them all.

    This is `np.searchsorted`, which is slow on many values in no order, since the processor cannot
    foresee the turns of its searches.
    """
    edges = np.asarray(edges)
    if len(edges) <= _FEW_EDGES:
        unreached = (values < edges[:, None]).sum(axis=0, dtype=np.int8)
        return np.asarray(len(edges) - unreached, np.intp)
    # In rising order, each search goes the way that the one before it did.
    order = np.argsort(values)
    places = np.empty(len(values), np.intp)
    places[order] = np.searchsorted(edges, values[order], "right")
    return places


def _identifiers(site: Site) -> dict[str, NDArray[np.int64]]:
    return identifiers_in(site.table)


def _codes(site: Site) -> dict[str, NDArray[np.intp]]:
    return {name: numbered(each) for name, each in identifiers_of(site).items()}


def _row_numbers(site: Site) -> NDArray[np.intp]:
    numbers = row_numbers_in(site.table)
    return numbers if len(numbers) else np.arange(1, site.rows + 1)  # these came from no file


def _measures(site: Site) -> NDArray[np.float64]:
    scales = [float(each.number.scale) for each in site.schema.recipe.dictionary.outcome.measures]
    if not scales:
        return np.zeros((0, site.rows))
    batches = (np.array([as_array(x, float) for x in each.measures]) for each in site.table)
    scaled = np.hstack([np.zeros((len(scales), 0)), *batches])
    return np.asarray(scaled / np.array(scales)[:, None])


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
