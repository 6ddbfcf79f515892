"""How many of the sites' rows were left out of a study, and why."""

from attrs import frozen

from wardsum.models.data.site import CAUSES, LeftOut
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement
from wardsum.models.questions.kinds import Program
from wardsum.text import listed


@frozen
class Exclusions:
    """The pooled `LeftOut`. A count is None if it is small, and so was not opened."""

    no_outcome: int | None
    incomplete: int | None
    other_class: int | None = 0
    no_time: int | None = 0
    no_exposure: int | None = 0
    repeated: int | None = 0
    skipped: int | None = 0
    outside: int | None = 0
    too_late: int | None = 0
    no_weight: int | None = 0

    @property
    def by_cause(self) -> dict[str, int | None]:
        """The causes that left anyone out, in words."""
        counts = {words: getattr(self, cause) for cause, words in CAUSES.items()}
        return {words: count for words, count in counts.items() if count != 0}

    def in_words(self, min_cell: int, lead: str = "Left out") -> str:
        parts = [
            f"{f'{count:,}' if count else f'fewer than {min_cell}'} for {cause}"
            for cause, count in self.by_cause.items()
        ]
        return f"{lead}: {listed(parts)}." if parts else "No patient was left out."


def count_exclusions(min_cell: int) -> Program[Exclusions]:
    """Open the counts that are not small. They say nothing of anyone's values, so a thin one will
    do."""
    each = [Requirement((Count.at(at),)) for at in range(len(LeftOut()))]
    found = yield from open_counts(each, lambda site: site.left_out, Privacy(min_cell))
    return Exclusions(*(None if counts is None else counts[0] for counts in found))
