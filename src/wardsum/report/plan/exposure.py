"""The feature whose effect a plan is about, such as a trial's treatment, and its main results."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from wardsum.models.data.dictionary import Outcome, column_of
from wardsum.report.effects import Scale
from wardsum.report.events import adjustment, events_by_level
from wardsum.report.parts import Block, Section
from wardsum.report.plan.analysis import Analysis
from wardsum.report.sections.patients import cohort_in_words
from wardsum.report.wording import p_in_words

_MOST_IN_A_SENTENCE = 3


@frozen
class Exposure:
    feature: str
    analyses: Sequence[Analysis]
    """The regressions that estimate its effect, in the plan's order."""

    @property
    def main_analyses(self) -> list[Analysis]:
        """For each outcome, the first analysis that gives it one effect and not one by subgroup."""
        first: dict[Outcome | None, Analysis] = {}
        for each in self.analyses:
            if Scale(each.files).of_feature(self.feature):
                first.setdefault(each.outcome, each)
        return list(first.values())


def find_exposure(plan: Sequence[Analysis]) -> Exposure | None:
    """Find the feature of the first regression that the most analyses are about.

    An analysis is about a feature if it fits it, or divides its baseline table by it. A model that
    is validated is taken to be for prediction, and is passed over unless every model is. If the
    first regression has several features, and no other analysis is about any, there is no exposure.
    """
    regressions = [each for each in plan if each.run.coefficients]
    regressions = [each for each in regressions if not each.run.validation] or regressions
    if not (regressions and (model := regressions[0].files.model)):
        return None
    divided_by = [each.run.outcome for each in plan if not each.run.model.model_type]
    declared = model.fitted.dictionary.by_name
    fitted_in = {
        name: [each for each in regressions if name in each.files.predictors]
        for name in regressions[0].files.predictors
    }
    uses = {k: len(x) + divided_by.count(column_of(declared[k])) for k, x in fitted_in.items()}
    if len(uses) != 1 and max(uses.values(), default=0) < 2:
        return None
    feature = max(uses, key=uses.__getitem__)
    return Exposure(feature, fitted_in[feature])


def main_results(exposure: Exposure) -> Iterator[Section]:
    """The effect on each outcome, with the events in each arm. The first is the page's headline."""
    if not (analyses := exposure.main_analyses):
        return
    blocks: list[Block] = []
    for each in analyses:
        table = events_by_level(each.files, exposure.feature)
        blocks += (_in_a_sentence(each, exposure.feature), table and each.signed(table))
    title = "The main results" if analyses[1:] else "The main result"
    yield Section(title, blocks, Scale(analyses[0].files).headlines(exposure.feature))


def _in_a_sentence(analysis: Analysis, feature: str) -> str:
    """It is empty if there are too many levels, or none has an interval."""
    files, run = analysis.files, analysis.run
    scale = Scale(files)
    clauses = [
        f"{each.row[1]} for {each.label} (95% interval {each.row[2]}, {p_in_words(each.line.p)})"
        for each in scale.of_feature(feature)
        if each.figures and each.line.p is not None
    ]
    if not 0 < len(clauses) <= _MOST_IN_A_SENTENCE:
        return ""
    among = f", among the patients {cohort_in_words(run)}" if run.where else ""
    how = adjustment(files, feature)
    return (
        f"For {files.outcome}{among}, the {scale.title.lower()} was {', and '.join(clauses)}."
        f"{how and f' The analysis was {how}.'}"
    )
