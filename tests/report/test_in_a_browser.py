"""Both pages on a phone and on A4. Run these with `pytest -m browser`."""

import shutil
from pathlib import Path

import pytest
from studies import COHORT, cohort, dealt, hospitals, run_frames, run_rows

from wardsum.cli import main
from wardsum.report.run_page import write_report

pytestmark = pytest.mark.browser

SCENARIOS = Path(__file__).parents[2] / "scenarios"
FIND_FAULTS = Path(__file__).with_name("layout_faults.js").read_text(encoding="utf-8")
SMALL_KEYS = ["--set=key_bits=512", "--set=insecure_keys=true"]
COMMANDS = {
    "rimarc": "run indomethacin",
    "logistic": "run indomethacin --set=model=logistic --set=validation.by_site=true",
    "naive-bayes": "run wdbc-ring --set=validation.folds=5",
    "subgroups": "run indomethacin --plaintext --set=model=logistic --set=features.age.knots=4 "
    '--set=logistic.interactions=[["rx","type"],["risk","gender"]] --set=logistic.site=adjusted',
    "linear": "run indomethacin --plaintext --set=model=linear",
    "poisson": "run indomethacin --plaintext --set=model=poisson",
    "cox": "run prostate --plaintext",
    "plan": "run indomethacin-paper --plaintext",
    "describe": "run indomethacin --set=model=describe",
    "curve": "run indomethacin-cohorts --set=parties.trialist.release=curve",
    "audit": "audit wdbc-ring --set=variant=paper --set=parties.hospital.count=3",
    "audit-cloud": "audit toy --set=variant=paper",
}
A4_INSIDE_ITS_MARGINS = 680
SIZES = {"phone": ("screen", 390, 10), "A4": ("print", A4_INSIDE_ITS_MARGINS, 9)}


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page()


@pytest.fixture(scope="module", params=[*COMMANDS, "six classes", "a number"])
def page(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("page")
    if request.param in COMMANDS:
        command, name, *flags = COMMANDS[request.param].split()
        main([command, f"{SCENARIOS / name}.toml", *flags, *SMALL_KEYS, "--report", f"--out={out}"])
        return out / ("report.html" if command == "run" else "audit.html")
    if request.param == "a number":
        frame = cohort(600).assign(cost=lambda rows: 900 * rows.age + 20_000 * rows.y)
        outcome = 'outcome={column="cost", type="number", label="Cost of the admission"}'
        overrides = outcome, "features.age.knots=3", "validation.folds=3"
        run_frames(dealt(frame), COHORT, *overrides, model="linear", plaintext=True).save(out)
        return write_report(out)
    classes = [f"Stage {name}" for name in ("0", "I", "II", "III", "IV", "unclassifiable")]
    label = "features.dose.label=Cumulative_anthracycline_dose_before_radiotherapy"
    sites = hospitals(300, classes=6, share=0.8)
    run_rows(sites, "validation.folds=3", label, model="naive-bayes", classes=classes).save(out)
    return write_report(out)


def faults(tab, page, size, style):
    media, width, smallest_plot_text = SIZES[size]
    tab.set_viewport_size({"width": width, "height": 900})
    tab.emulate_media(media=media)
    tab.goto(page.as_uri())
    tab.add_style_tag(content=style)
    return tab.evaluate(FIND_FAULTS, smallest_plot_text)


@pytest.mark.parametrize("font", ["DejaVu Sans", "Liberation Sans Narrow"])
@pytest.mark.parametrize("size", SIZES)
def test_nothing_is_cut_broken_or_tiny(tab, page, size, font):
    assert faults(tab, page, size, f':root {{ --sans: "{font}"; --serif: "{font}"; }}') == []


def test_the_search_finds_faults_that_are_planted(tab, page):
    assert faults(
        tab, page, "phone", "td { overflow-wrap: anywhere; padding-left: 18rem !important; }"
    )
    assert "the page scrolls sideways" in faults(tab, page, "phone", "h1 { width: 500px; }")
