"""How many of the sites' rows were left out of a study, and why."""

from attrs import frozen

from wardsum.models.data.site import LeftOut, Site
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, failing
from wardsum.models.questions.kinds import PatientSum, Program, Total


@frozen
class Exclusions:
    """The pooled `LeftOut`. A count is None if it is small, and so was not opened."""

    no_outcome: int | None
    incomplete: int | None

    @property
    def by_reason(self) -> dict[str, int | None]:
        return {"no outcome": self.no_outcome, "a missing value": self.incomplete}

    def in_words(self, min_cell: int) -> str:
        parts = [
            f"{f'{count:,}' if count else f'fewer than {min_cell}'} with {reason}"
            for reason, count in self.by_reason.items()
            if count != 0
        ]
        return f"Left out: {' and '.join(parts)}." if parts else "No patient was left out."


def count_exclusions(min_cell: int) -> Program[Exclusions]:
    """These counts say nothing of anyone's values, so a thin one may be opened."""
    each = [Requirement((Count.at(at),)) for at in range(len(LeftOut()))]
    small = yield from failing(each, lambda site: site.left_out, Threshold(min_cell))

    def shown(site: Site) -> list[int]:
        return [0 if hidden else count for count, hidden in zip(site.left_out, small, strict=True)]

    # Rows that are left out do not count towards max_rows.
    counts = yield Total(PatientSum(shown, len(small), largest=2**32))
    return Exclusions(*(None if hidden else n for n, hidden in zip(counts, small, strict=True)))
