import tracemalloc
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import scenario_text

from wardsum.errors import InputError, ScenarioError
from wardsum.models.families import FAMILIES
from wardsum.scenario.loading import MAX_SCENARIO_BYTES, load_scenario, parse_scenario

RING, CLOUD = scenario_text("abc"), scenario_text("abc", topology="cloud")


def problems(text, *overrides):
    with pytest.raises(ScenarioError) as caught:
        parse_scenario(text, overrides)
    return caught.value.problems


def test_defaults_are_the_safe_ones():
    text = RING.replace("key_bits = 256\ninsecure_keys = true", "").replace("min_cell = 1", "")
    scenario = parse_scenario(text)
    assert (scenario.key_bits, scenario.variant, scenario.recipe.min_cell) == (3072, "hardened", 5)


def test_all_problems_come_at_once_each_with_its_key_and_nearest_spelling():
    found = problems(
        RING, "topolgy=star", "model=rimark", "privacy.min_cell=2.5", "features.dose.cut=[1]"
    )
    assert sorted(found) == [
        'features.dose.cut: unknown key; did you mean "cuts"?',
        'model: expected one of "rimarc", "naive-bayes", "logistic", "linear", "poisson", '
        '"ordinal", "cox", "fine-gray", "describe", not "rimark"; did you mean "rimarc"?',
        "privacy.min_cell: expected a whole number from 1 to 10,000, not 2.5",
        'topolgy: unknown key; did you mean "topology"?',
    ]


@pytest.mark.parametrize(
    ("text", "overrides", "expected"),
    [
        (scenario_text("ab"), [], "three or more hospitals"),
        (RING, ["insecure_keys=false"], "key_bits: under 2048"),
        (RING, ['insecure_keys="false"'], "insecure_keys: expected true or false"),
        (RING, ["max_rows=true"], "max_rows: expected a whole number"),
        (RING, ["privacy.min_cell=10001"], "from 1 to 10,000, not 10001"),
        (RING, ["parties.a=1"], "parties.a: expected a table"),
        (RING, [f"features.{'x' * 1001}.type=0"], "from 1 to 1,000 characters"),
        (RING, ["parties={" + ",".join(f"p{n}=1" for n in range(1001)) + "}"], "1,000 entries"),
        (RING, ["features={}"], "features: declare from 1"),
        (RING, ['features.x.type="category"'], "features.x.levels: is missing"),
        (RING, ['faults=[{party="a"}]'], 'faults[1].kind: is missing; use "crash", '),
        ("", [], 'model: is missing; use "rimarc"'),
        (RING, ["topology=cloud"], "parties.a.role: with topology"),
        (RING, ['features.dose={type="number"}'], "features.dose: give it cuts or a range"),
        (RING, ["features.dose.cuts=[2, 2]"], "larger than the one before"),
        (RING, ["features.dose.cuts=[nan]"], "expected a number"),
        (RING, ["features.dose.cuts=[1e999999]"], "past the limit"),
        (RING, ["features.dose.range=[0, 9]"], "cuts or range, not both"),
        (RING, ['features.colour.levels=[1, "1.0"]'], "listed twice"),
        (RING, ["features.colour.knots=3"], "belongs to a number"),
        (RING, ["features.colour.cuts=[1]"], "give a name to each of 2 bins"),
        (RING, ['features.Y={type="number", cuts=[]}'], "same column as the outcome"),
        (RING, ["outcome.positive=yess"], 'did you mean "yes"'),
        (RING.replace('positive = "yes"', ""), [], "outcome.positive: is missing"),
        (RING, ['parties."../x".role=hospital'], "a party's name"),
        (RING, ["parties.A.role=hospital"], "a second party is named"),
        (RING, ["parties.a.address=localhost"], "host:port"),
        (RING, ["parties.a.count=1000"], "limit of 1,000 parties"),
        (RING, ["files.encoding=klingon"], "no known encoding"),
        (RING, ["query.where.colour=red"], 'needs topology = "cloud"'),
        (RING, ["variant=paper"], "RIMARC through a cloud"),
        (RING, ["variant=paper-flat", "model=naive-bayes"], "reading of the star"),
        (RING, ["privacy.budget=1"], "needs privacy.epsilon"),
        (RING, ["privacy.epsilon=1", "validation.folds=5"], "folds are refused under"),
        (RING, ["validation.folds=1"], "one fold"),
        (RING, ['faults=[{kind="crash", party="z"}]'], "faults[1].party"),
        (CLOUD, ["parties.cloud.data=x.csv"], "a cloud holds no data"),
        (CLOUD, ["parties.second.role=cloud"], 'exactly one "cloud"'),
        (CLOUD, ["query.where.color=red"], 'did you mean "colour"'),
        (CLOUD, ["query.where.dose=[3]"], '"<2", "2..5", ">=5"'),
        (CLOUD, ["cloud.release=curve", "model=naive-bayes"], 'belongs to model = "rimarc"'),
        (CLOUD, ["cloud.release=weights", "privacy.epsilon=1"], 'noise needs release = "model"'),
        (CLOUD, ["cloud.release=curve", "validation.folds=2"], 'folds need release = "model"'),
        (CLOUD, ["cloud.release=curve", 'features.x={type="number", range=[0,1]}'], "merge a grid"),
        (scenario_text("ab", topology="cloud"), ["validation.folds=5"], "exactly two owners"),
        (
            scenario_text("a", topology="cloud"),
            ["privacy.epsilon=1", 'features.dose={type="number"}'],
            "needs public bins",
        ),
        (
            RING,
            [f'features.x{at}={{type="number", range=[0,1], bins=10000}}' for at in range(11)],
            "past the limit of 200,000",
        ),
        ("name = “curly”", [], "left double quotation mark"),
        ('name =\N{NO-BREAK SPACE}"pasted"', [], "no-break space"),
        ("```toml\nname = 1", [], 'that line is "```toml"'),
        ("x = " + "[" * 5000, [], "nested too deeply"),
    ],
)
def test_a_wrong_scenario_names_its_cause(text, overrides, expected):
    assert expected in "\n".join(problems(text, *overrides))


