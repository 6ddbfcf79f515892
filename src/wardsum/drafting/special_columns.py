"""Telling by their names the columns that are no features: the patient, the site and the time.

The names include those of CDISC's analysis data sets, in which drug trials are submitted.
"""

import re
from collections.abc import Sequence

from attrs import frozen

from wardsum.errors import DataError, did_you_mean
from wardsum.models.data.dictionary import fold_text
from wardsum.tables.column_names import in_words
from wardsum.tables.column_profile import FEW, Column
from wardsum.tables.problems import quoted
from wardsum.tables.profile import Profile
from wardsum.tables.repeats import FEWEST_PATIENTS, PATIENT_NAME, id_rank

_SITE_NAME = re.compile(
    r"(study )?(site|centre|center|hospital|hosp|clinic|inst|institution|facility|provider)"
    r" ?(id|no|nr|num|number|code|name)?|provnum"
)
_UNIT = r"(days|weeks|months|years)"
_ENDPOINT = r"(fu|os|pfs|dfs|rfs|efs|surv|survival|event|obs)"
_FOLLOW_UP_NAME = re.compile(
    rf"(time|tte|fu|os|pfs|dfs|rfs|efs)( {_UNIT})?|{_ENDPOINT} ?(time|{_UNIT})( {_UNIT})?"
    rf"|.*(follow ?up|surv\w* ?(time|{_UNIT})|(time|{_UNIT}) to ).*"
)
_LENGTH_NAME = re.compile(rf"{_UNIT}|duration|t?stop|aval")
"""Such a column is a time of follow-up only beside a status. "years" may as well be an age."""
_CDISC_OUTCOME = re.compile(
    r"aval[cu]?|cnsr|evntdesc|cnsdtdsc|adt[fm]?|ady|src(dom|var|seq)|dth\w+|dcs\w+|eos\w+|param\w*"
)
_CDISC_TREATMENT = re.compile(r"trt(\d\d)?[pa]n?|(act)?arm(cd)?")


@frozen
class Hints:
    """What the user told `init`. None leaves a choice to it, and "" says that there is none."""

    model: str | None = None
    time: str | None = None
    site: str | None = None
    exposure: str | None = None
    """The column whose effect is wanted, which makes the draft a plan. It is never guessed."""

    def is_exposure(self, column: Column) -> bool:
        return bool(self.exposure) and fold_text(column.name) == fold_text(self.exposure or "")


def named(profile: Profile, name: str, option: str) -> Column:
    """The column that an option names. Raises DataError if the file has none."""
    if column := find(profile, name):
        return column
    hint = did_you_mean(name, (each.name for each in profile.others)) or "."
    raise DataError(f"{option}: it has no column {quoted(name)} besides the outcome{hint}")


def find(profile: Profile, name: str) -> Column | None:
    return next((x for x in profile.others if fold_text(x.name) == fold_text(name)), None)


def repeating_id(columns: Sequence[Column]) -> Column | None:
    """The column that looks most like the patients' identifier, if some of its values repeat."""
    ids = [
        each
        for each in columns
        if PATIENT_NAME.fullmatch(in_words(each.name)) and len(each.counts) >= FEWEST_PATIENTS
    ]
    best = min(ids, key=lambda each: id_rank(each.name), default=None)
    return best if best and not best.empty and max(best.counts.values()) > 1 else None


def site_column(profile: Profile, hints: Hints) -> Column | None:
    """The column that says at which site each patient is."""
    if hints.site is not None:
        return named(profile, hints.site, "--site") if hints.site else None
    # A "hospital number" that hardly repeats is a patient's own.
    sites = (x for x in profile.others if _SITE_NAME.fullmatch(in_words(x.name)))
    sites = (x for x in sites if not hints.is_exposure(x))
    return next((x for x in sites if 1 < x.levels().distinct <= x.counts.total() / FEW), None)


def is_follow_up(column: Column, *, beside_a_status: bool = False) -> bool:
    """Whether it holds numbers, and is named like a time of follow-up."""
    words = in_words(column.name)
    is_named = _FOLLOW_UP_NAME.fullmatch(words) or (
        beside_a_status and _LENGTH_NAME.fullmatch(words)
    )
    return column.numeric > 0 and bool(is_named)


def likeliest_time(status: Column, times: Sequence[Column]) -> Column | None:
    """Of several times, the one whose name is like the status's, as days_to_recurrence is like
    recurred. Failing that, it is the one with the plainest name."""
    stems = {word[:4] for word in in_words(status.name).split()}

    def rank(time: Column) -> tuple[bool, int]:
        words = in_words(time.name).split()
        return stems.isdisjoint(word[:4] for word in words), len(words)

    return min(times, key=rank, default=None)


def cdisc_reasons(profile: Profile, hints: Hints) -> dict[Column, str]:
    """The columns of a CDISC data set that can be no features, each with the reason."""
    if not (find(profile, "USUBJID") or fold_text(profile.outcome.name) == "cnsr"):
        return {}
    names = {column: fold_text(column.name) for column in profile.others}
    of_the_outcome = (column for column, name in names.items() if _CDISC_OUTCOME.fullmatch(name))
    reasons = dict.fromkeys(of_the_outcome, "in CDISC's data it describes the outcome")
    treatments = [column for column, name in names.items() if _CDISC_TREATMENT.fullmatch(name)]
    # The one that the user named comes first, then the planned one, and words before numbers.
    treatments.sort(key=lambda x: (not hints.is_exposure(x), names[x][-1] != "p", x.numeric > 0))
    for column in treatments[1:]:
        reasons[column] = f"it is another form of the treatment, {treatments[0].name}"
    return reasons
