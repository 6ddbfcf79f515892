"""Each figure's plotted values, against the table that the report writes beside it."""

import cohorts
import numpy as np
import pandas as pd
import pytest
from studies import COHORT, cohort, dealt, run_frames

from wardsum.report.parts import Plot
from wardsum.report.run_page import write_report

FOLDS = "validation={folds=3, by_site=true}"
CURVED = "features.age.knots=4"
STUDIES = {
    "rimarc": {"model": "rimarc", "overrides": [FOLDS]},
    "naive-bayes": {"model": "naive-bayes", "overrides": [FOLDS]},
    "logistic": {"model": "logistic", "overrides": [FOLDS]},
    "interaction": {
        "model": "logistic",
        "overrides": ['logistic.interactions=[["age", "smoker"]]'],
    },
    "linear": {
        "model": "linear",
        "overrides": [CURVED, 'linear.interactions=[["smoker", "stage"]]'],
    },
    "poisson": {"model": "poisson", "overrides": [CURVED, "poisson.site=adjusted", FOLDS]},
}


def line(axes, **style):
    """The points of the one line that has this style."""
    (found,) = (x for x in axes.lines if all(x.properties()[k] == v for k, v in style.items()))
    return found.get_xydata()


def segments(axes, along):
    """The two ends of each interval."""
    return np.array(axes.collections[0].get_segments())[:, :, along]


def interval(table, heading="95% interval"):
    return table[[f"{heading}: low", f"{heading}: high"]].to_numpy()


def check_forest(axes, table, heading, its_interval="95% interval"):
    table = table.dropna(subset=heading)
    assert line(axes, marker="s")[:, 0] == pytest.approx(table[heading].to_numpy())
    assert segments(axes, 0) == pytest.approx(interval(table, its_interval))
    labels = [" ".join(each.get_text().split()) for each in axes.get_yticklabels()]
    assert all(map(str.startswith, labels, table.iloc[:, 0]))


def check_terms(axes, table):
    """It draws only the terms that can be read alone."""
    labels = [" ".join(each.get_text().split()) for each in axes.get_yticklabels()]
    drawn = table[table.Term.isin([label.partition(", ")[0] for label in labels])]
    check_forest(axes, drawn, axes.get_xlabel())


def check_subgroups(axes, table):
    check_forest(axes, table, axes.get_xlabel())


def check_spline(axes, table):
    curve = line(axes, linestyle="-")
    band = axes.collections[0].get_paths()[0].vertices
    assert len(curve) == len(table) + 1
    for value, effect, *ends in table.itertuples(index=False):
        assert np.interp(value, *curve.T) == pytest.approx(effect)
        assert sorted(set(band[np.isclose(band[:, 0], value), 1])) == pytest.approx(ends)


def check_sites(axes, table):
    check_forest(axes, table, "AUC", "AUC's 95% interval")


def check_funnel(axes, tables):
    dots = line(axes, marker="o")
    assert dots[:, 1] == pytest.approx(tables["profiles"]["Observed over expected"].to_numpy())
    inner_band = axes.collections[0].get_paths()[0]
    is_within = tables["profiles"]["Place in the funnel"].str.startswith("within")
    assert list(inner_band.contains_points(dots)) == list(is_within)


def check_roc(axes, tables):
    dots = line(axes, marker="o")
    for each in tables["thresholds"].itertuples():
        assert np.isclose(dots, [1 - each.Specificity, each.Sensitivity]).all(axis=1).any()
    xs, ys = line(axes, linestyle="-", marker="None").T
    area = np.diff(xs) @ (ys[1:] + ys[:-1]) / 2
    assert area == pytest.approx(tables["performance"].Estimate[0], abs=0.005)


def check_calibration(axes, tables):
    table = tables["calibration"]
    assert line(axes, marker="o") == pytest.approx(table[["Predicted", "Observed"]].to_numpy())
    assert segments(axes, 1) == pytest.approx(interval(table))


def check_net_benefit(axes, tables):
    table = tables["net-benefit"]
    assert table["Treating all"].min() < 0 == axes.get_ylim()[0]
    for heading, style in [("By the model", "-"), ("Treating all", "--")]:
        drawn = np.interp(table.Risk, *line(axes, linestyle=style).T)
        assert drawn == pytest.approx(table[heading].to_numpy())
    assert all(each.get_clip_on() for each in axes.lines)


def check_risk_groups(axes, table):
    check_calibration(axes, {"calibration": table})


def check_survival(axes, table):
    """Marks, and no steps: nothing is known between them."""
    assert all(each.get_drawstyle() == "default" for each in axes.lines)
    marks = [each.get_xydata() for each in axes.lines if each.get_marker() != "None"]
    assert np.vstack(marks) == pytest.approx(table[["Time (days)", "Survival"]].to_numpy())
    bars = [bar[:, 1] for each in axes.collections for bar in each.get_segments()]
    assert np.array(bars) == pytest.approx(interval(table))


WITH_A_TABLE_OF_ITS_NAME = {
    **dict.fromkeys(["odds-ratios", "risk-ratios", "risk-differences"], check_terms),
    "hazard-ratios": check_terms,
    "risk-groups": check_risk_groups,
    "survival": check_survival,
    "sites": check_sites,
    "sites-left-out": check_sites,
    "subgroups-1": check_subgroups,
    "spline-1": check_spline,
}
CHECKS = {
    "roc": check_roc,
    "funnel": check_funnel,
    "calibration": check_calibration,
    "net-benefit": check_net_benefit,
}


@pytest.mark.parametrize("study", [*STUDIES, "cox"])
def test_every_figure_plots_what_its_table_says(tmp_path, monkeypatch, study):
    drawn = {}

    def keeping(plot):
        (drawn[plot.svg],) = plot.drawing.figure.axes
        return plot.svg

    monkeypatch.setattr(Plot, "content", keeping)
    if own := STUDIES.get(study):
        overrides = ["privacy.min_cell=5", *own["overrides"]]
        sites = dealt(cohort(1200))
        run_frames(sites, COHORT, *overrides, model=own["model"], plaintext=True).save(tmp_path)
    else:
        cohorts.fit(cohorts.cohort(300), "validation.folds=3", curves="arm").save(tmp_path)
    write_report(tmp_path)
    tables = {each.stem: pd.read_csv(each) for each in tmp_path.glob("report/*.csv")}
    figures = list(tmp_path.glob("report/*.svg"))
    assert figures
    for figure in figures:
        axes = drawn[figure.read_text(encoding="utf-8")]
        if figure.stem in CHECKS:
            CHECKS[figure.stem](axes, tables)
        else:
            WITH_A_TABLE_OF_ITS_NAME[figure.stem](axes, tables[figure.stem])
