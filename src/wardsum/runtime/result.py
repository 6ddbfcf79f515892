"""The result of a run, and its files."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from attrs import asdict, astuple, field, frozen

from wardsum.actors.trace import Trace
from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.errors import InputError, WardsumError
from wardsum.files import Content, Secret, write_files
from wardsum.models.analysing import Analysis
from wardsum.models.data.bins import Bins
from wardsum.models.fits.coefficients import Findings
from wardsum.models.fits.curves import FollowUp
from wardsum.models.validation.by_site import Comparison
from wardsum.releases.policies import RELEASES
from wardsum.runtime.folder import replace_run
from wardsum.runtime.local import PartyResult
from wardsum.runtime.scoring import TrainedModel
from wardsum.runtime.summary import NoResult, PlanSummary, Summary, Timings, plan_document
from wardsum.scenario.disclosure import statement, warnings
from wardsum.scenario.settings import Scenario
from wardsum.text import Advice, listed
from wardsum.version import RELEASE

COMPARISON_FORMAT = 2


@frozen(repr=False)
class Answer:
    """What one recipient got for one cohort."""

    summary: Summary
    model: TrainedModel | None
    """None if the release holds no model."""


@frozen(kw_only=True, repr=False)
class Result:
    """A run's answers, or its failure, with the trace of its messages."""

    scenario: Scenario
    answers: Sequence[Answer]
    """Each researcher's answers, or one for each analysis of a plan that has a result. The
    hospitals of a ring or star all have the same."""
    withheld: Mapping[str, str] = field(factory=dict)
    """Why each of a plan's other analyses has none."""
    comparisons: Mapping[str, Comparison]
    """By site or, in a plan, by SITE/ANALYSIS. Each is for that site alone."""
    failure: WardsumError | None
    trace: Trace
    seed: int | None = None
    by_party: Mapping[str, PartyResult] = field(factory=dict)
    """What each party in this process came away with, if it finished."""

    @classmethod
    def of(
        cls, run: "Circumstances", by_party: Mapping[str, PartyResult], failure: WardsumError | None
    ) -> "Result":
        scenario, answers = run.scenario, list[Answer]()
        withheld: dict[str, str] = {}
        for group in scenario.topology.recipients(scenario):
            served = [name for name in group if name in by_party and by_party[name].analyses]
            # A partition can leave two sets of hospitals with a result each.
            served.sort(key=lambda name: -len(by_party[name].analyses[0].parties))
            for name in served[:1]:
                answers += (run.answer(name, each) for each in by_party[name].analyses)
                withheld |= by_party[name].withheld
        return cls(
            scenario=scenario,
            answers=answers,
            withheld=withheld,
            comparisons={
                f"{site}/{name}" if name else site: comparison
                for site, each in by_party.items()
                for name, comparison in each.comparisons.items()
            },
            failure=failure,
            trace=run.trace,
            seed=run.seed,
            by_party=by_party,
        )

    @property
    def model(self) -> TrainedModel | None:
        """None if the release holds no model. A plan's models are in `analyses`."""
        return self.answers[0].model if self.answers and not self.scenario.analyses else None

    @property
    def analyses(self) -> dict[str, Answer]:
        """Those of a plan's analyses that have a result, by name."""
        return {x.summary.analysis: x for x in self.answers if x.summary.analysis}

    @property
    def plan_summary(self) -> PlanSummary:
        """Every analysis of a plan, with its result or the reason that it has none."""
        found = self.analyses
        return {
            each.name: found[each.name].summary
            if each.name in found
            else NoResult(each.label, self.withheld[each.name])
            for each in self.scenario.analyses
        }

    @property
    def summary(self) -> dict[str, Any]:
        """What `result.json` holds."""
        if self.scenario.analyses:
            return plan_document(self.plan_summary)
        return self.answers[0].summary.document()

    @property
    def documents(self) -> dict[str, str]:
        """The text of each result and model, by its path within the run's folder."""
        documents = {"result.json": _json(self.summary)} if self.answers else {}
        for number, answer in enumerate(self.answers, 1):
            place = "" if number == 1 else f"answers/{number}/"
            place = f"analyses/{answer.summary.analysis}/" if answer.summary.analysis else place
            documents[f"{place}result.json"] = _json(answer.summary.document())
            if answer.model:
                documents[f"{place}model.json"] = answer.model.to_json()
        return documents

    def save(self, folder: str | os.PathLike[str], *, keep_earlier: bool = False) -> Path | None:
        """Write the run's files, in place of an earlier run's. Returns where any were kept."""
        folder = Path(folder)
        trace = Secret(self.trace.dump()) if self.trace.full else self.trace.dump()
        if self.failure:  # beside an earlier run's files, which stay as they are
            write_files({folder / "failed" / "trace.jsonl": trace})
            return None
        files: dict[Path, Content] = {folder / "trace.jsonl": trace}
        files |= {folder / path: text for path, text in self.documents.items()}
        for name, comparison in self.comparisons.items():
            text = _json({"format": COMPARISON_FORMAT, **asdict(comparison)})
            files[folder / "sites" / name / "comparison.json"] = Secret(text)
        return replace_run(folder, files, keep_earlier=keep_earlier)