KEYS = ["name", "model", "key_bits", "outcome", "outcome.classes", "outcome.positive", "features"]
KEYS += ["features.dose", "features.dose.cuts", "features.colour.levels", "features.colour.type"]
KEYS += ["parties", "parties.a", "parties.a.role", "parties.a.count", "parties.a.data", "faults"]
KEYS += ["files.rename", "files.encoding", "cloud.strata", "cloud.approved", "query.where"]
VALUES = ["1", "0", "-1.5", "true", '""', "x", "[]", "[[]]", "[{}]", "{}", "{a=[]}", "{dose=1}"]
VALUES += ["inf", "1979-05-27", '["dose"]', '[1, "a"]']


@settings(max_examples=400)
@given(st.lists(st.tuples(st.sampled_from(KEYS), st.sampled_from(VALUES)), min_size=1, max_size=2))
def test_any_value_anywhere_is_read_or_refused_in_words(changes):
    try:
        outcome = parse_scenario(CLOUD, [f"{key}={value}" for key, value in changes]).topology.name
    except InputError as error:
        outcome = str(error)
    assert outcome == "cloud" or outcome.startswith(("the scenario cannot be used:\n", "--set"))


@pytest.mark.parametrize("override", ["topology", "=1", "a b=1", "model.x=1", "cloud.strata=[sex]"])
def test_a_malformed_override_is_refused(override):
    with pytest.raises(InputError, match="--set"):
        parse_scenario(RING, [override])


def test_numbers_in_a_scenario_never_pass_through_floats():
    scenario = parse_scenario(RING, ["features.dose.cuts=[0.1, 9007199254740993]"])
    assert scenario.dictionary.features[1].cuts == (Fraction(1, 10), 2**53 + 1)


def test_a_party_may_override_the_file_keys_and_be_dealt():
    overrides = ['files.missing=["-"]', "files.sheet=All", "parties.a.sheet=A", "parties.a.count=2"]
    parties = parse_scenario(RING, overrides).parties
    assert list(parties) == ["a-1", "a-2", "b", "c"]
    options = [parties[name].data.options for name in ("a-2", "b")]
    assert [(each.sheet, each.missing) for each in options] == [("A", ("-",)), ("All", ("-",))]


