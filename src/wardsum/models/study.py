"""The one program of a study. Every role runs it, and so does `--plaintext`.

A study is a *plan* of analyses, and a scenario with no `[analyses]` is a plan of one. The program
has two halves. `review` decides what each analysis may open, and reveals only yes-or-no answers.
`carry_out` then runs the analyses side by side. Between the two, each site records what it is about
to answer.
"""

from collections.abc import Sequence

from attrs import evolve, frozen

from wardsum.errors import Dominated, NoResults, Withheld
from wardsum.models.analysing import Analysis, Design, analyse, describe_together
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.schema import Schema
from wardsum.models.disclosure.differencing.review import Approved, Review, Verdicts
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import open_classes_alone, open_in_groups
from wardsum.models.disclosure.survival.few_censored import open_rough_classes
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.on_sample import on_sample
from wardsum.models.questions.running import or_withheld
from wardsum.models.questions.together import in_shared_rounds

Results = dict[str, Analysis | Withheld]
"""By the name of each analysis: its result, or why it has none."""


@frozen
class Plan:
    """A study's analyses, in their order."""

    analyses: tuple[PlannedAnalysis, ...]
    design: Design
    """What all the analyses have in common."""
    sites: tuple[str, ...]

    def design_of(self, analysis: PlannedAnalysis) -> Design:
        publishing = self.sites if analysis.by_site else ()
        return evolve(self.design, folds=analysis.folds, publishing=publishing)


def study(schema: Schema, plan: Plan, earlier: Sequence[Shown] = ()) -> Program[Results]:
    """Both halves, for a party that keeps no record. `schema` is that of the sites' own tables."""
    return (yield from carry_out(plan, (yield from review(schema, plan, earlier))))


def review(schema: Schema, plan: Plan, earlier: Sequence[Shown]) -> Program[Verdicts]:
    """Raises TooClose if some analyses are too close to each other, or to `earlier` ones."""
    privacy = Privacy.of(schema.recipe, plan.design.insiders)
    return Review(schema, earlier, privacy).of(plan.analyses)


def carry_out(plan: Plan, verdicts: Verdicts) -> Program[Results]:
    """An analysis that is withheld does not stop the others. Raises Withheld if all of them are."""
    approved = {name: each for name, each in verdicts.items() if isinstance(each, Approved)}
    programs = [or_withheld(_carry_out_one(plan, each)) for each in approved.values()]
    found = dict(zip(approved, (yield from in_shared_rounds(programs)), strict=True))
    results: Results = {
        name: each if isinstance(each, Withheld) else found[name] for name, each in verdicts.items()
    }
    refusals = {name: each for name, each in results.items() if isinstance(each, Withheld)}
    if "" in refusals:
        raise refusals[""]
    if len(refusals) == len(results):
        raise NoResults(refusals)
    return results


def _carry_out_one(plan: Plan, approved: Approved) -> Program[Analysis]:
    analysis = approved.analysis
    design = plan.design_of(analysis)
    privacy = Privacy.of(analysis.recipe, design.insiders)
    opening = open_in_groups(approved.schema, approved.grouping, privacy)
    table = yield from on_sample(analysis.baseline, opening)
    table = evolve(table, omitted=approved.omitted)
    baseline = None
    if analysis.baseline != analysis:
        baseline = yield from on_sample(analysis.baseline, describe_together(table, privacy))
        open_classes = open_rough_classes if analysis.has_few_censored else open_classes_alone
        opening = open_classes(Schema(analysis.recipe), table.size.patients, privacy)
        table = yield from on_sample(analysis, opening)
    if analysis.sample.where:
        _require_something_to_compare(analysis, table.class_counts)
    table = evolve(table, may_open_curves=approved.shown.has_curves, sites=plan.sites)
    try:
        result = yield from on_sample(analysis, analyse(table, design, baseline))
    except Dominated as refusal:
        raise refusal.among(analysis.at) from None
    return evolve(result, planned=analysis, warnings=(*approved.warnings, *result.warnings))


def _require_something_to_compare(analysis: PlannedAnalysis, sizes: Sequence[int]) -> None:
    """The outcome's own refusal would blame its classes, when the cause is the subgroup."""
    if not any(sizes):
        raise Withheld("no patient meets its where; check that against the data and its units")
    try:
        analysis.outcome.require_enough(sizes)
    except Withheld:
        raise Withheld("the patients who meet its where all have the same outcome") from None
