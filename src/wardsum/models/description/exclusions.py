"""How many of the sites' rows were left out of a study, and why."""

from attrs import frozen

from wardsum.models.data.site import LeftOut
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold
from wardsum.models.questions.kinds import Program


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
    """Open the counts that are not small. They say nothing of anyone's values, so a thin one will
    do."""
    each = [Requirement((Count.at(at),)) for at in range(len(LeftOut()))]
    found = yield from open_counts(each, lambda site: site.left_out, Threshold(min_cell))
    return Exclusions(*(None if counts is None else counts[0] for counts in found))
