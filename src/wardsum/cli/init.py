"""`wardsum init`."""

import sys
from pathlib import Path
from typing import Unpack

from wardsum.cli.options import ScoringFlags, naming_options, scoring_options
from wardsum.errors import InputError


def init(data: Path, *, outcome: str, **flags: Unpack[ScoringFlags]) -> None:
    """Print a draft scenario for a data file.

    Save it in the current folder, as in `wardsum init patients.csv --outcome died > study.toml`,
    then check its guesses. Each option for reading the file sets the `files` key of the same name.

    Parameters
    ----------
    data
        A text table or a workbook.
    outcome
        The column to predict.
    """
    from wardsum.drafting.draft import PUBLIC_REMINDER, draft_scenario
    from wardsum.models.model_format import StudyFiles

    options = scoring_options(flags, StudyFiles())
    try:
        draft = draft_scenario(data, outcome, options)
    except InputError as error:
        raise InputError(naming_options(str(error), ScoringFlags)) from None
    # TOML is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(draft.text.encode())
    sys.stdout.flush()
    # The draft is usually sent to a file, where what it leaves out could go unread.
    print(*draft.cautions, PUBLIC_REMINDER, sep="\n", file=sys.stderr)
