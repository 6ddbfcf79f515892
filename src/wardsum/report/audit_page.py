"""An audit's findings as one offline page."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from wardsum.report.pages import render
from wardsum.text import excerpt, listed

MOST_FINDINGS = 100
MOST_COALITIONS = 300
MOST_VALUES = 8
LONGEST_VALUE = 600


def render_audit(document: Mapping[str, Any], *, own_run: bool = False) -> str:
    """`document` is what `wardsum audit --json` prints. The page is as secret as the data.

    An audit of a scenario makes its `own_run`, whatever run's files lie beside it.
    """
    findings = document["findings"]
    return render(
        "audit.html",
        study=document["study"],
        variant=document["variant"],
        date=document["date"],
        fingerprint=document["fingerprint"],
        own_run=own_run,
        verdict=document["verdict"],
        coalitions=sorted(
            document["coalitions"], key=lambda each: each["verdict"] == "none-detected"
        ),
        leaks=_gathered(each for each in findings if each["kind"] == "leak"),
        disclosures=_gathered(each for each in findings if each["kind"] != "leak"),
        checks=document["checks"],
        notes=document["notes"],
        shown=partial(excerpt, longest=LONGEST_VALUE),
        most_findings=MOST_FINDINGS,
        most_values=MOST_VALUES,
        most_coalitions=MOST_COALITIONS,
    )


def _gathered(findings: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each finding once, with all the coalitions to which it applies."""
    alike: dict[str, dict[str, Any]] = {}
    for finding in findings:
        key = json.dumps({**finding, "coalition": None})
        shared = alike.setdefault(key, {**finding, "coalitions": []})
        shared["coalitions"].append(listed(finding["coalition"]))
    return list(alike.values())
