import csv
import json
import re
from functools import reduce
from operator import getitem
from random import Random
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from page_reader import AWKWARD, read_page
from studies import COHORT, FEATURES, cohort, dealt, run_frames, run_rows

from wardsum.errors import InputError
from wardsum.report import table
from wardsum.report.run_page import write_report
from wardsum.runtime.options import RunOptions

CLEAR = RunOptions(transport="plaintext")
SEX = {"sex": '{ type = "category", levels = ["M", "F"] }'}
DOSE = {"dose": '{ type = "number", cuts = [1, 2], decimals = 0 }'}


def patients(count, classes=2, seed=0):
    random = Random(seed)
    labels = [at % classes for at in range(count)]
    return [(y, random.randrange(3), random.randrange(6) + y) for y in labels]


def from_table(cells):
    """`cells` gives the negatives and positives of each value."""
    return [(y, value) for value, cell in cells.items() for y in (0, 1) for _ in range(cell[y])]


def save(folder, rows, *overrides, names="abc", **settings):
    sites = {name: rows[at :: len(names)] for at, name in enumerate(names)}
    result = run_rows(sites, *overrides, **settings)
    assert result.failure is None
    result.save(folder)
    return result


def report(folder, *arguments, **settings):
    save(folder, *arguments, **settings)
    return write_report(folder).read_text(encoding="utf-8")


def saved_table(folder, name, first_column=0):
    with (folder / "report" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row[first_column:] for row in csv.reader(file)]


def test_the_model_and_the_baseline_show_the_pooled_counts(tmp_path):
    rows = from_table({0: (8, 2), 1: (3, 6), None: (1, 0)})
    page = read_page(report(tmp_path, rows, features=SEX))
    assert ["sex", "0.477", "0.739", "2", "65/88"] in page.rows  # 6/8 - 3/11
    assert ["M", "10 (50%)", "8 (67%)", "2 (25%)"] in page.rows
    assert ["Missing", "1 (5%)", "1 (8%)", "0 (0%)"] in page.rows
    headings, _, women, _ = saved_table(tmp_path, "baseline")
    assert headings[-2:] == ["yes (n = 8): n", "yes (n = 8): share"]
    assert women == ["sex", "F", "9", "0.45", "3", "0.25", "6", "0.75"]
    assert "a rank, not a risk" in page.text
    assert "a count can be of a single patient. In this run the smallest count was 1" in page.text
    assert "can show single patients" in page.text.partition("The patients")[0]


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({0: (5, 4), 1: (5, 5), None: (0, 1)}, {0: (3, 5), 1: (5, 5), None: (2, 0)}),
        ({0: (19, 1), 1: (11, 9)}, {0: (18, 2), 1: (12, 8)}),
        ({0: (7, 8), 1: (9, 9), None: (5, 1)}, {0: (8, 7), 1: (9, 9), None: (4, 2)}),
    ],
)
def test_studies_that_differ_in_a_small_count_have_the_same_page(tmp_path, model, one, other):
    settings = {"features": SEX, "model": model, "options": CLEAR}
    pages = [
        report(tmp_path, from_table(t), "privacy.min_cell=3", **settings) for t in (one, other)
    ]
    assert pages[0] == pages[1]


def test_a_numbers_plot_and_weight_do_not_show_what_its_table_joins(tmp_path):
    pages = [
        report(tmp_path, from_table(table), "privacy.min_cell=3", features=DOSE, options=CLEAR)
        for table in [{0: (9, 1), 1: (5, 5), 2: (3, 9)}, {0: (7, 2), 1: (7, 4), 2: (3, 9)}]
    ]
    assert pages[0] == pages[1]
    assert "dose 0.424" in read_page(pages[0]).text  # 9/15 - 3/17


