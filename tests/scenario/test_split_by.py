"""`split_by` gives the study that its sites would have run, each with a file of its own."""

import random

import pandas as pd
import pytest

import wardsum
from wardsum.actors.party import Observer
from wardsum.deploy.host import check_deployable
from wardsum.errors import DataError, InputError, ScenarioError
from wardsum.runtime.local import Permissions
from wardsum.runtime.sites import open_sites

STUDY = """
model = "naive-bayes"
topology = "star"
privacy.min_cell = 1
outcome = { column = "died", classes = [0, 1] }
features.age = { type = "number" }
"""
SPLIT = '[parties.site]\nrole = "hospital"\ndata = "all.csv"\nsplit_by = "Centre"\n'
ROWS = "centre,id,age,died\n10,1,60,1\n2,1,50,0\n2.0,2,55,1\nSt. Ann,1,70,0\nst. ann ,2,75,\n"


def load(folder, rows=ROWS, more=""):
    (folder / "all.csv").write_text(rows)
    (folder / "study.toml").write_text(STUDY + SPLIT + more)
    return wardsum.load_scenario(folder / "study.toml")


def tallies(study):
    with open_sites(study, study.holders, Observer(), histories={}) as sites:
        return {
            name: (x.rows, x.vector, x.left_out, x.digests[study.codebook])
            for name, x in sites.items()
        }


def sizes(study):
    return [(name, tally[0]) for name, tally in tallies(study).items()]


@pytest.mark.parametrize("rows", [300, 30_000], ids=["line by line", "in bulk"])
def test_each_site_has_what_its_own_file_would_give(tmp_path, rows):
    draw = random.Random(0)
    patients = pd.DataFrame(
        {
            "centre": [*range(54), *draw.choices(range(3, 54), k=rows - 54)],
            "age": draw.choices(["", *range(20, 90)], k=rows),
            "died": draw.choices(["", 0, 1], [1, 9, 9], k=rows),
        }
    )
    tables = ""
    for centre, own in patients.groupby("centre"):
        own.to_csv(tmp_path / f"{centre}.csv", index=False)
        tables += f'parties.site-{centre} = {{ role = "hospital", data = "{centre}.csv" }}\n'
    apart = wardsum.parse_scenario(STUDY + tables, folder=tmp_path)
    split = load(tmp_path, patients.to_csv(index=False))
    assert split.fingerprint == apart.fingerprint
    assert tallies(split) == tallies(apart)


def test_spellings_of_a_site_are_one_and_identifiers_are_its_own(tmp_path):
    study = load(tmp_path, more='id = "id"\nrepeats = "last"')
    assert sizes(study) == [("site-2", 2), ("site-10", 1), ("site-St_ Ann", 1)]


def test_a_sites_name_does_not_depend_on_how_its_accents_are_composed(tmp_path):
    study = load(tmp_path, ROWS + "Su\u0308d,1,40,0\n")
    assert "site-Süd" in study.holders


def test_a_patient_with_no_site_is_an_error_until_recode_gives_one(tmp_path):
    rows = ROWS + ",9,80,1\n"
    with pytest.raises(DataError, match=r'"Centre", row 7: a patient with no site.*site\.recode'):
        tallies(load(tmp_path, rows))
    study = load(tmp_path, rows, 'recode.Centre = { "" = 10 }')
    assert ("site-10", 2) in sizes(study)


def test_listed_sites_keep_their_order_and_must_be_all_of_them(tmp_path):
    study = load(tmp_path, more='split_into = ["st. ann", 10, 7, 2]')
    assert sizes(study) == [("site-st_ ann", 1), ("site-10", 1), ("site-7", 0), ("site-2", 2)]
    with pytest.raises(DataError, match="row 5: not one of the study's sites"):
        tallies(load(tmp_path, more="split_into = [10, 7, 2]"))


def test_a_trace_has_the_sites_without_the_file(tmp_path):
    source = load(tmp_path).source
    again = wardsum.parse_scenario(source.text, source.overrides, tmp_path / "elsewhere")
    assert again.holders == ("site-2", "site-10", "site-St_ Ann")


def test_rows_in_memory_bring_their_own_sites(tmp_path):
    load(tmp_path)
    rows = {"centre": [*"abcabc"], "age": [50, 61, 52, 63, 54, 65], "died": [0, 1] * 3}
    result = wardsum.run(tmp_path / "study.toml", data={"site": rows}, plaintext=True)
    assert result.scenario.holders == ("site-a", "site-b", "site-c")


@pytest.mark.parametrize(
    ("rows", "more", "message"),
    [
        (ROWS.replace("centre", "center"), "", 'column "Centre": it is missing from the header'),
        (ROWS, "count = 3", "count or split_by, not both"),
        ("centre,age,died\n,50,1\n", "", "it names no site"),
        ("centre,age,died\n" + "".join(f"{n},50,1\n" for n in range(1001)), "", "limit of 1,000"),
    ],
    ids=["no column", "count too", "no site", "too many"],
)
def test_a_file_that_cannot_be_split(tmp_path, rows, more, message):
    with pytest.raises(ScenarioError, match=message):
        load(tmp_path, rows, more)


def test_a_party_on_its_own_host_refuses_it(tmp_path):
    with pytest.raises(InputError, match="refuses split_by"):
        check_deployable(load(tmp_path), "site-2", Permissions())
