"""`wardsum report`."""

from pathlib import Path


def report(folder: Path) -> None:
    """Write report.html and its Word file, from the files of an earlier run.

    Parameters
    ----------
    folder
        The run's folder.
    """
    from wardsum.cli.terminal import say
    from wardsum.report.run_page import write_report

    say(f"The report is in {write_report(folder)}.")
