"""The files of one answer of a run, which are all that its report is made from."""

from decimal import Decimal
from functools import cached_property
from pathlib import Path

from attrs import frozen

from wardsum.actors.trace import Trace
from wardsum.errors import InputError
from wardsum.models.data.dictionary import Number
from wardsum.models.description.baseline import NumberSummary
from wardsum.models.families.ordinal import Ordinal
from wardsum.models.fits.additive import Additive
from wardsum.models.fits.risk import Calibration
from wardsum.models.regression.model import RegressionModel
from wardsum.report.score_card import ScoreCard
from wardsum.report.spans import Span, span_of
from wardsum.runtime.result import read_trace
from wardsum.runtime.scoring import TrainedModel, load_model
from wardsum.runtime.summary import Summary, read_summary


@frozen(repr=False, slots=False)
class RunFiles:
    """`result.json`, `model.json` and `trace.jsonl`, and what several sections take from them."""

    run: Summary
    model: TrainedModel | None
    trace: Trace

    @classmethod
    def read(cls, folder: Path, trace: Trace | None = None) -> "RunFiles":
        """From a run's folder, or from one within it: `answers/N` or `analyses/NAME`."""
        if not (folder / "result.json").exists() and (folder / "failed").is_dir():
            raise InputError(f"the run in {folder} failed, so it has no result to report")
        run = read_summary(folder / "result.json")
        model = load_model(folder / "model.json") if run.has_model else None
        place = folder.resolve()
        further = (
            place.parent.name in ("answers", "analyses") and not (folder / "trace.jsonl").exists()
        )
        trace = trace or read_trace((place.parent.parent if further else folder) / "trace.jsonl")
        if trace.about.get("fingerprint") != run.fingerprint:
            raise InputError(f"result.json and trace.jsonl in {folder} are from different studies")
        if model and model.fitted.model != run.model.name:
            raise InputError(f"result.json and model.json in {folder} are from different studies")
        return cls(run, model, trace)

    @property
    def event(self) -> str:
        """The positive class, in words that suit "died" as well as "pancreatitis"."""
        return f"the outcome “{self.run.positive}”"

    @property
    def outcome(self) -> str:
        """What a regression's effects are on, to follow the word "for"."""
        title = self.run.title(self.run.outcome)
        if self.model and isinstance(self.model.fitted, Ordinal):
            return f"a later class of {title}"
        return self.event if self.run.positive else title

    @cached_property
    def predictors(self) -> list[str]:
        """The features that the model uses."""
        run = self.run
        if self._additive:
            return [each.feature.name for each in self._additive.contributions]
        if self.model and isinstance(self.model.fitted, RegressionModel):
            return [each.name for each in self.model.fitted.features]
        return list(self.model.fitted.dictionary.by_name if self.model else run.features)

    @property
    def unused(self) -> list[str]:
        """The features that were declared, and are not in the model."""
        declared = self.model.fitted.dictionary.by_name if self.model else {}
        used = set(self.predictors)
        return [name for name in declared if name not in used]

    def pair(self, interaction: str) -> tuple[str, str]:
        """An interaction's two features, whose own names may hold a colon."""
        names = self.model.fitted.dictionary.by_name if self.model else {}
        pairs = ((first, interaction.removeprefix(f"{first}:")) for first in names)
        first, *_ = ((x, y) for x, y in pairs if y in names and f"{x}:{y}" == interaction)
        return first

    @cached_property
    def crossed(self) -> set[str]:
        """The features that are in an interaction."""
        return {feature for name in self.run.subgroups for feature in self.pair(name)}

    @property
    def line(self) -> Calibration | None:
        """From the model's points to a risk. Log-odds stand as they are, and a rank gives none."""
        if self.model and self.model.calibration:
            return self.model.calibration
        return None if self.run.model.weighs_features else Calibration()

    @cached_property
    def spans(self) -> dict[str, Span]:
        """Those of the model's numbers, as far as the result or the model tells."""
        contributions = self._additive.contributions if self._additive else ()
        normals = {each.feature.name: each.normals for each in contributions}
        found = {}
        for each in self.model.fitted.dictionary.features if self.model else ():
            entry = self.run.baseline.get(each.name)
            overall = entry.overall if isinstance(entry, NumberSummary) else None
            if isinstance(each, Number) and (overall or normals.get(each.name)):
                found[each.name] = span_of(each, overall, normals.get(each.name, ()))
        return found

    def step(self, feature: str) -> Decimal:
        """The round difference in a number for which its effect is stated."""
        return span.step if (span := self.spans.get(feature)) else Decimal(1)

    @cached_property
    def card(self) -> ScoreCard | None:
        additive = self._additive
        if not (additive and additive.contributions):
            return None
        return ScoreCard(additive, self.line, self.spans, self.run.baseline)

    @cached_property
    def _additive(self) -> Additive | None:
        return self.run.model.additive(self.model.fitted) if self.model else None
