"""`wardsum party`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wardsum.cli.options import AllowDifference, Allowed, Overrides, Repeated
from wardsum.cli.streams import expendable
from wardsum.errors import InputError

Pairs = Sequence[tuple[str, Sequence[object]]]

_LONGEST_WAIT = 10**8


@expendable("stdout")  # its results are its files, and the other parties depend on it
def party(
    scenario: Path,
    name: str,
    *,
    out: Path | None = None,
    state: Path | None = None,
    overrides: Overrides = (),
    allowed: Allowed = (),
    allow_difference: AllowDifference = False,
    where: Repeated = (),
    report: bool = False,
    validate: Path | None = None,
    wait: float | None = None,
    seed: Annotated[str | None, Parameter(show=False)] = None,
    rehearsal: Annotated[Path | None, Parameter(show=False)] = None,
) -> int:
    """Run one party on this host. A cloud serves until it is stopped.

    Parameters
    ----------
    scenario
        The study's TOML file.
    name
        The party, as the scenario names it.
    out
        The folder for its traffic logs and results. By default, runs/SCENARIO-NAME.
    state
        As given to enrol. By default, .wardsum beside the scenario.
    where
        A researcher's cohort, as in sex=0 or cp=1,2. Repeat it for several features.
    report
        Also write report.html.
    validate
        Measure this finished model in place of fitting one. Every party gives the same.
    wait
        Seconds to wait for the other parties to start, or to come back. By default a hospital
        waits 8 hours. Any other party waits 10 minutes for the cloud, and there 12 hours for
        the others.
    """
    from wardsum.cli.summary import finish
    from wardsum.cli.terminal import say, watching
    from wardsum.deploy.enrolment import own_state
    from wardsum.deploy.host import check_deployable, own_host
    from wardsum.deploy.party import attempt_party
    from wardsum.deploy.rehearsal import SCENARIO, rehearse
    from wardsum.runtime.folder import check_room
    from wardsum.runtime.local import Permissions
    from wardsum.runtime.scoring import load_model
    from wardsum.scenario.loading import load_scenario, parse_scenario

    if seed is not None:
        raise InputError("a party on its own host refuses --seed: it draws real secrets")
    if wait is not None and not 0 < wait <= _LONGEST_WAIT:
        raise InputError(f"--wait takes more than 0 seconds, and at most {_LONGEST_WAIT:,}")
    permissions = Permissions(allowed, allow_difference)
    if rehearsal:  # as `wardsum run --transport tls` starts it
        study = parse_scenario(
            (rehearsal / SCENARIO).read_text("utf-8"), overrides, scenario.parent
        )
        with watching() as observer:
            return rehearse(rehearsal, study, name, state, permissions, observer)
    given = load_model(validate) if validate else None
    study = load_scenario(scenario, overrides, given=given)
    own, role = own_state(study, name, state), study.parties[name].role
    if where and role != "researcher":
        raise InputError(f"--where is a researcher's cohort, and {name} is no researcher")
    if report and role not in ("hospital", "researcher"):
        raise InputError(f"--report needs a result, and the {role} {name} receives none")
    if where:
        cohort = f"parties.{_quoted(name)}.where={cohort_table(where)}"
        study = load_scenario(scenario, [*overrides, cohort], given=given)
    out = out or Path("runs", f"{scenario.stem}-{name}{'-validation' if given else ''}")
    check_room(out, keep_earlier=True)
    check_deployable(study, name, permissions)
    with watching() as observer:
        host = own_host(study, name, own, wait, observer)
        if role == "owner" and study.holders_get_totals:
            host.note(_STAYING.format(study.coordinator))
        result = attempt_party(study, name, host, out, permissions, observer)
    if not (result.answers or result.failure):
        say(_DONE[role].format(name))
    if role != "cloud":
        finish(result, out, report=report, keep_earlier=True)
    elif result.failure:
        raise result.failure
    return 0


_STAYING = "after its upload it stays online for the rounds with {}, unless they were held already"
_DONE = {
    "owner": "The cloud has stored the upload of {}, which may now go offline.",
    "dealer": "The cloud has the study's key, so {} may now go offline.",
    "cloud": "Stopped {}. Its store keeps every finished upload.",
}


def cohort_table(conditions: Sequence[str]) -> str:
    """A TOML inline table, from `sex=0,cp=1,2`, from `sex=[0]` or from such a table itself."""
    cohort: dict[str, list[str]] = {}
    for text in map(str.strip, conditions):
        is_toml = re.search(r"""^\{|=\s*["'\[]""", text)
        if not (pairs := _toml_pairs(text) if is_toml else _typed_pairs(text)):
            raise InputError(f"--where takes FEATURE=VALUE,..., such as sex=0, not {text[:80]!r}")
        for feature, values in pairs:
            cohort.setdefault(feature, []).extend(str(value).strip() for value in values)
    return "{" + ", ".join(f"{_quoted(key)} = {_quoted(cohort[key])}" for key in cohort) + "}"


def _toml_pairs(text: str) -> Pairs:
    import tomllib

    inline = text if text.startswith("{") else f"{{{text}}}"
    try:
        table = tomllib.loads(f"table = {inline}", parse_float=str)["table"]
    except (RecursionError, ValueError):
        return []
    return [(key, value if isinstance(value, list) else [value]) for key, value in table.items()]


def _typed_pairs(text: str) -> Pairs:
    # A bin's label may start with >=.
    before, *parts = re.split(r"(?:^|,)\s*([^,=<>\s][^,=<>]*)=", text)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [] if before else [(feature.strip(), values.split(",")) for feature, values in pairs]


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
