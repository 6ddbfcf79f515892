"""The tables about the patients: who is in the study, and what they are like."""

from collections.abc import Iterator

from wardsum.report.baseline_table import baseline_table
from wardsum.report.table import Table
from wardsum.runtime.summary import Summary


def patient_tables(run: Summary) -> Iterator[Table]:
    if run.classes:
        yield _included(run)
    if run.classes and run.baseline:
        yield baseline_table(run)


def _included(run: Summary) -> Table:
    rows = [["Included", f"{sum(run.sizes):,}"]]
    rows += ([f"Included: {name}", f"{n:,}"] for name, n in (run.classes or {}).items())
    for reason, count in run.left_out.by_reason.items() if run.left_out else ():
        text = f"fewer than {run.min_cell}" if count is None else f"{count:,}"
        rows.append([f"Left out for {reason}", text])
    caption = "Patients included and left out."
    if not run.left_out:
        caption = "Patients included. Only each site itself knows how many rows it left out."
    return Table.of("patients", caption, ["Patients", "Number"], rows)
