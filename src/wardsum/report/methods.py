"""A paragraph for a manuscript's methods."""

from collections.abc import Iterator

from wardsum.runtime.summary import Summary
from wardsum.text import counted


def methods(run: Summary) -> str:
    return " ".join(filter(None, _sentences(run)))


def _sentences(run: Summary) -> Iterator[str]:
    patients = counted(sum(run.sizes), "patient") if run.classes else "patients"
    done = "validated on" if run.only_measured else "fitted to"
    yield (
        f"{run.model.title} was {done} {patients} from {counted(len(run.parties), 'site')}, to "
        f"predict {run.positive or run.title(run.outcome)}."
    )
    if run.left_out:
        yield run.left_out.in_words(run.min_cell)
    if not run.only_measured:
        yield run.method
    yield _pooling(run)
    if run.guarded:
        yield f"Values were merged wherever a count would have been from 1 to {run.min_cell - 1}."
    if run.epsilon:
        yield f"Every count was given noise, for differential privacy with ε = {run.epsilon:g}."
    if run.validation is None:
        yield "The model was not validated."
    elif run.validation.folds:
        yield f"It was validated by {run.validation.folds}-fold cross-validation within each site."
        if ranking := run.validation.ranking:
            yield "The AUC is that of the final model, less the optimism that the folds showed."
            if ranking.has_risk and not run.model.gives_risk:
                yield "Risks come from a logistic recalibration on the held-out patients."
    when = f" on {run.date}" if run.date else ""
    yield f"We used wardsum {run.version}{when} (study fingerprint {run.fingerprint})."


def _pooling(run: Summary) -> str:
    if not run.key_bits:
        return "The records were analysed together, without encryption."
    if run.variant != "hardened":
        return "The sites used a published protocol that is known to leak."
    return (
        f"The records were not pooled. Totals were added up by secure "
        f"computation {run.topology.phrase}, with {run.key_bits}-bit Paillier keys."
    )
