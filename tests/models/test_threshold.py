"""What is too few, against its guarantee for every way of spreading patients over the sites."""

from itertools import combinations_with_replacement

import pytest

from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement, failing, own_table
from wardsum.models.questions.running import InTheClear, advance


def fails(vectors, privacy, *requirements):
    program = failing(requirements, own_table, privacy)
    sites = [Site("", None, vector) for vector in vectors]
    return InTheClear(sites).run(program)


def is_too_few(spread, privacy, *, may_be_zero=True):
    (bit,) = fails([[own] for own in spread], privacy, Requirement((Count.at(0),), may_be_zero))
    return bit


def spreads(sites, min_cell):
    return combinations_with_replacement([*range(min_cell + 2), sites * min_cell + 1, 1000], sites)


@pytest.mark.parametrize("sites", [3, 4, 5])
@pytest.mark.parametrize("min_cell", [2, 3, 5])
def test_a_count_that_is_not_thin_leaves_nobody_or_enough_outside_every_site(sites, min_cell):
    for spread in spreads(sites, min_cell):
        total = sum(spread)
        exposed = any(0 < total - own < min_cell for own in (0, *spread))
        # The only safe counts that fail are under 2t - 1, where some other spread is exposed.
        doubtful = 0 < total < 2 * min_cell - 1 and max(spread) < min_cell
        assert is_too_few(spread, Privacy(min_cell, sites)) == (exposed or doubtful), spread


@pytest.mark.parametrize(("sites", "min_cell"), [(2, 5), (3, 2), (3, 11), (4, 5), (5, 3), (6, 5)])
def test_a_cloud_finds_the_same_from_the_counts_themselves(sites, min_cell):
    privacy = Privacy(min_cell, sites)
    for spread in combinations_with_replacement([*range(2 * min_cell + 1), 1000], sites):
        gaps = list(privacy.gaps(spread))
        assert (0 in gaps) == is_too_few(spread, privacy), spread
        assert max(map(abs, gaps)) <= privacy.largest_gap(sum(spread))


@pytest.mark.parametrize("may_be_zero", [True, False])
@pytest.mark.parametrize("min_cell", [2, 3, 5])
def test_with_no_insiders_only_the_total_matters(min_cell, may_be_zero):
    for spread in spreads(3, min_cell):
        expected = sum(spread) < min_cell and (sum(spread) > 0 or not may_be_zero)
        assert is_too_few(spread, Privacy(min_cell), may_be_zero=may_be_zero) == expected


def test_a_requirement_fails_if_any_of_its_counts_does():
    difference = Count((range(1),), (range(1, 3),))
    lists = [
        (Count.at(0), Count.at(1)),
        (Count.at(1), Count.at(2)),
        (Count.at(1, 2),),
        (difference,),
    ]
    found = fails([[6, 2, 1], [4, 3, 2]], Privacy(5), *map(Requirement, lists))
    assert found == [False, True, False, True]  # 10 and 5; 5 and 3; 8; 10 - 8


def test_min_cell_1_asks_nothing():
    program = failing([Requirement((Count.at(0),), False)], own_table, Privacy(1, 3))
    assert advance(program, None).result == [False]
