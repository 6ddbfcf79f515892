"""What a page says first: how its results were made, and the warnings that go with them."""

from collections.abc import Sequence

from wardsum.report.parts import Section
from wardsum.runtime.summary import Summary
from wardsum.text import applicable, counted

_MOST_DEPARTURES = 5


def source_in_words(run: Summary) -> str:
    """What the results were worked out from, to end the line under the title."""
    if run.only_measured:
        return "fitted elsewhere and measured on these patients"
    if not run.key_bits:
        return "from files pooled in the clear"
    if run.variant != "hardened":
        return "from a published protocol that is known to leak"
    return "from encrypted sums"


def lead(run: Summary) -> str:
    """The line under the title of one analysis."""
    if not run.model.model_type and not run.sizes[1:]:
        return f"{run.model.title}, {source_in_words(run)}."
    joint = "for" if run.model.model_type else "by"
    return f"{run.model.title} {joint} “{run.title(run.outcome)}”, {source_in_words(run)}."


def cautions(run: Summary, sections: Sequence[Section]) -> list[str]:
    """What a reader must know before anything else."""
    more = run.departures[_MOST_DEPARTURES:]
    sentences = {
        "Small groups were not merged, so this page can show single patients. Guard it as you "
        "would their records.": not (run.guarded or run.epsilon),
        "Every count carries noise. Unless the counts are far larger than the noise, a useless "
        "feature can look strong and a strong one useless.": run.epsilon,
        **{warning: warning not in more for warning in run.warnings},
        f"The methods list {counted(len(more), 'more such change')} to the model.": more,
    }
    return [*applicable(sentences), *(each for section in sections for each in section.cautions)]
