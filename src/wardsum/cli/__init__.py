"""The `wardsum` command. Each command imports what it needs, so that the others start quickly."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from wardsum.cli import streams
from wardsum.errors import WardsumError
from wardsum.version import RELEASE

COMMANDS = (
    "examples",
    "init",
    "check",
    "run",
    "report",
    "predict",
    "validate",
    "trace",
    "audit",
    "enrol",
    "roster",
    "party",
)
"""Each is the function of that name, in the module of that name."""

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
"""At Python's 700, an audit spends a fifth of its time looking for cycles among live objects."""
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. A command that returns a number sets the exit status."""
    streams.prepare()
    with streams.expendable("stderr"):
        return _run_command(arguments)


def _run_command(arguments: Sequence[str] | None) -> int:
    from importlib import import_module

    from cyclopts import App, CycloptsError, Parameter

    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # a last search for cycles would only delay the exit
    # A regression's products are small, and numpy's threads only get in the parties' way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Jupyter passes on a backend that only its own Python has. The report needs none.
    os.environ.pop("MPLBACKEND", None)
    app = App(
        name="wardsum",
        version=RELEASE,
        help="Analyse the patients of several hospitals without pooling their records.",
        default_parameter=Parameter(negative=()),
        help_format="markdown",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for order, name in enumerate(COMMANDS):
        app.command(getattr(import_module(f"wardsum.cli.{name}"), name), sort_key=order)
    try:
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error}\nSee wardsum --help.", 2)
    except WardsumError as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    except OSError as error:  # a closed pipe or a full disk
        streams.abandon(sys.stdout)
        return _BROKEN_PIPE if isinstance(error, BrokenPipeError) else _fail(str(error), 3)
    except UnicodeEncodeError:  # such as a file's name, under an ASCII locale
        return _fail("a name has letters that this locale lacks; set PYTHONUTF8=1", 2)
    except MemoryError:
        return _fail("this machine ran out of memory", 3)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _fail(_own_fault(error), 3)
    return status or 0


def _own_fault(error: BaseException) -> str:
    """Where it happened, without its text, which could quote a patient's value."""
    from traceback import extract_tb

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    place = extract_tb(error.__traceback__)[-1]
    return (
        f"an unexpected {type(error).__name__} in {place.name} ({Path(place.filename).name}, line "
        f"{place.lineno}). This is a fault in wardsum or its installation, and not in another "
        "party. For the details, run the command again as python -X dev -m wardsum"
    )


def _fail(text: str, status: int) -> int:
    from wardsum.text import plain

    print(f"wardsum: {plain(text, lines=True)}", file=sys.stderr)
    return status