def test_a_means_digits_and_a_few_missing_are_not_shown(tmp_path):
    rows = [(y, 40 + 7 * at + y) for y in (0, 1) for at in (0, 1, 2, 3, 4, 5, 7)] + [(0, None)]
    html = report(tmp_path, rows, "privacy.min_cell=3", features=DOSE, model="naive-bayes")
    assert ["Mean (SD)", "60 (20)", "62 (17)", "63 (17)"] in read_page(html).rows
    assert ["Missing", *["not shown"] * 3] in read_page(html).rows
    assert saved_table(tmp_path, "baseline")[-1].count("not shown") == 6


def test_the_baseline_has_the_mean_of_all_when_classes_lack_different_numbers(tmp_path):
    frame = cohort(300)
    frame.loc[frame.index[frame.y == 1][:30], "age"] = None
    run_frames(dealt(frame), COHORT, "privacy.min_cell=5", model="naive-bayes").save(tmp_path)
    write_report(tmp_path)
    ages = [frame.age, frame.age[frame.y == 0], frame.age[frame.y == 1]]
    rows = read_page((tmp_path / "report.html").read_text(encoding="utf-8")).rows
    means, missing = (row[1:] for row in rows if row[0] in ("Mean (SD)", "Missing"))
    for text, each in zip(means, ages, strict=True):
        shown = [float(number.strip("()")) for number in text.split()]
        assert shown == pytest.approx([each.mean(), each.std()], abs=0.6)
    assert [cell.split()[0] for cell in missing] == ["30", "0", "30"]


def test_validation_is_shown_and_explained(tmp_path):
    result = save(tmp_path, patients(120), "validation.folds=3")
    page = read_page(write_report(tmp_path).read_text(encoding="utf-8"))
    validation = result.summary["validation"]
    assert f"Held-out AUC {validation['auc']:.3f}" in page.text
    bands = saved_table(tmp_path, "calibration")[1:]
    assert [int(row[2]) for row in bands] == [band["people"] for band in validation["calibration"]]
    assert "The AUC is the chance that" in page.text


def test_several_classes_have_a_confusion_matrix(tmp_path):
    settings = {"model": "naive-bayes", "classes": tuple("pqrstuvw"), "options": CLEAR}
    result = save(tmp_path, patients(160, 8), "validation.folds=2", **settings)
    page = read_page(write_report(tmp_path).read_text(encoding="utf-8"))
    for name, row in result.summary["validation"]["confusion"].items():
        assert [name, *map(str, row.values())] in page.rows


@pytest.mark.parametrize(
    ("overrides", "words", "plots"),
    [
        (["cloud.release=curve"], "training ROC curve", 2),
        (["cloud.release=curve", "privacy.min_cell=3"], "training ROC curve", 2),
        (["cloud.release=weights"], "rounded down to 1/128", 0),
        (["cloud.strata=['colour']", "query.where.colour=['red']"], "colour is red", 0),
        (["privacy.epsilon=50"], "Patients, with noise", 0),
    ],
)
def test_each_kind_of_answer_through_the_cloud(tmp_path, overrides, words, plots):
    html = report(tmp_path, patients(90), *overrides, topology="cloud")
    assert words in read_page(html).text
    assert len(list(tmp_path.glob("report/curve-*.svg"))) == plots


def test_owners_uploads_are_not_sized_apart(tmp_path):
    html = report(tmp_path, patients(60), "privacy.min_cell=3", topology="cloud")
    assert [row[0] for row in saved_table(tmp_path, "messages")[1:]] == [
        "a, b and c",
        "cloud",
        "researcher",
    ]
    assert html.count('<text class="count"') == 1  # the researcher's arrow alone


def test_noise_is_a_warning_and_gives_no_headline_auc(tmp_path):
    header = report(tmp_path, patients(90), "privacy.epsilon=50").partition("</header>")[0]
    assert "a useless feature can look strong" in header
    assert "training AUC" not in header