@frozen(repr=False)
class Circumstances:
    """How a study was run: all that a summary says besides the analysis itself."""

    scenario: Scenario
    transport: str
    seed: int | None
    trace: Trace
    timings: Timings

    def answer(self, recipient: str, result: Analysis) -> Answer:
        analysis = result.planned
        scenario = self.scenario.of(analysis) if analysis else self.scenario
        recipe, fit = scenario.recipe, result.fit
        criteria = analysis.sample.where if analysis else ()
        private, counts = self.transport != "plaintext", result.class_counts
        cautions = [*self._warnings(result), *result.warnings]
        entries = result.baseline.entries if result.baseline else {}
        findings = fit.findings if fit else Findings()
        summary = Summary(
            version=RELEASE,
            date=date.today().isoformat(),
            name=scenario.name,
            analysis=analysis.name if analysis and analysis.name else None,
            label=analysis.label if analysis and analysis.name else None,
            fingerprint=self.scenario.fingerprint.hex(),
            model=scenario.family,
            topology=scenario.topology,
            method=f"{scenario.family.method(recipe)} {fit.method if fit else ''}".strip(),
            departures=list(result.warnings),
            variant=scenario.variant,
            transport=self.transport,
            seed=None if self.seed is None else str(self.seed),
            key_bits=scenario.key_bits if private else None,
            insecure_keys=private and scenario.key_bits < SMALLEST_SAFE_KEY_BITS,
            min_cell=recipe.min_cell,
            epsilon=float(scenario.epsilon) if scenario.epsilon else None,
            roles=scenario.roles,
            parties=list(result.parties),
            without_patients=list(result.empty),
            recipient=recipient,
            release=RELEASES[result.release],
            where={
                name: [Bins.public(recipe.dictionary.by_name[name]).labels[at] for at in levels]
                for name, levels in result.cohort.items()
            }
            | {each.feature.name: each.values_in_words for each in criteria},
            outcome=recipe.dictionary.outcome.column,
            positive=recipe.dictionary.outcome.positive,
            labels={x.feature.name: x.feature.label for x in criteria if x.feature.label.text}
            | recipe.dictionary.labels,
            rows=sum(counts) if counts else None,
            patients=result.table.size.patients if result.table else sum(counts or ()) or None,
            patient=recipe.patient,
            classes=dict(zip(recipe.classes, counts, strict=True)) if counts else None,
            classes_are_rounded=bool(analysis and analysis.has_few_censored),
            features=dict(result.ranks),
            coefficients=dict(findings.coefficients),
            crude=dict(findings.crude),
            tests=dict(findings.tests),
            subgroups=dict(findings.subgroups),
            splines=dict(findings.splines),
            follow_up=FollowUp.of(recipe),
            curves=dict(findings.curves),
            curve_differences=dict(findings.curve_differences),
            log_rank=findings.log_rank,
            proportional_hazards=dict(findings.proportional_hazards),
            proportional_odds=dict(findings.proportional_odds),
            errors=findings.errors,
            random=findings.random,
            imputation=findings.imputation,
            weighting=findings.weighting,
            balance=dict(findings.balance),
            marginal=dict(findings.marginal),
            log_likelihood=findings.log_likelihood,
            aic=findings.aic,
            profiles=dict(result.profiles),
            sites_not_shown=result.sites_not_shown,
            left_out=result.exclusions,
            baseline={x: entries[x] for x in recipe.dictionary.names if x in entries},
            validation=result.validation,
            notes=[*cautions, *map(str, result.notes)],
            warnings=cautions,
            advice=[str(note) for note in result.notes if isinstance(note, Advice)],
            declared_outputs=list(scenario.topology.disclosures(scenario)) if private else [],
            privacy=statement(scenario) if private else None,
            smallest_count=None if scenario.epsilon else result.smallest_count,
            timings=Timings(*(x and round(x, 3) for x in astuple(self.timings))),
            rounds=self.trace.rounds(),
            traffic=self.trace.traffic(scenario.parties),
        )
        if fit is None or fit.model is None:
            return Answer(summary, None)
        return Answer(summary, TrainedModel(fit.model, scenario.files, result.calibration))

    def _warnings(self, result: Analysis) -> Iterator[str]:
        scenario = self.scenario
        if self.transport == "plaintext":
            yield "The files were pooled in the clear: nothing in this run was private."
        else:
            yield from warnings(scenario)
        for table in scenario.ignored_tables:
            own = scenario.family.name
            yield f"The options under [{table}] were not used, as this model's go under [{own}]."
        if self.seed is not None:
            yield f"This was a simulation: every secret follows from the seed {self.seed}."
        yield from result.doubts
        if result.empty:
            yield f"No patients came from {listed(result.empty)}."
        if gone := [x for x in scenario.holders if x not in (*result.parties, *result.empty)]:
            yield f"{', '.join(gone)} dropped out. The result is from the others' data alone."


def _json(document: object) -> str:
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def read_trace(path: Path) -> Trace:
    """From a run's folder, or from the trace file itself."""
    file = path / "trace.jsonl" if path.is_dir() else path
    try:
        return Trace.parse(file.read_bytes().splitlines(), str(file))
    except OSError as error:
        hint = f"; a failed run's is in {path / 'failed'}" if (path / "failed").is_dir() else ""
        raise InputError(f"cannot read the trace {file}: {error.strerror}{hint}") from None
