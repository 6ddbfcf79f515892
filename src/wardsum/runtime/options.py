"""How a study is to be run, and the checks that need no data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from attrs import frozen

from wardsum.actors.party import Observer
from wardsum.crypto.noise import require_opendp
from wardsum.errors import InputError
from wardsum.protocols.cloud.layouts import check_cohort
from wardsum.runtime.cloud.plan import cloud_plan, where
from wardsum.runtime.local import Permissions, RoleFunction
from wardsum.runtime.roles.table import play_role
from wardsum.scenario.settings import Scenario


@frozen(kw_only=True)
class RunOptions:
    """What `wardsum run` takes besides the scenario."""

    transport: Literal["memory", "simulated", "tls", "plaintext"] = "memory"
    seed: int | None = None
    """Repeats a simulated run. Its keys follow from the seed, so they protect nothing."""
    full_trace: bool = False
    state: Path | None = None
    """A folder in which the parties remember uploads, budgets and rosters from run to run."""
    allowed: Permissions = Permissions()  # noqa: RUF009
    observer: Observer = Observer()  # noqa: RUF009
    play: RoleFunction = play_role
    """Stands in for the built-in protocols."""


def check_options(scenario: Scenario, options: RunOptions) -> None:
    if options.transport != "simulated":
        if options.seed is not None:
            raise InputError("--seed needs --transport simulated: real runs draw real secrets")
        if scenario.faults and options.transport != "plaintext":
            raise InputError("the scenario has [[faults]], which need --transport simulated")
    if options.transport == "plaintext" and (options.full_trace or options.state):
        raise InputError("--plaintext has no parties, so it has no trace and keeps no state")


def check_questions(scenario: Scenario, allowed: Sequence[str] = ()) -> None:
    """Refuse at once what the cloud would refuse only after every upload."""
    if scenario.epsilon:
        require_opendp()
    check_allowed(scenario, allowed)
    for name in scenario.named("researcher"):
        for cohort in filter(None, scenario.parties[name].cohorts):
            check_cohort(cloud_plan(scenario), where(cohort))


def check_allowed(scenario: Scenario, allowed: Sequence[str]) -> None:
    if strangers := set(allowed) - set(scenario.named("researcher")):
        raise InputError(f"--allow takes a researcher's name, not {', '.join(sorted(strangers))}")