def test_notes_on_features_stay_with_the_model_and_warnings_on_top(tmp_path):
    html = report(tmp_path, from_table({0: (9, 9), 1: (0, 1)}), "privacy.min_cell=3", features=SEX)
    header, _, body = html.partition("</header>")
    assert "insecure keys" in header
    assert "Left out, since" not in header
    assert "single patients" not in header
    assert "Left out, since a count would have been of fewer than 3 patients, in all" in body


def test_a_rare_outcome_has_bands_that_can_be_told_apart(tmp_path):
    random = Random(0)
    rows = [(int(at % 100 == 0), *(random.randrange(4) for _ in range(6))) for at in range(2900)]
    features = dict.fromkeys("pqrstu", '{ type = "category", levels = [0, 1, 2, 3] }')
    html = report(tmp_path, rows, "validation.folds=3", features=features, options=CLEAR)
    bands = [
        row[0].replace("%", "").split(" to ")
        for row in read_page(html).rows
        if re.match(r"[\d.%]+ to [\d.%]+$", row[0])
    ]
    assert len(bands) >= 6
    assert all(float(low) < float(high) for low, high in bands)


def test_a_further_answer_has_its_own_page(tmp_path):
    second = '[parties.student]\nrole = "researcher"\nrelease = "curve"'
    save(tmp_path, patients(60), topology="cloud", extra=second)
    page = write_report(tmp_path / "answers" / "2").read_text(encoding="utf-8")
    assert "the curve, as released to student" in page


@pytest.mark.parametrize(("model", "topology"), [("rimarc", "cloud"), ("naive-bayes", "ring")])
def test_a_printed_protocol_is_said_to_leak(tmp_path, model, topology):
    settings = {"model": model, "topology": topology, "features": SEX}
    names = "a" if topology == "cloud" else "abc"
    rows = from_table({0: (3, 1), 1: (1, 2)})
    page = read_page(report(tmp_path, rows, "variant=paper", names=names, **settings))
    assert "known to leak" in page.text
    assert "The protocol leaks more." in page.text


def test_a_dropout_is_named_and_drawn(tmp_path):
    fault = '[[faults]]\nkind = "crash"\nparty = "c"\nafter_messages = 0'
    options = RunOptions(transport="simulated", seed=1)
    html = report(
        tmp_path, patients(60), "min_hospitals=3", names="abcd", extra=fault, options=options
    )
    assert "Sites 3 of 4 that began" in read_page(html).text
    assert html.count('<circle class="gone"') == 1


