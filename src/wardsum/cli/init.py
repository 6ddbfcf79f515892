"""`wardsum init`."""

import sys
from pathlib import Path
from typing import Unpack

from wardsum.cli.options import ScoringFlags, naming_options, scoring_options
from wardsum.errors import InputError


def init(
    data: Path,
    *,
    outcome: str,
    exposure: str | None = None,
    model: str | None = None,
    time: str | None = None,
    site: str | None = None,
    **flags: Unpack[ScoringFlags],
) -> None:
    """Print a draft scenario for a data file.

    Save it in the current folder, as in `wardsum init patients.csv --outcome died > study.toml`,
    then check its guesses. Each option for reading the file sets the `files` key of the same name.

    Parameters
    ----------
    data
        A text table or a workbook.
    outcome
        The column to predict. For survival, it is the status that says how follow-up ended.
    exposure
        The treatment or risk factor whose effect you want. The draft is then a plan of Table 1,
        the crude effect and the adjusted effect.
    model
        The model, such as logistic, linear, poisson, ordinal or cox. By default it is guessed.
    time
        The column of follow-up, for Cox regression or for a count's rate. "" says there is none.
    site
        The column that says at which site each patient is. "" says there is none.
    """
    from wardsum.drafting.draft import PUBLIC_REMINDER, draft_scenario
    from wardsum.drafting.special_columns import Hints
    from wardsum.models.families import FAMILIES
    from wardsum.models.model_format import StudyFiles
    from wardsum.models.regression.family import RegressionFamily

    if model is not None and model not in FAMILIES:
        raise InputError(f"--model takes one of {', '.join(FAMILIES)}; got {model[:80]!r}")
    if exposure and model and not isinstance(FAMILIES[model], RegressionFamily):
        raise InputError(f"--exposure asks for an effect, which --model {model} does not estimate")
    options = scoring_options(flags, StudyFiles())
    try:
        draft = draft_scenario(data, outcome, options, Hints(model, time, site, exposure))
    except InputError as error:
        raise InputError(naming_options(str(error), ScoringFlags)) from None
    # TOML is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(draft.text.encode())
    sys.stdout.flush()
    # The draft is usually sent to a file, where what it leaves out could go unread.
    print(*draft.cautions, PUBLIC_REMINDER, sep="\n", file=sys.stderr)
