"""The order in which groups are joined, on tables that can be worked by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardsum.models.data.site import Site
from wardsum.models.data.table_shape import FeatureShape, TableShape
from wardsum.models.disclosure.bin_joining import join_by_class, join_groups
from wardsum.models.disclosure.grouping import Grouping, Groups
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import own_table
from wardsum.models.questions.running import Finished, InTheClear, advance, run_alone

FINE, SMALL, MIXED = (9, 9), (3, 0), (9, 2)
"""At min_cell = 5: a group that passes, one with too few patients, and one with a small class."""


def vector_of(cells, missing=(0, 0)):
    return [*map(sum, zip(*cells, missing, strict=True)), *(n for cell in cells for n in cell)]


def finest(bins, kind="levels"):
    return Grouping.finest(TableShape(2, (FeatureShape(kind, bins),)))


def joined(cells, missing=(0, 0), kind="levels", min_cell=5):
    """The grouping, and the table that is opened."""
    vector = vector_of(cells, missing)
    program = join_groups(finest(len(cells), kind), own_table, Privacy(min_cell))
    grouping = run_alone(program, Site("", None, vector))
    return grouping, grouping.join(vector)


def starts(cells):
    return joined(cells)[0].features[0].starts


@pytest.mark.parametrize("failing", [SMALL, (9, 3)], ids=["few patients", "a small class"])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("...", (0, 1, 2)),
        (".x.", (0, 2)),  # it joins the one before
        ("..x", (0, 1)),
        ("x..", (0, 2)),  # the first joins the next
        (".xx.", (0, 1, 3)),  # and so does one whose next fails too
        (".xxx.", (0, 1, 4)),
        (".xxxx", (0, 1, 3)),
        ("x.x.", (0, 3)),
        ("x.", ()),  # one group is no feature
    ],
)
def test_a_failing_group_joins_its_neighbour(pattern, expected, failing):
    assert starts([failing if mark == "x" else FINE for mark in pattern]) == expected


def test_a_joined_group_is_tested_again():
    assert starts([FINE, (1, 0), (1, 0), FINE]) == (0, 3)
    assert starts([FINE, (2, 0), (1, 0), (1, 0), (1, 0), FINE]) == (0, 1, 5)


def test_patients_are_counted_before_classes_are():
    # By class alone, the second and third would both fail, and make a group that passes.
    assert starts([FINE, (0, 3), MIXED, FINE]) == (0, 3)


def test_a_class_may_be_absent_from_a_group_but_a_group_may_not_be_empty():
    assert starts([(5, 0), (0, 5), (0, 0), FINE]) == (0, 1, 3)


@pytest.mark.parametrize("missing", [(0, 0), (5, 0), FINE])
def test_missing_values_stay_apart_if_they_are_none_or_enough(missing):
    assert joined([FINE] * 3, missing)[0].features == (Groups((0, 1, 2)),)


@pytest.mark.parametrize("missing", [SMALL, MIXED])
@pytest.mark.parametrize(("kind", "home"), [("levels", 0), ("intervals", 2)])
def test_a_few_missing_values_join_the_first_level_or_the_middle_bin(kind, home, missing):
    grouping, table = joined([FINE] * 5, missing, kind)
    expected = [FINE] * 5
    expected[home] = (9 + missing[0], 9 + missing[1])
    assert grouping.features == (Groups((0, 1, 2, 3, 4), with_missing=True),)
    assert table == vector_of(expected)


def test_a_group_that_the_missing_values_spoil_is_joined_in_turn():
    assert joined([(9, 0), FINE, FINE], (0, 1))[1] == [27, 19, 18, 10, 0, 0, 9, 9]


def test_a_feature_that_is_left_out_opens_only_the_class_totals():
    assert joined([FINE, MIXED], (7, 7))[1] == [25, 18, 0, 0, 0, 0]


def test_min_cell_1_joins_nothing():
    cells = [(1, 0), (0, 0), (0, 1)]
    assert joined(cells, (1, 0), min_cell=1) == (finest(3), vector_of(cells, (1, 0)))


def test_one_grouping_is_joined_until_it_suits_every_stratum():
    strata = vector_of([FINE, MIXED, FINE, FINE]) + vector_of([FINE, FINE, FINE, MIXED])
    program = join_by_class(finest(4), own_table, Privacy(5), tables=2)
    assert run_alone(program, Site("", None, strata)).features == (Groups((0, 2)),)


def test_all_features_are_tested_in_the_same_rounds():
    def rounds(features):
        table = vector_of([FINE, (1, 0), (1, 0), MIXED, FINE])
        site = Site("", None, table[:2] + table[2:] * features)
        start = Grouping.finest(TableShape(2, (FeatureShape("levels", 5),) * features))
        program, answer, count = join_groups(start, own_table, Privacy(5)), None, 0
        while not isinstance(question := advance(program, answer), Finished):
            answer, count = InTheClear([site]).answer(question), count + 1
        return count

    assert rounds(1) == rounds(20) == 5  # three to count the patients, and two by class


@st.composite
def groupings(draw):
    binned = st.builds(FeatureShape, st.sampled_from(["levels", "intervals"]), st.integers(0, 6))
    shapes = draw(st.lists(binned | st.just(FeatureShape("moments", 1)), min_size=1, max_size=4))
    features = []
    for shape in shapes:
        later = [at for at in range(1, shape.bins) if draw(st.booleans())]
        kept = shape.bins and draw(st.booleans())
        features.append(Groups((0, *later), draw(st.booleans())) if kept else Groups(()))
    return Grouping(TableShape(2, tuple(shapes)), tuple(features))


@given(groupings())
def test_a_grouping_reads_back_from_flags_whose_length_shows_nothing(grouping):
    assert Grouping.from_flags(grouping.shape, grouping.flags()) == grouping
    assert len(grouping.flags()) == sum(each.bins + 1 for each in grouping.shape.features)


def test_flags_mark_the_missing_values_and_then_each_groups_first_bin():
    shape = TableShape(2, (FeatureShape("levels", 3), FeatureShape("intervals", 2)))
    assert Grouping(shape, (Groups((0, 2), True), Groups(()))).flags() == b"\1\1\0\1\0\0\0"
    assert Grouping.from_flags(shape, b"").features == (Groups((0, 1, 2)), Groups((0, 1)))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(b"\0\1\1", "do not fit"), (b"\0\1\1\1\1", "do not fit"), (b"\0\0\1\1", "first bin")],
)
def test_flags_that_do_not_fit_are_refused(flags, cause):
    with pytest.raises(ValueError, match=cause):
        Grouping.from_flags(finest(3).shape, flags)
