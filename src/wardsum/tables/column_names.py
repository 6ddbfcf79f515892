"""Matching a file's column names to the study's, through `files.rename` and `files.positions`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from attrs import frozen

from wardsum.errors import did_you_mean
from wardsum.models.data.dictionary import fold_text
from wardsum.tables.grid import Row
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import first_few, quoted
from wardsum.text import plain

IN_MEMORY = "the data"
_SUGGESTIONS = 20


def in_words(name: str) -> str:
    """A column's name as lower-case words: "patient id" for PatientID or patient_id."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().casefold()


@frozen
class Wanted:
    """A column to find."""

    name: str
    recognises: Callable[[str], bool] | None = None
    """Whether a patient's row could hold a given cell here."""
    strict: bool = False
    """Whether any other cell is an error."""
    optional: bool = False
    """Whether a file may lack it."""


class ColumnNames:
    """The wanted columns, and the names under which a file may have them."""

    def __init__(self, wanted: Sequence[Wanted], options: FileOptions) -> None:
        self.wanted = {each.name: each for each in wanted}
        self.keys = {fold_text(each.name) for each in wanted if not each.optional}
        self._positions = options.positions
        self._renamed = {fold_text(old): new for old, new in options.rename.items()}

    def key(self, name: str) -> str:
        """A file's name for a column, renamed and folded."""
        key = fold_text(name)
        return fold_text(self._renamed[key]) if key in self._renamed else key

    def matches(self, row: Row) -> int:
        """How many of the wanted columns a row names."""
        return len(self.keys.intersection([*map(self.key, row), *map(fold_text, row)]))

    def locate(self, names: Row, where: str = "the header") -> tuple[dict[str, int], list[str]]:
        """The position of each wanted column among `names`, and why any has none."""
        renamed = [self._renamed.get(fold_text(name), name.strip()) for name in names]
        places, own_places = defaultdict(list), defaultdict(list)
        for at, name in enumerate(names):
            places[fold_text(renamed[at])].append(at)
            own_places[fold_text(name)].append(at)
        chosen = {fold_text(name): at - 1 for name, at in self._positions.items()}
        positions, problems = {}, list[str]()
        for name, wanted in self.wanted.items():
            key = fold_text(name)
            found = places[key] or (own_places[key] if wanted.recognises is None else [])
            # `b` and `B` are two columns only to a study that declares them both.
            found = [at for at in found if renamed[at] == name or renamed[at] not in self.wanted]
            choice = self._positions.get(name, chosen.get(key, -1) + 1) - 1
            if len(found) == 1 or choice in found:
                positions[name] = choice if choice in found else found[0]
                continue
            if not found and wanted.optional:
                continue
            if found:
                columns = first_few([at + 1 for at in found])
                example = f"{{ {quoted(name)} = {found[0] + 1} }}"
                problem = f"it appears more than once in {where}, as columns {columns}."
                advice = f" Choose one in files.positions, such as {example}."
            else:
                spare = (each for each in names if self.key(each) not in self.keys)
                hint = plain(did_you_mean(name, spare)) if len(problems) < _SUGGESTIONS else ""
                problem = f"it is missing from {where}{hint or '.'}"
                advice = " If the file has another name for it, give that in files.rename."
            # A program can rename or drop a column by itself.
            problems.append(
                f"column {quoted(name)}: {problem}{'' if where == IN_MEMORY else advice}"
            )
        return positions, problems
