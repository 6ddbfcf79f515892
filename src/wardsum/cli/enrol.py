"""`wardsum enrol`."""

from pathlib import Path

from wardsum.cli.options import Overrides


def enrol(
    scenario: Path, name: str, *, state: Path | None = None, overrides: Overrides = ()
) -> None:
    """Make one party's keys and certificate on this host.

    Parameters
    ----------
    scenario
        The study's TOML file.
    name
        The party, as the scenario names it.
    state
        Its keys go to a folder of its name in this one. By default, .wardsum beside the scenario.
    """
    from wardsum.cli.terminal import say
    from wardsum.deploy import enrolment
    from wardsum.scenario.loading import load_scenario

    study = load_scenario(scenario, overrides)
    own = enrolment.own_state(study, name, state)
    certificate = enrolment.enrol(study, name, own)
    say(f"The private keys of {name} are in {own.folder}. They stay on this host.")
    say(f"Its certificate is {study.parties[name].certificate}. Send it on for the roster.")
    say(f"Its SHA-256, which check --party compares with the roster: {certificate.fingerprint}")
