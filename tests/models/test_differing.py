"""Counting the patients who differ from a site's commonest value, as its rows stream past."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from studies import scenario_text, table

from wardsum.models.data.differing import Differing
from wardsum.scenario.loading import parse_scenario

STUDY = scenario_text("abc", model="naive-bayes", features={"x": '{ type = "number" }'})
RECIPE = parse_scenario(STUDY, ["privacy.min_cell=5"]).recipe


@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([0, 1, 7, None]))), st.integers(0, 9))
def test_the_counts_do_not_hang_on_the_batches_or_the_order(rows, split):
    seen = Counter(x for _, x in rows if x is not None)
    commonest = min(seen, key=lambda x: (-seen[x], x), default=None)
    expected = [sum(y == group and x not in (None, commonest) for y, x in rows) for group in (0, 1)]
    differing = Differing.of(RECIPE, table(rows[split:]) + table(rows[:split]))
    again = [0, 0]
    for records in table(rows):
        differing.add(records, again)
    assert differing.counts == again == expected


def test_a_class_with_very_many_values_hides_no_carrier_in_another():
    rows = [(0, x) for x in range(1000)] + [(1, 0)] * 20 + [(1, 5)]
    varied, flagged = Differing.of(RECIPE, table(rows)).counts
    assert varied >= 5
    assert flagged == 1
