"""Mistakes in what a study's program opens, or its files show. The auditor is not told of any."""

import numpy as np
import pytest
from attrs import evolve
from audits import also_ask, assert_clean, audit, cohort_study, leaking, learned, opened
from studies import COHORT, cohort, dealt

from wardsum.audit.findings import READER
from wardsum.models.data import mad2c
from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.exact import DEFAULT_DECIMALS
from wardsum.models.disclosure import numbers, publishing
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement
from wardsum.models.questions.kinds import Figure
from wardsum.models.questions.revealing import reveal, shared, shared_reals
from wardsum.models.regression.newton import Precision
from wardsum.models.validation import by_site, figures
from wardsum.runtime import consent

SCALE = 10**DEFAULT_DECIMALS
OPENED = ["Opened values"]
BY_SITE = "validation={folds=2, by_site=true}"


@pytest.fixture
def described(tmp_path):
    return cohort_study(tmp_path, cohort(150), model="describe")


def test_an_empty_site_that_counts_towards_three(monkeypatch, tmp_path):
    monkeypatch.setattr(consent, "require_three_sites", lambda *given: None)
    frame = cohort(150)
    path = cohort_study(tmp_path, dealt(frame, "ab") | {"c": frame[:0]}, model="naive-bayes")
    result = audit(path, checks=OPENED)
    assert leaking(result) == {"a", "b"}
    assert result.leaks[0].learns.startswith("The table of b alone")
    assert result.leaks[0].witness["recovered"]["y 1"] == frame["y"][1::2].sum()


def test_a_site_with_two_events_that_publishes_its_figures(monkeypatch, tmp_path):
    monkeypatch.setattr(publishing, "has_enough_to_publish", lambda site: True)
    frame = cohort(200)
    few = frame[frame["y"] == 0].index[:20].union(frame[frame["y"] == 1].index[:2])
    sites = dealt(frame.drop(few), "ab") | {"c": frame.loc[few]}
    result = audit(cohort_study(tmp_path, sites, model="naive-bayes"), BY_SITE, checks=OPENED)
    assert "The own figures of c, which rest on fewer than 5" in learned(result)


def test_intervals_that_are_not_widened(monkeypatch, tmp_path):
    frame = cohort(300)
    path = cohort_study(tmp_path, frame, model="naive-bayes")
    monkeypatch.setattr(by_site, "_widened", lambda error, published: error)
    found = audit(path, BY_SITE, checks=OPENED).leaks[0]
    assert "The number of events at a" in found.learns
    assert found.witness["recovered"] == pytest.approx(frame["y"][::3].sum(), abs=1)


@pytest.mark.parametrize("kind", ["counts", "moments", "table", "own figures", "a figure"])
def test_a_sum_of_exact_scores(monkeypatch, described, kind):
    def scores(site):
        age, stage, smoker = values_of(site)
        return np.rint(2**16 / (1 + np.exp(6 - age / SCALE / 12 - 0.6 * stage - 0.7 * smoker)))

    def moments(site):
        return [site.rows, scores(site).sum(), scores(site) @ scores(site)]

    def program(privacy):
        if kind == "a figure":
            yield from reveal("scoring", Figure(shared_reals(moments, 3)[1] / 2**16, 1e-9))
        else:
            yield opened(kind, moments, 3)

    also_ask(monkeypatch, program)
    assert "encodes its patients" in learned(audit(described, checks=OPENED))


@pytest.mark.parametrize("columns", [[0, 1, 2], [2]], ids=["with a number", "of a flag"])
@pytest.mark.parametrize("kind", ["counts", "moments", "a figure"])
def test_a_new_family_that_opens_its_matrix(monkeypatch, described, kind, columns):
    size = (len(columns) + 2) ** 2

    def matrix(site):
        terms = values_of(site) // [[SCALE], [1], [1]]
        x = np.vstack([np.ones(site.rows), terms[columns], groups_of(site)])
        return (x @ x.T).ravel()

    def program(privacy):
        if kind == "a figure":
            yield from reveal("fitting", Figure(shared(matrix, size), 1))
        else:
            yield opened(kind, matrix, size)

    also_ask(monkeypatch, program)
    assert leaking(audit(described, checks=OPENED)) == {"a", "b", "c"}


def test_a_coarse_mean_of_few_patients(monkeypatch, described):
    frame = cohort(150)
    oldest = frame["age"].nlargest(5)

    def mean_of_the_oldest(count):
        def tally(site):
            ages = values_of(site)[0] / SCALE
            return [ages.sum(), ages[ages >= oldest.iloc[count - 1] - 1e-6].sum()]

        def program(privacy):
            yield from reveal("describing", Figure(shared_reals(tally, 2) / [150, count], 0.7))

        return program

    with monkeypatch.context() as patch:
        also_ask(patch, mean_of_the_oldest(5))
        assert_clean(audit(described, checks=OPENED))
    also_ask(monkeypatch, mean_of_the_oldest(4))
    found = audit(described, checks=OPENED).leaks[0]
    assert found.learns == "A figure for describing that comes from 4 patients alone."
    rows = {f"{'abc'[at % 3]}, row {at // 3 + 1}" for at in oldest.index[:4]}
    assert set(found.witness["recovered"]) == rows


