"""The units of time that `outcome.unit` can name. Any other text there is only a label."""

_DAY = 86_400
SECONDS_IN = {
    "second": 1,
    "minute": 60,
    "hour": 3_600,
    "day": _DAY,
    "week": 7 * _DAY,
    "month": 1_461 * _DAY // 48,
    "year": 1_461 * _DAY // 4,
}
"""A year has 365.25 days, and a month is a twelfth of that."""


def time_unit(label: str | None) -> str | None:
    """The unit that a label such as "Days" names, as a key of `SECONDS_IN`."""
    name = (label or "").strip().casefold().removesuffix("s")
    return name if name in SECONDS_IN else None