def test_a_large_study_says_what_only_the_files_have(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MOST_ROWS", 100)
    features = {f"f{n}": f'{{ type = "category", levels = {list(range(30))} }}' for n in range(9)}
    rows = [(at % 2, *[at % 30] * 9) for at in range(60)]
    names = [f"h{n}" for n in range(20)]
    text = read_page(report(tmp_path, rows, features=features, names=names, topology="star")).text
    assert "The last 170 rows did not fit here. baseline.csv has them all." in text
    assert len(saved_table(tmp_path, "baseline")) == 1 + 270
    assert "h7" not in text.split("The model")[0]


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes", "linear", "describe"])
def test_users_text_stays_text_and_the_page_fetches_nothing(tmp_path, model):
    def page(text):
        quoted = json.dumps(text, ensure_ascii=False)
        features = {
            quoted: f'{{ type = "category", levels = [{quoted}, "b", "c"] }}',
            quoted[:-1] + '2"': '{ type = "number", cuts = [2, 5], decimals = 0 }',
        }
        settings = {"features": features, "classes": (text, "yes"), "model": model}
        keys = [f"{key}={quoted}" for key in ("name", "outcome.positive")]
        if model == "linear":
            keys.append(f'linear.interactions=[[{quoted[:-1]}2", {quoted}]]')
        return report(tmp_path, patients(60), *keys, **settings)

    html = page(AWKWARD)
    assert {tag for tag, *_ in read_page(html).tags} == {
        tag for tag, *_ in read_page(page("plain")).tags
    }
    assert not any("onload" in tag for tag in read_page(html).tags)
    assert read_page(html).text.count(AWKWARD) > 5
    assert not re.search(
        r'https?:(?!//www.w3.org/)|src=|@import|url\((?!#)|href="(?!#|report/)', html
    )


def test_a_full_trace_adds_nothing_to_the_page(tmp_path):
    pages = [
        report(
            tmp_path, patients(60), options=RunOptions(transport="simulated", seed=1, full_trace=f)
        )
        for f in (False, True)
    ]
    assert len({re.sub(r"[\d.]+ seconds", "", page) for page in pages}) == 1


def test_a_cut_trace_is_pointed_out(tmp_path):
    save(tmp_path, patients(60))
    trace = tmp_path / "trace.jsonl"
    trace.write_bytes(trace.read_bytes()[:-200])
    assert "cut short" in write_report(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["result.json", "model.json", "trace.jsonl"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b'{"format": 1}', b"\xff\xfe{"])
def test_a_missing_or_unreadable_file_is_named(tmp_path, name, content):
    save(tmp_path, patients(30), options=CLEAR)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        write_report(tmp_path)
    assert not (tmp_path / "report.html").exists()


def test_another_studys_trace_is_refused(tmp_path):
    save(tmp_path, patients(30))
    save(tmp_path / "other", patients(30), names="xyz")
    (tmp_path / "other" / "trace.jsonl").replace(tmp_path / "trace.jsonl")
    with pytest.raises(InputError, match="different studies"):
        write_report(tmp_path)


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(2, len(value))):
            yield (*path, key)
            yield from places(value[key], (*path, key))


@pytest.fixture(scope="module", params=["rimarc", "naive-bayes", "logistic", "describe"])
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    terms = 'logistic.interactions=[["colour", "dose"]]', "features.dose.knots=3"
    overrides = ["validation.folds=2", *(terms if request.param == "logistic" else ())]
    result = save(folder, patients(180), *overrides, model=request.param)
    return folder, json.dumps(result.summary)


@settings(max_examples=15)
@given(st.data(), st.sampled_from([None, 0, -1, 1e308, 10**400, "x", [], {}]))
def test_a_damaged_result_gives_a_page_or_a_clear_error(saved, data, value):
    folder, document = saved[0], json.loads(saved[1])
    *path, key = data.draw(st.sampled_from(list(places(document))))
    reduce(getitem, path, document)[key] = value
    (folder / "result.json").write_text(json.dumps(document))
    try:
        outcome = write_report(folder).read_text(encoding="utf-8")
    except InputError as error:
        outcome = str(error)
    assert str(folder) in outcome or outcome.endswith("</html>\n")


def test_a_regressions_page_has_its_odds_ratios_and_calibration(tmp_path):
    features = COHORT | {"smoker": '{ type = "category", levels = { no = "no", "<b>" = "yes" } }'}
    result = run_frames(dealt(cohort(900)), features, "validation={folds=5, by_site=true}")
    result.save(tmp_path)
    text = read_page(write_report(tmp_path).read_text(encoding="utf-8")).text
    smoker, found = result.summary["coefficients"]["smoker=<b>"], result.summary["validation"]
    assert "smoker=<b>" in text
    assert "{:.2f} to {:.2f}".format(*smoker["interval"]) in text
    assert f"Calibration slope {found['calibration_slope']:.2f}" in text
    assert f"c {found['sites']['c']['auc']:.2f} " in text
    assert "Net benefit" in text
    assert f"Calibration intercept {found['calibration_intercept']:z.2f}" in text
    left_out = pd.read_csv(tmp_path / "report" / "sites-left-out.csv", index_col=0).AUC
    assert dict(left_out) == {name: x["left_out"]["auc"] for name, x in found["sites"].items()}


