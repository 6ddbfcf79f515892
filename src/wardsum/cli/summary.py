"""A run's result, for the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from wardsum.cli.terminal import say, show_table
from wardsum.errors import InputError
from wardsum.models.description.baseline import CountedSummary, NumberSummary
from wardsum.models.fits.coefficients import Coefficient
from wardsum.models.fits.curves import FollowUp
from wardsum.models.validation.metrics import Accuracy, Prognosis, Ranking, SiteFigures, Validation
from wardsum.report.baseline_table import baseline_table
from wardsum.runtime.result import Result
from wardsum.runtime.summary import Summary, weight_text
from wardsum.text import size, with_interval

_MOST_LEVELS = 6
_MOST_PARTIES = 12


def finish(result: Result, out: Path, *, report: bool, keep_earlier: bool) -> None:
    """Write a run's files and show its answers, or raise its failure."""
    if result.failure:
        with suppress(InputError):  # the failure matters more than its trace
            result.save(out)
        raise result.failure
    try:
        kept = _save(result, out, keep_earlier=keep_earlier)
        if report:
            from wardsum.report.run_page import write_report

            write_report(out)
    finally:  # a result that could not be written is at least printed
        if result.answers:
            _show_summaries([answer.summary for answer in result.answers])
    say(f"The run's files are in {out}.")
    if kept:
        say(f"The earlier run's are kept in {kept}.")


def _save(result: Result, out: Path, *, keep_earlier: bool) -> Path | None:
    """`Result.save`, which falls back on a new temporary folder before it raises InputError.

    The other parties have their result by now, and may refuse to run the study again.
    """
    try:
        return result.save(out, keep_earlier=keep_earlier)
    except InputError as error:
        problem = f"{error}. The run did finish"
    try:
        folder = mkdtemp(prefix="wardsum-result-")
        result.save(folder)
    except (InputError, OSError):
        raise InputError(f"{problem}, but its files are lost. Copy what it printed") from None
    raise InputError(f"{problem}, and its files are in {folder}. Move them to a safe place")


def _show_summaries(summaries: Sequence[Summary]) -> None:
    first = summaries[0]
    say(first.name, "bold")
    how = f"{first.topology.phrase}, with {first.key_bits}-bit keys"
    what = f"{first.model.title}, validated" if first.only_measured else first.model.title
    say(f"{what} {how if first.key_bits else 'in the clear'}.")
    for summary in summaries:
        if len(summaries) > 1:
            say()
            say(f"For {summary.recipient} ({summary.release.name})", "bold")
        _show_answer(summary)
    if first.key_bits:
        _show_traffic(first)
    if notes := dict.fromkeys(note for summary in summaries for note in summary.notes):
        say()
    for note in notes:
        say(f"Note: {note}")


def _show_answer(summary: Summary) -> None:
    parties, where = summary.parties, summary.where
    source = ", ".join(parties) if len(parties) <= _MOST_LEVELS else f"{len(parties)} parties"
    if len(summary.sizes) == 1:
        say(f"{summary.rows:,} patients from {source}.")
    elif summary.classes:
        counts = "; ".join(f"{name}: {count:,}" for name, count in summary.classes.items())
        noise = f", with noise for ε = {summary.epsilon:g}" if summary.epsilon else ""
        say(f"{summary.rows:,} patients from {source} ({counts}){noise}.")
    else:
        say(f"Patients from {source}.")
    if where:
        say(
            "Cohort: "
            + " and ".join(f"{summary.title(name)} is {' or '.join(where[name])}" for name in where)
        )
    if summary.left_out:
        say(summary.left_out.in_words(summary.min_cell))
    if summary.coefficients:
        _show_coefficients(summary)
    elif not summary.model.model_type:
        _show_baseline(summary)
    elif summary.model.weighs_features and not summary.only_measured:
        _show_ranks(summary)
    elif not summary.only_measured:
        _show_classes(summary)
    if summary.follow_up and not summary.only_measured:
        _show_survival(summary, summary.follow_up)
    if summary.validation:
        _show_validation(summary.validation)


