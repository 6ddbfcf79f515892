"""Options that several commands share."""

from typing import Annotated

from cyclopts import Parameter

Overrides = Annotated[
    tuple[str, ...],
    Parameter(
        name="--set",
        help="Override a scenario key, as in topology=star. Repeatable.",
        json_list=False,
        show_default=False,
    ),
]

Allowed = Annotated[
    tuple[str, ...],
    Parameter(
        name="--allow",
        help="Let this researcher have an exact answer from a replaced upload. Repeatable.",
        json_list=False,
        show_default=False,
    ),
]
