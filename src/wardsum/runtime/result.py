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
from wardsum.models.data.bins import Bins
from wardsum.models.description.baseline import baseline
from wardsum.models.disclosure.notes import Advice
from wardsum.models.fits.coefficients import Findings
from wardsum.models.fits.curves import FollowUp
from wardsum.models.study import Analysis
from wardsum.models.validation.by_site import Comparison
from wardsum.releases.policies import RELEASES
from wardsum.runtime.folder import replace_run
from wardsum.runtime.local import PartyResult
from wardsum.runtime.scoring import TrainedModel
from wardsum.runtime.summary import Summary, Timings
from wardsum.scenario.disclosure import statement, warnings
from wardsum.scenario.settings import Scenario
from wardsum.text import listed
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
    """Each researcher's answers. The hospitals of a ring or star all have the same one."""
    comparisons: Mapping[str, Comparison]
    """By site. Each is for that site alone."""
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
        for group in scenario.topology.recipients(scenario):
            served = [name for name in group if name in by_party and by_party[name].analyses]
            # A partition can leave two sets of hospitals with a result each.
            served.sort(key=lambda name: -len(by_party[name].analyses[0].parties))
            for name in served[:1]:
                answers += (run.answer(name, each) for each in by_party[name].analyses)
        return cls(
            scenario=scenario,
            answers=answers,
            comparisons={k: each.comparison for k, each in by_party.items() if each.comparison},
            failure=failure,
            trace=run.trace,
            seed=run.seed,
            by_party=by_party,
        )

    @property
    def model(self) -> TrainedModel | None:
        """None if the release holds no model."""
        return self.answers[0].model if self.answers else None

    @property
    def summary(self) -> dict[str, Any]:
        """What `result.json` holds."""
        return self.answers[0].summary.document()

    def save(self, folder: str | os.PathLike[str], *, keep_earlier: bool = False) -> Path | None:
        """Write the run's files, in place of an earlier run's. Returns where any were kept."""
        folder = Path(folder)
        trace = Secret(self.trace.dump()) if self.trace.full else self.trace.dump()
        if self.failure:  # beside an earlier run's files, which stay as they are
            write_files({folder / "failed" / "trace.jsonl": trace})
            return None
        files: dict[Path, Content] = {folder / "trace.jsonl": trace}
        for number, answer in enumerate(self.answers, 1):
            place = folder if number == 1 else folder / "answers" / str(number)
            files[place / "result.json"] = _json(answer.summary.document())
            if answer.model:
                files[place / "model.json"] = answer.model.to_json()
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

    def answer(self, recipient: str, analysis: Analysis) -> Answer:
        scenario, recipe, fit = self.scenario, self.scenario.recipe, analysis.fit
        private, counts = self.transport != "plaintext", analysis.class_counts
        cautions = [*self._warnings(analysis), *analysis.warnings]
        table = analysis.table
        entries = baseline(table, fit.totals, analysis.additions) if fit and table else {}
        findings = fit.findings if fit else Findings()
        summary = Summary(
            version=RELEASE,
            date=date.today().isoformat(),
            name=scenario.name,
            fingerprint=scenario.fingerprint.hex(),
            model=scenario.family,
            topology=scenario.topology,
            method=scenario.family.method(recipe),
            departures=list(analysis.warnings),
            variant=scenario.variant,
            transport=self.transport,
            seed=None if self.seed is None else str(self.seed),
            key_bits=scenario.key_bits if private else None,
            insecure_keys=private and scenario.key_bits < SMALLEST_SAFE_KEY_BITS,
            min_cell=recipe.min_cell,
            epsilon=float(scenario.epsilon) if scenario.epsilon else None,
            roles=scenario.roles,
            parties=list(analysis.parties),
            without_patients=list(analysis.empty),
            recipient=recipient,
            release=RELEASES[analysis.release],
            where={
                name: [Bins.public(recipe.dictionary.by_name[name]).labels[at] for at in levels]
                for name, levels in analysis.cohort.items()
            },
            outcome=recipe.dictionary.outcome.column,
            positive=recipe.dictionary.outcome.positive,
            labels=recipe.dictionary.labels,
            rows=sum(counts) if counts else None,
            classes=dict(zip(recipe.classes, counts, strict=True)) if counts else None,
            features=dict(analysis.ranks),
            coefficients=dict(findings.coefficients),
            tests=dict(findings.tests),
            subgroups=dict(findings.subgroups),
            splines=dict(findings.splines),
            follow_up=FollowUp.of(recipe),
            curves=dict(findings.curves),
            log_rank=findings.log_rank,
            proportional_hazards=dict(findings.proportional_hazards),
            left_out=analysis.exclusions,
            baseline={x: entries[x] for x in recipe.dictionary.columns if x in entries},
            validation=analysis.validation,
            notes=[*cautions, *map(str, analysis.notes)],
            warnings=cautions,
            advice=[str(note) for note in analysis.notes if isinstance(note, Advice)],
            declared_outputs=list(scenario.topology.disclosures(scenario)) if private else [],
            privacy=statement(scenario) if private else None,
            smallest_count=None if scenario.epsilon else analysis.smallest_count,
            timings=Timings(*(x and round(x, 3) for x in astuple(self.timings))),
            rounds=self.trace.rounds(),
            traffic=self.trace.traffic(scenario.parties),
        )
        if fit is None or fit.model is None:
            return Answer(summary, None)
        return Answer(summary, TrainedModel(fit.model, scenario.files, analysis.calibration))

    def _warnings(self, analysis: Analysis) -> Iterator[str]:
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
        yield from analysis.doubts
        if analysis.empty:
            yield f"No patients came from {listed(analysis.empty)}."
        if gone := [x for x in scenario.holders if x not in (*analysis.parties, *analysis.empty)]:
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