@pytest.mark.parametrize(
    ("unit", "bits", "learns"),
    [(1, 9, None), (1, 30, "on too fine a grid"), (SCALE, 14, "an exact sum")],
    ids=["coarse", "fine", "of whole years"],
)
def test_bits_that_spell_out_a_sum(monkeypatch, described, unit, bits, learns):
    def program(privacy):
        total = shared_reals(lambda site: [(values_of(site)[0] // unit).sum() * unit / SCALE], 1)
        low = -0.5
        for bit in range(1, bits + 1):
            middle = low + 2.0 ** (14 - bit)
            (is_above,) = yield from reveal("searching", total[0] > middle)
            low = middle if is_above else low

    also_ask(monkeypatch, program)
    result = audit(described, checks=OPENED)
    if learns:
        assert learns in learned(result)
    else:
        assert_clean(result)


def test_cuts_that_fall_just_where_the_class_changes(monkeypatch, tmp_path):
    features = COHORT | {"age": '{ type = "number" }'}
    path = cohort_study(tmp_path, cohort(150), "a", features, model="rimarc", topology="cloud")
    assert_clean(audit(path, checks=OPENED))
    coarsened = mad2c._coarsened
    monkeypatch.setattr(mad2c, "_coarsened", lambda *given: coarsened(*given[:2], 1))
    monkeypatch.setattr(mad2c, "_STEPS", 400)
    result = audit(path, checks=OPENED)
    assert leaking(result) == {"researcher"}
    assert "adjoin a cut of age" in learned(result)


def test_a_question_with_nothing_to_open_is_no_round(monkeypatch, described):
    also_ask(monkeypatch, lambda _: reveal("nothing", shared(lambda site: [], 0) > 1))
    assert_clean(audit(described, checks=["Accounting", *OPENED]))


def test_two_tested_counts_that_differ_by_one_patient(monkeypatch, tmp_path):
    frame = cohort(150)
    frame["age"] = frame["age"].mask(frame["age"].between(60, 61), 59)
    frame.loc[7, "age"] = 60.5

    def older(site):
        return [int((values_of(site)[0] >= limit * SCALE).sum()) for limit in (60, 61)]

    both = [Requirement((Count.at(0), Count.at(1)))]
    also_ask(monkeypatch, lambda privacy: open_counts(both, older, privacy))
    (found, *_) = audit(cohort_study(tmp_path, frame, model="describe"), checks=OPENED).leaks
    assert "by whom two opened counts differ" in found.learns
    assert found.witness["recovered"] == 1


@pytest.mark.parametrize("min_cell", [1, 5])
@pytest.mark.parametrize("on_shares", [False, True])
def test_each_sites_events_in_a_slot_of_its_own(monkeypatch, described, min_cell, on_shares):
    def events(site):
        return [site.class_counts[1] * (site.name == name) for name in "abc"]

    def program(privacy):
        if on_shares:
            yield from reveal("fitting", Figure(shared(events, 3), 1))
        else:
            yield opened("counts", events, 3)

    also_ask(monkeypatch, program)
    result = audit(described, f"privacy.min_cell={min_cell}", checks=OPENED)
    assert "A site's own part" in learned(result)


def test_coefficients_on_a_grid_a_thousand_times_too_fine(monkeypatch, tmp_path):
    usual = Precision.of(Privacy(5).rounding)
    finer = evolve(usual, finest_spacing=usual.finest_spacing / 1000)
    monkeypatch.setattr(Precision, "of", lambda *given: finer)
    result = audit(cohort_study(tmp_path, cohort(150)), checks=OPENED)
    assert "A figure for fitting on too fine a grid" in learned(result)


def test_validation_on_a_grid_a_thousand_times_too_fine(monkeypatch, tmp_path):
    step = figures.round_step
    monkeypatch.setattr(figures, "round_step", lambda most: step(most) / 1000)
    path = cohort_study(tmp_path, cohort(150), "a", model="naive-bayes", topology="cloud")
    result = audit(path, "validation.folds=2", checks=OPENED)
    assert "A figure for validating on too fine a grid" in learned(result)
    assert leaking(result) == {"researcher"}


def test_a_file_that_shows_one_missing_value(monkeypatch, tmp_path):
    frame = cohort(150).astype({"age": object})
    frame.loc[3, "age"] = ""
    path = cohort_study(tmp_path, frame, model="naive-bayes")
    assert_clean(audit(path, checks=["Files"]))
    count = numbers._open_counts
    monkeypatch.setattr(numbers, "_open_counts", lambda *given: count(*given[:-1], Privacy(1)))
    result = audit(path, checks=["Files"])
    assert {each.coalition for each in result.leaks} == {(READER,)}
    assert result.leaks[0].witness["recovered"] == {"result.json/baseline/age/missing": 1}
    assert [result.judge(each)[0] for each in [("a",), (READER, "a")]] == ["none-detected", "leak"]


def test_a_kind_of_total_that_the_auditor_does_not_know(monkeypatch, described):
    def program(privacy):
        yield opened("ranks", lambda site: [site.rows], 1)

    also_ask(monkeypatch, program)
    result = audit(described, checks=OPENED)
    assert result.verdict == "inconclusive"
    assert "does not know the kind of total 'ranks'" in result.doubts[0].reason