def test_each_table_and_figure_is_a_file_that_opens_and_runs_nothing(tmp_path):
    labels = [f"features.age.label={json.dumps('=1+1 ' + AWKWARD)}", "features.age.unit=years"]
    validation = "validation={folds=3, by_site=true}"
    result = run_frames(dealt(cohort(600)), COHORT, validation, *labels)
    result.save(tmp_path)
    html = write_report(tmp_path).read_text(encoding="utf-8")
    tables, figures = (sorted(tmp_path.glob(f"report/*.{kind}")) for kind in ("csv", "svg"))
    assert len(tables) == html.count('class="caption of-table"') > 10
    assert len(figures) == html.count("<svg") == 8
    for figure in figures:
        root = fromstring(figure.read_bytes())
        assert root.tag == "{http://www.w3.org/2000/svg}svg"
        assert root.find(".//{*}script") is None
        assert figure.read_text(encoding="utf-8").strip().splitlines()[0] in html
    assert saved_table(tmp_path, "odds-ratios")[2][:2] == [f"'=1+1 {AWKWARD} (years)", "10.0"]
    for each in tables:
        assert not any(
            cell.startswith("=") for row in saved_table(tmp_path, each.stem) for cell in row
        )
    links = set(re.findall(r'href="(report/[^"]+)"', html))
    assert links == {f"report/{each.name}" for each in (*tables, *figures)} | {"report/report.docx"}
    assert re.findall(r'href="#([^"]+)">', html) == re.findall(r'<section id="([^"]+)"', html)
    methods = (tmp_path / "report" / "methods.txt").read_text(encoding="utf-8")
    assert all(result.summary[key] in methods for key in ("date", "version", "fingerprint"))


def test_a_new_run_removes_an_earlier_reports_files_and_none_of_the_users(tmp_path):
    report(tmp_path, patients(120), "validation.folds=3")
    (tmp_path / "report" / "baseline-edited.csv").write_text("mine")
    save(tmp_path, patients(60))
    assert [each.name for each in (tmp_path / "report").iterdir()] == ["baseline-edited.csv"]


def test_labels_change_no_model_fingerprint_or_store(tmp_path):
    labels = "features.dose.label=Daily dose", "features.dose.unit=mg", "outcome.label=Death"
    options = RunOptions(state=tmp_path / "state")
    bare, labelled = (
        save(tmp_path, patients(60), *each, topology="cloud", options=options)
        for each in ((), labels)
    )
    assert bare.model.to_json() == labelled.model.to_json()
    assert bare.scenario.fingerprint == labelled.scenario.fingerprint
    rows = read_page(write_report(tmp_path).read_text(encoding="utf-8")).rows
    assert ["Daily dose (mg)"] in rows
    assert not any("dose" in row for row in rows)


def test_the_smallest_count_is_that_of_the_table_that_was_opened(tmp_path):
    rows = from_table({0: (20, 9), 1: (7, 30)})
    text = read_page(report(tmp_path, rows, "privacy.min_cell=3", features=SEX)).text
    assert "at least 3 patients, or of none" in text
    assert "the smallest count was 7" in text
    assert not re.search("pooled table|grid cell|declared output", text)


def methods_of(result, folder):
    result.save(folder)
    write_report(folder)
    return (folder / "report" / "methods.txt").read_text(encoding="utf-8")


def with_a_ward(frame):
    """A ward of 30 patients has one event, and a column is the same for everyone."""
    on_it = [frame.index[frame.y == 1][0], *frame.index[frame.y == 0][:29]]
    features = {"ward": '{ type = "category", levels = ["A", "B"] }', "k": '{ type = "number" }'}
    return frame.assign(ward=["AB"[at in on_it] for at in frame.index], k=1), COHORT | features


