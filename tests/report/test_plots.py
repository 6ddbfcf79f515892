import re

import pytest
from scipy.stats import binomtest

from wardsum.models.baseline import Line
from wardsum.models.validation.metrics import Band
from wardsum.report.plots import COLOURS, plotters


@pytest.mark.parametrize(("positives", "people"), [(0, 12), (7, 30), (55, 55)])
def test_a_bands_interval_is_wilsons(positives, people):
    band = Band(0, 1, people, positives, 0.5, positives / people)
    truth = binomtest(positives, people).proportion_ci(method="wilson")
    assert band.interval == pytest.approx(tuple(truth), abs=1e-4)


def test_steps_lie_at_their_cuts_and_scores_and_leave_nothing_for_the_next_plot():
    lines = [
        Line("<10", False, 8, (8, 0), None, 10),
        Line("10..20", False, 8, (6, 2), 10, 20),
        Line(">=20", False, 8, (0, 8), 20, None),
    ]
    with plotters() as (small, _):
        svg = small.scores(lines, 0.4, 1)
        small.densities([(0, 1), (3, 0)])
        assert small.scores(lines, 0.4, 1) == svg
    assert re.findall(r">([^<]+)</text>", svg) == ["10", "20", "0", "0.5", "1"]
    (path,) = re.findall(rf'd="([^"]*)" style="fill: none; stroke: {COLOURS[0]}', svg)
    numbers = list(map(float, re.findall(r"[\d.]+", path)))
    xs, ys = (
        [(each - axis[0]) / (axis[-1] - axis[0]) for each in axis]
        for axis in (numbers[::2], numbers[1::2])
    )
    assert xs == pytest.approx([0, 1 / 7, 1 / 7, 6 / 7, 6 / 7, 1], abs=1e-3)  # from 8 to 22
    assert ys == pytest.approx([0, 0, 0.25, 0.25, 1, 1], abs=1e-3)