def _show_coefficients(summary: Summary) -> None:
    def show(words: Sequence[str], lines: Iterable[tuple[Sequence[str], Coefficient]]) -> None:
        headings = [*words, "Estimate", "SE", summary.effect_title, "95% interval", "p"]
        rows = [[*texts, *line.texts()] for texts, line in lines]
        if not any(each.ratio is not None for each in summary.coefficients.values()):
            headings[-5:-2] = [summary.effect_title, "SE"]
            rows = [row[:-3] + row[-2:] for row in rows]
        show_table(headings, rows, words=len(words))

    terms = summary.coefficients.items()
    show(
        ["Term", "Against"], (([summary.term_title(k), summary.reference(k)], x) for k, x in terms)
    )
    for effects in filter(None, summary.subgroups.values()):
        of = str(effects[0].feature)
        within = str(effects[0].interaction).removeprefix(f"{of}:")
        lines = (([str(x.subgroup), x.comparison], x) for x in effects)
        show([summary.title(within), summary.title(of)], lines)
    # The test of a lone term is in its line above.
    tests = [[summary.title(k), *x.texts()] for k, x in summary.tests.items() if (x.df or 0) > 1]
    if tests:
        show_table(["Joint test", "χ²", "df", "p"], tests)


def _show_survival(summary: Summary, follow_up: FollowUp) -> None:
    tests = [[summary.title(k), *x.texts()] for k, x in summary.proportional_hazards.items()]
    if tests:
        show_table(["Proportional hazards", "χ²", "df", "p"], tests)
    rows = []
    for name, curve in summary.curves.items():
        median = "not reached" if curve.median is None else follow_up.in_words(curve.median)
        # An exact curve has a point at every event, so only its last is shown.
        points = curve.points if summary.guarded else curve.points[-1:]
        figures = [
            [follow_up.in_words(each.time), with_interval(each.survival, each.interval, 3)]
            for each in points
        ]
        for at, each in enumerate(figures or [["", "no precise point"]]):
            rows.append(["", "", *each] if at else [name, median, *each])
    if rows:
        show_table(["Curve", "Median", "At", "Survival then"], rows)
    if summary.log_rank and summary.log_rank.p is not None:
        chi2, freedom, p = summary.log_rank.texts()
        say(f"Log-rank test, stratified by site: χ² {chi2} on {freedom} df, p {p}.")


def _show_baseline(summary: Summary) -> None:
    table = baseline_table(summary)
    rows = (
        ["" if at else group.title, *row]
        for group in table.shown
        for at, row in enumerate(group.rows)
    )
    show_table(["Feature", *table.headings], rows, words=2)


def _show_ranks(summary: Summary) -> None:
    ranked = [(summary.title(name), rank) for name, rank in summary.by_weight]
    if summary.release.opens_groups:
        rows = [
            [name, each.bins, f"{float(each.weight):.3f}", f"{float(each.auc or 0):.3f}", each.auc]
            for name, each in ranked
        ]
        show_table(["Feature", "Bins", "Weight", "Training AUC", "Exactly"], rows)
    else:
        rows = [[name, f"{float(each.weight):.3f}", weight_text(each)] for name, each in ranked]
        show_table(["Feature", "Weight, rounded down", "Exactly"], rows)


def _show_classes(summary: Summary) -> None:
    sizes = summary.sizes
    rows = [["prior", "", *(f"{each / sum(sizes):.3f}" for each in sizes)]]
    for column, entry in summary.baseline.items():
        name = summary.title(column)
        if not entry.is_by_class:
            continue
        if isinstance(entry, NumberSummary):
            pairs = zip(entry.means, entry.deviations, strict=True)
            rows.append(
                [name, "mean (SD)", *("" if m is None else f"{m:.5g} ({d:.5g})" for m, d in pairs)]
            )
        else:
            rows += _shares(name, entry, sizes)
    show_table(["Feature", "", *(summary.classes or ())], rows, words=2)


