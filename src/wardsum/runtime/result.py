"""The result of a run, and its files."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import asdict, frozen

from wardsum.actors.trace import Trace
from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.errors import InputError, WardsumError
from wardsum.files import Content, Secret, write_files
from wardsum.models.baseline import baseline
from wardsum.models.bins import Bins
from wardsum.models.model_format import dump_model
from wardsum.models.validation.metrics import Validation
from wardsum.protocols.cloud.releases import WEIGHT_BITS
from wardsum.runtime.analysis import Analysis, FeatureRank, PartyResult
from wardsum.runtime.scoring import TrainedModel
from wardsum.scenario.disclosure import declared_outputs, warnings
from wardsum.scenario.settings import Scenario

FORMAT = 1
_RUN_FILES = (
    "model.json",
    "result.json",
    "report.html",
    "answers/*/model.json",
    "answers/*/result.json",
    "sites/*/comparison.json",
)


@frozen
class Timings:
    """In seconds."""

    reading: float
    protocol: float
    network: float | None = None
    """In a simulation: how long the messages would take on that network, with no computing."""


@frozen(repr=False)
class Result:
    scenario: Scenario
    transport: str
    seed: int | None
    takings: Mapping[str, PartyResult]
    """What each party that finished came away with, in the scenario's order."""
    failure: WardsumError | None
    trace: Trace
    timings: Timings

    @property
    def answers(self) -> list[tuple[str, Analysis]]:
        """Each researcher's answers. The hospitals of a ring or star all have the same one."""
        answers = [(name, each) for name, got in self.takings.items() for each in got.analyses]
        if self.scenario.topology == "cloud":
            return answers
        # A partition can leave two groups with a result each.
        return sorted(answers, key=lambda answer: -len(answer[1].parties))[:1]

    @property
    def model(self) -> TrainedModel | None:
        """None if the release holds no model."""
        fit = self.answers[0][1].fit if self.answers else None
        return TrainedModel(fit.model, self.scenario.files) if fit else None

    @property
    def summary(self) -> dict[str, Any]:
        """What `result.json` holds."""
        return self.summarise(*self.answers[0])

    def summarise(self, recipient: str, analysis: Analysis) -> dict[str, Any]:
        scenario, recipe, private = (
            self.scenario,
            self.scenario.recipe,
            self.transport != "plaintext",
        )
        features = {feature.name: feature for feature in scenario.dictionary.features}
        counts, fit = analysis.class_counts, analysis.fit
        return {
            "format": FORMAT,
            "name": scenario.name,
            "fingerprint": scenario.fingerprint.hex(),
            "model": recipe.kind,
            "topology": scenario.topology,
            "variant": scenario.variant,
            "transport": self.transport,
            "seed": None if self.seed is None else str(self.seed),
            "key_bits": scenario.key_bits if private else None,
            "insecure_keys": private and scenario.key_bits < SMALLEST_SAFE_KEY_BITS,
            "min_cell": recipe.min_cell,
            "epsilon": float(scenario.epsilon) if scenario.epsilon else None,
            "roles": {name: party.role for name, party in scenario.parties.items()},
            "parties": list(analysis.parties),
            "recipient": recipient,
            "release": analysis.release,
            "where": {
                name: [Bins.public(features[name]).labels[at] for at in levels]
                for name, levels in analysis.cohort.items()
            },
            "outcome": scenario.dictionary.outcome.column,
            "positive": scenario.dictionary.outcome.positive,
            "rows": sum(counts) if counts else None,
            "classes": dict(zip(recipe.classes, counts, strict=True)) if counts else None,
            "features": {name: _rank(rank) for name, rank in analysis.ranks.items()},
            "baseline": {
                name: asdict(each) for name, each in baseline(fit.released, recipe.min_cell).items()
            }
            if fit
            else {},
            "validation": _validation(analysis.validation) if analysis.validation else None,
            "notes": [*self._warnings(analysis), *(fit.notes if fit else ())],
            "declared_outputs": [asdict(each) for each in declared_outputs(scenario) if private],
            "timings": {
                k: v if v is None else round(v, 3) for k, v in asdict(self.timings).items()
            },
            "rounds": self.trace.rounds(),
            "traffic": {k: asdict(v) for k, v in self.trace.traffic(scenario.parties).items()},
        }

    def _warnings(self, analysis: Analysis) -> Iterator[str]:
        scenario = self.scenario
        if self.transport == "plaintext":
            yield "The files were pooled in the clear: nothing in this run was private."
            return
        yield from warnings(scenario)
        if self.seed is not None:
            yield f"This was a simulation: every secret follows from the seed {self.seed}."
        if gone := [name for name in scenario.holders if name not in analysis.parties]:
            yield f"{', '.join(gone)} dropped out. The result is from the others' data alone."

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the run's files, in place of an earlier run's."""
        folder = Path(folder)
        trace = Secret(self.trace.dump()) if self.trace.full else self.trace.dump()
        if self.failure:  # beside an earlier run's files, which stay as they are
            write_files({folder / "failed" / "trace.jsonl": trace})
            return
        files: dict[Path, Content] = {folder / "trace.jsonl": trace}
        for number, (recipient, analysis) in enumerate(self.answers, 1):
            place = folder if number == 1 else folder / "answers" / str(number)
            files[place / "result.json"] = _json(self.summarise(recipient, analysis))
            if analysis.fit:
                files[place / "model.json"] = dump_model(analysis.fit.model, self.scenario.files)
        for name, takings in self.takings.items():
            if takings.comparison:
                comparison = _json({"format": FORMAT, **asdict(takings.comparison)})
                files[folder / "sites" / name / "comparison.json"] = Secret(comparison)
        stale = _earlier_files(folder) - files.keys()
        write_files(files)
        for path in stale:  # or an earlier model would pass for this run's
            path.unlink()


def _earlier_files(folder: Path) -> set[Path]:
    """Without a trace beside them, files of these names are the user's own."""
    patterns = _RUN_FILES if (folder / "trace.jsonl").exists() else ()
    return {path for pattern in (*patterns, "failed/trace.jsonl") for path in folder.glob(pattern)}


def _rank(rank: FeatureRank) -> dict[str, Any]:
    if rank.curve is None:
        return {"weight": f"{rank.weight * 2**WEIGHT_BITS}/{2**WEIGHT_BITS}"}
    return {
        "auc": str(rank.auc),
        "weight": str(rank.weight),
        "bins": rank.bins,
        "roc": [[str(x), str(y)] for x, y in rank.curve],
    }


def _validation(validation: Validation) -> dict[str, Any]:
    parts = [asdict(part) for part in (validation.ranking, validation.classification) if part]
    return {"folds": validation.folds} | {
        key: value for part in parts for key, value in part.items()
    }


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
