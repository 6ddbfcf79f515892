"""Every benchmark runs at a tiny size, with its own checks. No timing is looked at.

The files here that stand in for Adult, heart, GUSTO and medpar are made up. They have the layout of
the public files, and none of their patients.
"""

import numpy as np
import pandas as pd
import pytest

from benchmarks import adult, studies
from benchmarks.harness import Bench, Skipped
from benchmarks.jobs import JOBS

pytestmark = [
    # A tiny run gives the command its arguments in sys.argv, as a process would.
    pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens"),
    pytest.mark.filterwarnings("ignore:column .* far from the training data"),
]


def made_up(columns, outcome, classes, rows, seed):
    """Each cell is drawn from its column's choices. The outcome depends on the first column."""
    source = np.random.default_rng(seed)
    frame = pd.DataFrame({name: source.choice(cells, rows) for name, cells in columns.items()})
    raised = source.random(rows) < 0.2 + 0.6 * frame.iloc[:, 0].rank(pct=True)
    return frame.assign(**{outcome: np.where(raised, classes[1], classes[0])})


def write_adult(folder):
    numbers = {
        "age": range(17, 80),
        "fnlwgt": range(20_000, 400_000, 1000),
        "education_num": range(1, 17),
        "capital_gain": (0, 2000, 8000),
        "capital_loss": (0, 1500, 1900),
        "hours_per_week": range(10, 70),
    }
    columns = {name: numbers.get(name, ("One", "Other")) for name in adult.COLUMNS[:-1]}
    columns["workclass"] = ("One", "Other", "?")

    def text(classes, seed):
        frame = made_up(columns, "income", classes, 300, seed)
        return frame.to_csv(header=False, index=False, lineterminator="\n").replace(",", ", ")

    (folder / "adult.data").write_text(text(("<=50K", ">50K"), 0))
    (folder / "adult.test").write_text("|A first line of remarks\n" + text(("<=50K.", ">50K."), 1))


def write_heart(folder):
    columns = {
        "age": range(30, 80),
        "sex": (0.0, 1.0),
        "cp": (1, 2, 3, 4),
        "trestbps": range(100, 180),
        "chol": (0, 180, 220, 260, 320),
        "fbs": (0, 1, "?"),
        "restecg": (0, 1, 2),
        "thalach": range(90, 190),
        "exang": (0, 1),
        "oldpeak": (0, 0.5, 1.5, 2.5),
        "slope": (1, 2, 3, "?"),
        "ca": (0, 1, 2, 3, "?"),
        "thal": (3, 6, 7, "?"),
    }
    for site in range(3):
        frame = made_up(columns, "num", (0, 2), 100, site)
        frame.to_csv(folder / f"processed.{site}.data", header=False, index=False)


def write_gusto(folder):
    columns = {
        "age": range(30, 90),
        "sex": ("male", "female"),
        "Killip": ("I", "II", "III", "IV"),
        "sysbp": range(80, 180),
        "pulse": range(50, 120),
        "miloc": ("Inferior", "Other", "Anterior"),
        "pmi": ("no", "yes"),
        "height": range(150, 195),
        "weight": range(50, 110),
        "dia": (0, 1),
        "smk": ("never", "quit", "current"),
        "ste": range(10),
        "tx": ("SK", "SK+tPA", "tPA"),
    }
    for site in range(3):
        frame = made_up(columns, "day30", (0, 1), 200, site)
        frame.to_csv(folder / f"region-{site}.csv", index=False)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made-up")
    for name, write in {"adult": write_adult, "heart": write_heart, "gusto": write_gusto}.items():
        (folder / name).mkdir()
        write(folder / name)
    columns = {"hmo": (0, 1), "hospital": range(7), "days": range(1, 12)}
    made_up(columns, "died", (0, 1), 200, 0).to_csv(folder / "medpar.csv", index=False)
    return folder


@pytest.fixture
def bench(tmp_path, data):
    return Bench(tmp_path, repeats=1, data=data, tiny=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_a_job_passes_its_checks_and_shows_its_figures(name, bench, capsys):
    try:
        JOBS[name](bench)
    except Skipped as reason:
        if "Linux" not in str(reason):
            raise
        pytest.skip(str(reason))
    assert capsys.readouterr().out.strip()


def test_a_tiny_run_stops_at_a_result_that_differs_from_plaintext(bench):
    study = studies.bundled(bench, "wdbc-star.toml")
    with pytest.raises(SystemExit, match="WRONG RESULT"):
        bench.run(study, flags=("--set=features.radius_mean.bins=2",))