def test_the_methods_say_what_was_fitted_to_whom_and_how_it_differs_from_the_plan(tmp_path):
    frame, features = with_a_ward(cohort(600))
    frame.loc[590:, "stage"] = None
    result = run_frames(dealt(frame), features, "privacy.min_cell=5", plaintext=True)
    methods = methods_of(result, tmp_path)
    for words in (
        "590 patients from 3 sites",
        "left out: 10 for a missing value",
        f"with {frame.y[:590].sum()} events",
        "fitted on age, stage, smoker and ward.",
        "also had k,",
        "rounded, by far less than their standard errors",
        "ward: B has fewer than 5 in a class, so it was adjusted for and its estimate is withheld",
    ):
        assert methods.count(words) == 1
    assert "No patient was left out" not in methods
    page = read_page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert ["ward=B, against A", "withheld", "", "", "", ""] in page.rows
    assert ["B", "30 (5%)", "not shown", "not shown"] in page.rows
    assert "only rough where the estimate is withheld: ward=B" in page.text


def test_the_methods_of_one_site_with_everyone_speak_of_no_pooling_or_exclusion(tmp_path):
    methods = methods_of(run_frames({"a": cohort(200)}, COHORT, topology="cloud"), tmp_path)
    assert "from 1 site. No patient was left out." in methods
    assert not re.search("pooled|were left out", methods)


def test_the_page_has_no_word_of_the_scenario_or_advice_for_its_author(tmp_path):
    rows = [*patients(300), (0, 0, -9), (1, None, 20)]
    settings = {
        "features": FEATURES | {"dose": '{ type = "number", cuts = [-5, 2, 5, 9], decimals = 0 }'}
    }
    result = save(tmp_path, rows, "privacy.min_cell=5", **settings)
    text = read_page(write_report(tmp_path).read_text(encoding="utf-8")).text
    assert "Bins were joined" in text
    assert any("Wider bins" in note for note in result.summary["notes"])
    assert not re.search("min_cell|state folder|dictionary|--|folds=|with yes", text)


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
def test_the_feature_that_matters_most_is_named_first(tmp_path, model):
    run_frames(dealt(cohort(900)), COHORT, model=model, plaintext=True).save(tmp_path)
    header = write_report(tmp_path).read_text(encoding="utf-8").partition("</header>")[0]
    assert re.search(r"most i[ns] age, s\w+ and s\w+, by [\w ]+ \(0\.\d\d, ", header)


@pytest.mark.parametrize(("noise", "is_warned"), [(0, False), (14, True)])
def test_overfitting_is_a_warning(tmp_path, noise, is_warned):
    frame = cohort(150 if noise else 900)
    names = [f"x{at}" for at in range(noise)]
    frame[names] = np.random.default_rng(0).normal(size=(len(frame), noise))
    features = COHORT | dict.fromkeys(names, '{ type = "number" }')
    run_frames(dealt(frame), features, "validation.folds=3", plaintext=True).save(tmp_path)
    header = write_report(tmp_path).read_text(encoding="utf-8").partition("</header>")[0]
    assert ("is overfitted" in header) == is_warned


def test_a_number_is_stated_for_a_round_step_and_a_long_baseline_follows_the_model(tmp_path):
    frame = cohort(600).assign(ward=np.arange(600) % 15)
    features = COHORT | {"ward": f'{{ type = "category", levels = {list(range(15))} }}'}
    result = run_frames(dealt(frame), features, plaintext=True)
    result.save(tmp_path)
    html = write_report(tmp_path).read_text(encoding="utf-8")
    (row,) = (row for row in read_page(html).rows if row[0] == "age, per 10")
    per_year = result.summary["coefficients"]["age"]["odds_ratio"]
    assert float(row[1]) == pytest.approx(per_year**10, abs=0.005)
    assert html.index('id="odds-ratios"') < html.index('id="baseline"')
    assert any(row[0] == "Median (IQR)" for row in read_page(html).rows)


