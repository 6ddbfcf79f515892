"""The model itself: a regression's terms, or the weights of a ranking."""

import re
from collections.abc import Iterator

from wardsum.models.data.roc import FeatureRank
from wardsum.report import plots
from wardsum.report.effects import Scale
from wardsum.report.parts import Block, Gallery, Headline, Plot, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.sections import regression
from wardsum.report.sections.patients import largest_differences, notes
from wardsum.report.table import Row, Table
from wardsum.report.wording import count, leading, number
from wardsum.runtime.summary import Summary, weight_text
from wardsum.text import listed_labels

MOST_CURVES = 36
_MOST_PREDICTORS = 200


def model(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not run.model.model_type:
        return
    curves = [] if files.model else list(_curves(run))
    blocks = [*_introduction(files, has_curves=bool(curves))]
    if run.coefficients:
        blocks += regression.terms(files)
    if run.features:
        blocks.append(_weights(run))
    if curves:
        caption = (
            f"Training ROC curves, of the {len(curves)} features with the most weight: sensitivity "
            "against 1 \N{MINUS SIGN} specificity."
        )
        blocks.append(Gallery(caption, curves))
    blocks.append(notes(run))
    headlines = [] if run.only_measured else [_headline(files)]
    if run.coefficients and len(files.predictors) == 1:
        headlines = Scale(files).headlines(files.predictors[0]) or headlines
    yield Section("The model", blocks, headlines, _finding(run), methods=list(_methods(files)))


def _introduction(files: RunFiles, *, has_curves: bool) -> Iterator[Block]:
    run = files.run
    if files.model is None:
        released = "training ROC curve" if has_curves else "weight, rounded down to 1/128"
        yield f"This run released each feature's {released}, and no model to score a patient."
        return
    yield run.model.description
    if run.model.weighs_features:
        yield Text("strong", "The score is a rank, not a risk.")
    if files.unused and not run.only_measured:
        yield f"Not in the model: {listed_labels(map(run.title, files.unused), 12)}."


def _headline(files: RunFiles) -> Headline:
    used = len(files.predictors)
    detail = "in the model" if files.model else "ranked"
    if files.unused:
        detail = f"of {used + len(files.unused):,} declared"
    return Headline("Features", f"{used:,}", detail)


def _finding(run: Summary) -> str:
    """What matters most. Naive Bayes takes each feature alone, as the baseline table does."""
    if run.only_measured or run.coefficients:
        return ""
    if not run.model.weighs_features:
        return largest_differences(run)
    weights = {name: float(rank.weight) for name, rank in run.features.items()}
    named = leading(weights, run.title, "weight", 2)
    return named and f"What matters most is {named}."


def _weights(run: Summary) -> Table:
    def row(name: str, rank: FeatureRank) -> Row:
        cells = [run.title(name), number(float(rank.weight), 3)]
        if not run.release.opens_groups:
            return [*cells, weight_text(rank)]
        return [*cells, number(float(rank.auc or 0), 3), count(rank.bins), str(rank.auc)]

    caption = "Features by weight, which is twice the AUC of the feature alone, less one."
    further = ["Training AUC", "Bins", "Exact AUC"] if run.release.opens_groups else ["Exactly"]
    rows = (row(*each) for each in run.by_weight)
    return Table.of("weights", caption, ["Feature", "Weight", *further], rows).as_key()


def _curves(run: Summary) -> Iterator[Plot]:
    for position, (name, rank) in enumerate(run.by_weight[:MOST_CURVES], 1):
        if rank.curve:
            drawing = plots.small_roc([(float(x), float(y)) for x, y in rank.curve])
            yield Plot(f"curve-{position}", run.title(name), drawing)


def _methods(files: RunFiles) -> Iterator[str]:
    run = files.run

    def titles(names: list[str]) -> str:
        return listed_labels(map(run.title, names), _MOST_PREDICTORS)

    predictors = titles(files.predictors) or "no predictor"
    if run.only_measured:
        yield f"{run.model.title} on {predictors}, fitted elsewhere, was validated unchanged."
        return
    yield f"{run.model.title} was fitted on {predictors}."
    if files.unused:
        yield f"The plan also had {titles(files.unused)}, which could not be used."
    # A plan's methods say only once a sentence that all its models share.
    yield from re.split(r"(?<=\.) (?=[A-Z])", run.method)
    if run.departures:
        yield " ".join(["The model differs from the plan as follows.", *run.departures])
