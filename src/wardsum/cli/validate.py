"""`wardsum validate`."""

from pathlib import Path

from wardsum.cli.options import AllowDifference, Overrides


def validate(
    model: Path,
    patients: Path,
    *,
    out: Path | None = None,
    overrides: Overrides = (),
    report: bool = False,
    plaintext: bool = False,
    state: Path | None = None,
    allow_difference: AllowDifference = False,
) -> None:
    """Measure a finished model on other patients, by private sums or on one local file.

    Parameters
    ----------
    model
        A model.json, or the run's folder that holds one.
    patients
        A scenario (.toml), whose parties hold the patients. Or one data file, with the outcome.
    out
        The folder for the result. By default, runs/NAME-validation.
    report
        Also write report.html.
    plaintext
        Pool a scenario's files and measure with no cryptography, for comparison.
    state
        A folder in which the parties remember uploads and rosters from run to run.
    """
    from wardsum.cli.summary import finish
    from wardsum.cli.terminal import watching
    from wardsum.runtime.folder import check_room
    from wardsum.runtime.local import Permissions
    from wardsum.runtime.options import RunOptions
    from wardsum.runtime.runner import attempt
    from wardsum.runtime.scoring import load_model
    from wardsum.scenario.loading import load_scenario, parse_scenario
    from wardsum.scenario.measuring import scenario_of_a_file

    finished, is_local = load_model(model), patients.suffix.lower() != ".toml"
    if is_local:
        study = parse_scenario(scenario_of_a_file(finished, patients), overrides, given=finished)
    else:
        study = load_scenario(patients, overrides, given=finished)
    out = out or Path("runs", f"{patients.stem}-validation")
    # Parties that remember their runs may refuse to repeat one.
    keep_earlier = state is not None
    check_room(out, keep_earlier=keep_earlier)
    with watching() as observer:
        options = RunOptions(
            transport="plaintext" if plaintext or is_local else "memory",
            state=state,
            allowed=Permissions(difference=allow_difference),
            observer=observer,
        )
        result = attempt(study, options)
    finish(result, out, report=report, keep_earlier=keep_earlier)