def test_a_rankings_thresholds_are_those_of_its_card_and_of_predict(tmp_path):
    frame = cohort(900)
    result = run_frames(dealt(frame), COHORT, "validation.folds=3", model="rimarc", plaintext=True)
    result.save(tmp_path)
    write_report(tmp_path)
    thresholds = pd.read_csv(tmp_path / "report" / "thresholds.csv")
    scored = result.model.predict(frame).sort_values("score")
    risks = np.interp(thresholds["Points: score"], scored.score, scored.risk)
    assert list(thresholds.Risk) == pytest.approx(risks, abs=0.002)
    card = pd.read_csv(tmp_path / "report" / "points-to-risk.csv")
    on_the_card = card.Risk[np.searchsorted(card.To, thresholds.Points)]
    assert list(thresholds.Risk) == pytest.approx(list(on_the_card), abs=0.01)


@pytest.mark.parametrize("model", ["logistic", "linear", "poisson"])
def test_a_regression_names_its_strongest_feature_whatever_its_unit(tmp_path, model):
    frame = cohort(900)
    frame["age"] *= 365
    features = COHORT | {"age": '{ type = "number" }'}
    result = run_frames(dealt(frame), features, model=model, plaintext=True)
    result.save(tmp_path)
    header = write_report(tmp_path).read_text(encoding="utf-8").partition("</header>")[0]
    assert "What matters most is age, s" in header
    assert f"freedom ({result.summary['tests']['age']['chi2'] - 1:.1f}, " in header


@pytest.mark.parametrize(
    ("model", "link", "title"),
    [
        ("logistic", sm.families.Binomial(), "Odds ratio"),
        ("poisson", sm.families.Poisson(), "Risk ratio"),
        ("linear", sm.families.Gaussian(), "Risk difference"),
    ],
)
def test_each_subgroups_effect_is_that_of_a_fit_to_it_alone(tmp_path, model, link, title):
    frame = cohort(900)
    features = {"age": COHORT["age"], "smoker": COHORT["smoker"]}
    overrides = f'{model}.interactions=[["age", "smoker"]]', "features.smoker.label=Smokes"
    result = run_frames(dealt(frame), features, *overrides, model=model, plaintext=True)
    result.save(tmp_path)
    page = read_page(write_report(tmp_path).read_text(encoding="utf-8"))
    shown = pd.read_csv(tmp_path / "report" / "subgroups-1.csv", index_col=0)[title]
    for level, own in frame.groupby("smoker"):
        decade = 10 * sm.GLM(own.y, sm.add_constant(own.age), link).fit().params["age"]
        assert shown[level] == pytest.approx(decade if model == "linear" else np.exp(decade))
    test = result.summary["tests"]["age:smoker"]
    crossed = "age \N{MULTIPLICATION SIGN} Smokes"
    assert [crossed, f"{test['chi2']:.2f}", "1", f"{test['p']:.3f}"] in page.rows
    assert any(row[0] == f"{crossed}: yes" for row in page.rows)
    assert "whether the effect of age differs by Smokes" in page.text.partition("The patients")[0]
    assert "Scoring a patient" not in page.text


@pytest.mark.parametrize(("model", "title"), [("linear", "Difference"), ("poisson", "Rate ratio")])
def test_a_model_of_a_number_speaks_of_no_risk_or_event(tmp_path, model, title):
    frame = cohort(600)
    frame["days"] = np.random.default_rng(0).poisson(frame.age / 10 + 2 * (frame.smoker == "yes"))
    overrides = 'outcome={column="days", type="number"}', "validation.folds=3", "privacy.min_cell=5"
    result = run_frames(dealt(frame), COHORT, *overrides, model=model, plaintext=True)
    methods = methods_of(result, tmp_path)
    page = read_page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert (
        f"Held-out variance explained {result.summary['validation']['r_squared']:.3f}" in page.text
    )
    assert f"{title}s for days" in page.text
    assert ["Mean (SD)", f"{frame.days.mean():.2f} ({frame.days.std():.2f})"] in page.rows
    assert "The outcome was days." in methods
    assert "leave-one-out" in methods
    assert not re.search("risks|risk of|event|AUC|None", page.text)
