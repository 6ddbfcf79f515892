"""A manuscript's methods, from the sentences that the other sections bring."""

from collections.abc import Iterator, Sequence

from wardsum.models.description.baseline import NumberSummary
from wardsum.report.parts import Section
from wardsum.runtime.summary import Summary


def methods_paragraph(run: Summary, sections: Sequence[Section]) -> str:
    sentences = [sentence for section in sections for sentence in section.methods]
    return " ".join(filter(None, [*sentences, *closing_sentences([run])]))


def closing_sentences(runs: Sequence[Summary]) -> Iterator[str]:
    """How the analyses of one run were kept private, and by which software."""
    run = runs[0]
    yield from _computation(runs)
    if run.guarded:
        yield f"Values were merged or withheld where a count would be from 1 to {run.min_cell - 1}."
    if run.guarded and any(map(_has_means, runs)):
        yield (
            "Baseline means and standard deviations were rounded to about a tenth of the mean's "
            "standard error."
            if run.format >= 4
            else "Baseline standard deviations were rounded to two digits, and means to match."
        )
    if run.epsilon:
        yield f"Every count was given noise, for differential privacy with ε = {run.epsilon:g}."
    when = f" on {run.date}" if run.date else ""
    yield f"We used wardsum {run.version}{when} (study fingerprint {run.fingerprint})."


def _computation(runs: Sequence[Summary]) -> Iterator[str]:
    """What worked out the results. Paillier's encryption adds up counts, and fits no regression."""
    run = runs[0]
    keys = f"{run.key_bits}-bit Paillier keys"
    is_one_site = len(run.parties) == 1
    # Before format 3 there were no secret shares, and every total came from a secure sum.
    has_further_sums = run.format >= 3 and any(map(_has_further_sums, runs))
    if not run.key_bits:
        yield f"The records were analysed{'' if is_one_site else ' together,'} without encryption."
    elif run.variant != "hardened":
        yield "The analysis used a published protocol that is known to leak."
    elif is_one_site and has_further_sums:
        yield (
            "The site analysed its own records, and its results reached the researcher encrypted, "
            f"{run.topology.phrase}."
        )
    elif is_one_site:
        yield (
            f"The site's results reached the researcher encrypted, {run.topology.phrase}, with "
            f"{keys}."
        )
    else:
        totals = "Counts of patients" if has_further_sums else "Their totals"
        yield "The records were not pooled."
        yield f"{totals} were added up by a secure sum {run.topology.phrase}, with {keys}."
        if has_further_sums:
            yield _on_shares(regressions=sum(bool(each.coefficients) for each in runs))


def _on_shares(regressions: int) -> str:
    what = "Further sums over the patients were computed"
    if regressions:
        models = "The regressions were" if regressions > 1 else "The regression was"
        what = f"{models} fitted, and further sums over the patients were computed,"
    return (
        f"{what} on additive secret shares among three of the sites. Those sums stay hidden unless "
        "two of the three collude."
    )


def _has_further_sums(run: Summary) -> bool:
    """Whether the sites worked out more than one table of totals."""
    is_in_a_store = "cloud" in run.roles.values()
    has_hidden_means = run.guarded and _has_means(run) and not is_in_a_store
    # Only the sites' further rounds count the rows that were left out.
    return bool(run.left_out or run.coefficients or run.validation or has_hidden_means)


def _has_means(run: Summary) -> bool:
    return any(isinstance(each, NumberSummary) for each in run.baseline.values())