def _shares(name: str, entry: CountedSummary, sizes: Sequence[int]) -> Iterator[list[str]]:
    """A row for each of a feature's commonest groups, with its share of each class."""
    lines = [line for line in entry.lines if line.people]
    shown = sorted(lines, key=lambda line: -line.people)[:_MOST_LEVELS]
    for at, line in enumerate(line for line in lines if line in shown):
        label = " or ".join(filter(None, [line.label, "missing" if line.missing else None]))
        shares = (f"{n / (of or 1):.1%}" for n, of in zip(line.by_class or (), sizes, strict=True))
        yield ["" if at else name, label, *shares]
    if len(lines) > len(shown):
        yield ["", f"and {len(lines) - len(shown)} rarer", *[""] * len(sizes)]


def _show_validation(validation: Validation) -> None:
    ranking, classification = validation.ranking, validation.classification
    say()
    how = "one patient at a time" if validation.leave_one_out else f"over {validation.folds} folds"
    say(f"Held out, {how}" if validation.folds else "On these patients", "bold")
    if ranking and ranking.auc_interval:
        auc = with_interval(ranking.auc, ranking.auc_interval, 3, "95% interval ")
        say(f"AUC {auc}; within sites {ranking.auc_within_sites:.3f}.")
    if ranking:
        _show_calibration(ranking)
    if accuracy := validation.accuracy:
        say(f"R² {accuracy.r_squared:.3f}, with a root mean square error of {accuracy.rmse:.4g}.")
        say(f"Observed less expected {accuracy.mean_error:.3g}, on average.")
        _show_slope(accuracy)
    if prognosis := validation.prognosis:
        if index := with_interval(prognosis.c_index, prognosis.c_index_interval, 3):
            say(f"Harrell's C within sites {index}.")
        _show_slope(prognosis)
        interval = prognosis.observed_expected_interval
        if ratio := with_interval(prognosis.observed_expected, interval, 2):
            say(f"Observed over expected risk by the horizon {ratio}.")
    if classification and classification.error_rate is not None:
        say(f"Error rate {classification.error_rate:.1%}.")
    if classification and len(confusion := classification.confusion) > 2:
        rows = [
            [name, *("not opened" if count is None else count for count in row.values())]
            for name, row in confusion.items()
        ]
        show_table(["True \\ predicted", *confusion], rows)
    if validation.sites:
        _show_sites("Site", validation.sites)
        if left_out := {k: each.left_out for k, each in validation.sites.items() if each.left_out}:
            _show_sites("Site, left out of the fit", left_out)


def _show_sites(heading: str, sites: Mapping[str, SiteFigures]) -> None:
    rows = [
        [
            name,
            with_interval(each.auc, each.auc_interval, 3),
            with_interval(each.observed_expected, each.observed_expected_interval, 2),
        ]
        for name, each in sites.items()
    ]
    show_table([heading, "AUC", "Observed over expected"], rows)


def _show_slope(figures: Accuracy | Prognosis | Ranking) -> None:
    if slope := with_interval(figures.calibration_slope, figures.calibration_slope_interval, 2):
        say(f"Calibration slope {slope}.")


def _show_calibration(ranking: Ranking) -> None:
    say(
        f"Brier score {ranking.brier:.4f}, against {ranking.brier_base_rate:.4f} for the base rate."
    )
    _show_slope(ranking)
    interval = ranking.calibration_intercept_interval
    if intercept := with_interval(ranking.calibration_intercept, interval, 2):
        say(f"Calibration intercept {intercept}.")
    if ratio := with_interval(ranking.observed_expected, ranking.observed_expected_interval, 2):
        say(f"Observed over expected events {ratio}.")


def _show_traffic(summary: Summary) -> None:
    rows = [
        [name, summary.roles[name], x.messages_sent, size(x.bytes_sent), size(x.bytes_received)]
        for name, x in summary.traffic.items()
    ]
    if len(rows) > _MOST_PARTIES:
        rows[_MOST_PARTIES - 2 : -1] = [[f"{len(rows) - _MOST_PARTIES + 1} more", "", "", "", ""]]
    show_table(["Party", "Role", "Messages sent", "Sent", "Received"], rows, words=2)
    timings = summary.timings
    say()
    reading = f"after {timings.reading:.1f} s of reading"
    say(f"{summary.rounds} rounds in {timings.protocol:.1f} s, {reading}.")
    if timings.network is not None:
        say(f"On the simulated network the messages would take {timings.network:.2f} s.")
