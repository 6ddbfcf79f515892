"""A run's result, for the terminal."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from wardsum.cli.terminal import say, show_table
from wardsum.text import size

Summary = Mapping[str, Any]
"""The content of `result.json`."""

_MODELS = {"rimarc": "RIMARC", "naive-bayes": "Naive Bayes"}
_TOPOLOGIES = {"ring": "on a ring", "star": "on a star", "cloud": "through the cloud"}
_MOST_LEVELS = 6
_MOST_PARTIES = 12


def show_summaries(summaries: Sequence[Summary]) -> None:
    first = summaries[0]
    say(first["name"], "bold")
    how = f"{_TOPOLOGIES[first['topology']]}, with {first['key_bits']}-bit keys"
    say(f"{_MODELS[first['model']]} {how if first['key_bits'] else 'in the clear'}.")
    for summary in summaries:
        if len(summaries) > 1:
            say()
            say(f"For {summary['recipient']} ({summary['release']})", "bold")
        _show_answer(summary)
    if first["key_bits"]:
        _show_traffic(first)
    if notes := dict.fromkeys(note for summary in summaries for note in summary["notes"]):
        say()
    for note in notes:
        say(f"Note: {note}")


def _show_answer(summary: Summary) -> None:
    parties = summary["parties"]
    source = ", ".join(parties) if len(parties) <= _MOST_LEVELS else f"{len(parties)} parties"
    if classes := summary["classes"]:
        counts = "; ".join(f"{name}: {count:,}" for name, count in classes.items())
        noise = f", with noise for ε = {summary['epsilon']:g}" if summary["epsilon"] else ""
        say(f"{summary['rows']:,} patients from {source} ({counts}){noise}.")
    else:
        say(f"Patients from {source}.")
    if where := summary["where"]:
        say("Cohort: " + " and ".join(f"{name} is {' or '.join(where[name])}" for name in where))
    if summary["model"] == "rimarc":
        _show_ranks(summary["features"], exactly=summary["min_cell"] == 1)
    else:
        _show_classes(summary)
    if summary["validation"]:
        _show_validation(summary["validation"])


def _show_ranks(features: Mapping[str, Any], *, exactly: bool) -> None:
    """An exact AUC's denominator can give away a small count, such as that of the missing."""
    ranked = sorted(features.items(), key=lambda item: -Fraction(item[1]["weight"]))
    if all("auc" in rank for rank in features.values()):
        rows = [
            [name, rank["bins"] or "", _decimal(rank["weight"]), _decimal(rank["auc"])]
            + [rank["auc"]] * exactly
            for name, rank in ranked
        ]
        show_table(["Feature", "Bins", "Weight", "Training AUC"] + ["Exactly"] * exactly, rows)
    else:
        rows = [[name, _decimal(rank["weight"]), rank["weight"]] for name, rank in ranked]
        show_table(["Feature", "Weight, rounded down", "Exactly"], rows)


def _decimal(fraction: str) -> str:
    return f"{float(Fraction(fraction)):.3f}"


def _show_classes(summary: Summary) -> None:
    sizes = list(summary["classes"].values())
    rows = [["prior", "", *(f"{each / sum(sizes):.3f}" for each in sizes)]]
    for name, entry in summary["baseline"].items():
        if "means" in entry:
            pairs = zip(entry["means"], entry["deviations"], strict=True)
            rows.append(
                [name, "mean (SD)", *("" if m is None else f"{m:.5g} ({d:.5g})" for m, d in pairs)]
            )
            continue
        lines = [line for line in entry["lines"] if line["people"]]
        shown = sorted(lines, key=lambda line: -line["people"])[:_MOST_LEVELS]
        for at, line in enumerate(line for line in lines if line in shown):
            label = " or ".join(filter(None, [line["label"], "missing" * line["missing"]]))
            counts = line["by_class"] or [None] * len(sizes)
            shares = (
                "hidden" if n is None else f"{n / (of or 1):.1%}"
                for n, of in zip(counts, sizes, strict=True)
            )
            rows.append(["" if at else name, label, *shares])
        if len(lines) > len(shown):
            rows.append(["", f"and {len(lines) - len(shown)} rarer", *[""] * len(sizes)])
    show_table(["Feature", "", *summary["classes"]], rows, words=2)


def _show_validation(validation: Mapping[str, Any]) -> None:
    say()
    say(f"Held out, over {validation['folds']} folds", "bold")
    if "auc" in validation:
        low, high = validation["auc_interval"]
        interval = f"95% interval {low:.3f} to {high:.3f}"
        say(f"AUC {validation['auc']:.3f} ({interval}); Brier score {validation['brier']:.3f}.")
    if validation.get("error_rate") is not None:
        say(f"Error rate {validation['error_rate']:.1%}.")
    if len(confusion := validation.get("confusion", {})) > 2:
        rows = [
            [name, *("hidden" if count is None else count for count in row.values())]
            for name, row in confusion.items()
        ]
        show_table(["True \\ predicted", *confusion], rows)


def _show_traffic(summary: Summary) -> None:
    rows = [
        [name, summary["roles"][name], each["messages_sent"], *map(size, _bytes(each))]
        for name, each in summary["traffic"].items()
    ]
    if len(rows) > _MOST_PARTIES:
        rows[_MOST_PARTIES - 2 : -1] = [[f"{len(rows) - _MOST_PARTIES + 1} more", "", "", "", ""]]
    show_table(["Party", "Role", "Messages sent", "Sent", "Received"], rows, words=2)
    timings = summary["timings"]
    say()
    reading = f"after {timings['reading']:.1f} s of reading"
    say(f"{summary['rounds']} rounds in {timings['protocol']:.1f} s, {reading}.")
    if timings["network"] is not None:
        say(f"On the simulated network the messages would take {timings['network']:.2f} s.")


def _bytes(traffic: Mapping[str, int]) -> tuple[int, int]:
    return traffic["bytes_sent"], traffic["bytes_received"]