def test_the_fingerprint_covers_agreed_settings_and_no_local_ones():
    def fingerprint(*overrides):
        return parse_scenario(CLOUD, overrides).fingerprint

    local = [
        "parties.a.data=x.csv",
        "parties.a.sheet=1",
        "parties.cloud.address=h:1",
        "query.where.colour=red",
    ]
    assert fingerprint(*local) == fingerprint()
    assert fingerprint("name=Köln trial") == fingerprint("name=Ko\u0308ln\u00a0trial")
    agreed = ["max_rows=9", "privacy.min_cell=2", "privacy.epsilon=1", "features.dose.cuts=[2]"]
    agreed += [
        "parties.researcher.release=curve",
        "cloud.approved=[{colour='red'}]",
        "key_bits=512",
    ]
    assert len({fingerprint(), *map(fingerprint, agreed)}) == len(agreed) + 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_scenario_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = f'name = "Göttingen und Köln"\n{RING}'
    (tmp_path / "study.toml").write_text(text, encoding, newline=newline)
    scenario = load_scenario(tmp_path / "study.toml")
    assert scenario.fingerprint == parse_scenario(text).fingerprint
    assert scenario.parties["a"].data.path == tmp_path / "a.csv"


def test_a_huge_scenario_is_refused_unread(tmp_path):
    (tmp_path / "study.toml").write_bytes(b"#" * (MAX_SCENARIO_BYTES + 1))
    with pytest.raises(ScenarioError, match="past the limit"):
        load_scenario(tmp_path / "study.toml")


def test_a_wrong_value_hides_no_problem_across_other_keys():
    found = problems(
        RING, "max_rows=0", "parties.a.sheat=1", "parties.b.role=owner", "variant=paper"
    )
    keys = {problem.partition(":")[0] for problem in found}
    assert keys == {"max_rows", "parties.a.sheat", "parties.b.role", "parties", "variant"}


@pytest.mark.parametrize(
    "overrides",
    [
        ["parties.a.role=hospitle"],
        ["parties.a=1"],
        ['parties={a={role="hospital", count="3"}}'],
        ["privacy.epsilon=none", "privacy.budget=1"],
        ["features.dose.cuts=[2, 1]"],
        ['features.x={type="number", range=[1], bins=4}'],
        ["outcome.positive=[]"],
        ["features=3"],
    ],
)
def test_one_mistake_is_one_problem(overrides):
    assert len(problems(RING, *overrides)) == 1


def test_noise_replaces_min_cell():
    assert parse_scenario(RING, ["privacy.min_cell=7"]).recipe.min_cell == 7
    assert parse_scenario(RING, ["privacy.min_cell=7", "privacy.epsilon=1"]).recipe.min_cell == 1


def test_a_family_may_be_registered_after_a_first_load(monkeypatch):
    assert "expected one of" in problems(RING, "model=late")[0]
    monkeypatch.setitem(FAMILIES, "late", FAMILIES["naive-bayes"])
    assert parse_scenario(RING, ["model=late"]).recipe.kind == "naive-bayes"
    assert '"late"' in problems("")[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a." * 30_000 + "a = 1", "a dotted key"),
        ("[" + "'a' . " * 10_000 + "a]", "a dotted key"),
        ('x = { y = """#""", ' + '"\\"".' * 12_000 + "a = 1 }", "a dotted key"),
        ("max_rows = " + "9" * 5_000, "a number"),
        ("max_rows = 0x" + "f" * 5_000, "a number"),
        ("max_rows = 0." + "9" * 5_000, "a number"),
    ],
    ids=["key", "table", "inline", "decimal", "hexadecimal", "fraction"],
)
def test_a_huge_key_or_number_is_refused_in_little_memory(line, cause):
    tracemalloc.start()
    try:
        (found,) = problems(f"name = 'x'\n{line}\n{RING}")
        with pytest.raises(InputError):
            parse_scenario(RING, [line])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.startswith(f"line 2: {cause}")
    assert peak < 5 * 2**20


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_dots_and_digits_in_text_and_comments_are_no_key_or_number(quote):
    name = "a." * 50
    assert parse_scenario(f"name = {quote}{name}{quote} # {'9' * 5000} {name}\n{RING}").name == name
