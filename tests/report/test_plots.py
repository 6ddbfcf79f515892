import re
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from page_reader import AWKWARD
from scipy.stats import binomtest, norm

from wardsum.models.validation.metrics import Band
from wardsum.report import plots
from wardsum.report.binormal import binormal_curve


@pytest.mark.parametrize(("positives", "people"), [(0, 12), (7, 30), (55, 55)])
def test_a_bands_interval_is_wilsons(positives, people):
    band = Band(0, 1, people, positives, 0.5, positives / people)
    truth = binomtest(positives, people).proportion_ci(method="wilson")
    assert band.interval == pytest.approx(tuple(truth), abs=1e-4)


@pytest.mark.parametrize("auc", [0.3, 0.63, 0.988, 1])
def test_a_smooth_curve_encloses_the_auc(auc):
    xs, ys = np.array(binormal_curve([(0, 0), (0.05, 0.9), (1, 1)], auc)).T
    assert np.sum(np.diff(xs) * (ys[1:] + ys[:-1]) / 2) == pytest.approx(auc, abs=1e-3)


def test_a_smooth_curve_passes_through_the_points_of_two_normal_classes():
    points = [(norm.sf(cut), norm.sf(cut, 2, 2)) for cut in (2, 1, 0)]
    xs, ys = np.array(binormal_curve(points, norm.cdf(2 / 5**0.5))).T
    assert [np.interp(x, xs, ys) for x, _ in points] == pytest.approx([y for _, y in points], 1e-3)


def test_a_forest_draws_each_interval_where_it_lies_and_its_labels_as_text():
    rows = [("$a_$ <b>\0", 2, 1, 4), (AWKWARD, 8, 4, 16)]
    svg = plots.forest(rows, "Odds ratio", 1, log=True).svg
    texts = [each.text for each in fromstring(svg).iterfind(".//{*}text")]
    assert "$a_$ <b>\N{REPLACEMENT CHARACTER}" in texts
    assert "<script" not in svg
    lines = re.findall(r'd="M ([\d.]+) ([\d.]+)\s+L ([\d.]+) \2\s+"[^>]*stroke: #145c74', svg)
    (one, _, four), (again, _, sixteen) = (map(float, each) for each in lines)
    assert again == four
    assert sixteen - four == pytest.approx(four - one)


@pytest.mark.parametrize(
    "ends", [(0.55, 0.9), (0.6, 22), (1.2, 3), (0.995, 1.004), (0.93, 1.2), (0.3, 900), (1e-40, 2)]
)
def test_a_forest_of_ratios_has_a_tick_on_each_side_of_one(ends):
    (axes,) = plots.forest([("x", ends[0], *ends)], "Odds ratio", 1, log=True).figure.axes
    ticks, (low, high) = axes.get_xticks(), axes.get_xlim()
    assert low <= ticks[0] < 1 < ticks[-1] <= high
    assert low <= ends[0] < ends[1] <= high
    assert np.diff(np.log(ticks)).min() > np.log(high / low) / 8
