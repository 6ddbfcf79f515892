"""`wardsum roster`."""

from pathlib import Path

from wardsum.cli.options import Overrides


def roster(scenario: Path, *, overrides: Overrides = ()) -> None:
    """Gather every party's certificate into one file, and print the fingerprint to compare.

    Parameters
    ----------
    scenario
        The study's TOML file. The certificates are in certs/ beside it.
    """
    from wardsum.cli.terminal import say, show_roster_fingerprint
    from wardsum.deploy.roster import fingerprint, write_roster
    from wardsum.scenario.loading import load_scenario
    from wardsum.text import listed

    study = load_scenario(scenario, overrides)
    certificates = write_roster(study)
    say(f"The roster of {listed(list(certificates), 20)} is {study.roster}.")
    say("Send it to every party, to keep beside the scenario. Each then runs check --party.")
    show_roster_fingerprint(fingerprint(certificates))
