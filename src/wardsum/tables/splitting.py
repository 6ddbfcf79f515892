"""The column that says which site each row of a shared file belongs to."""

from collections.abc import Iterable
from decimal import Decimal
from unicodedata import normalize

from wardsum.models.data.dictionary import Level, match_key
from wardsum.models.data.records import Value
from wardsum.tables.cells import LevelCells
from wardsum.tables.options import FileOptions, Split
from wardsum.tables.problems import Cause, quoted


class SiteCells(LevelCells):
    """Reads a cell as the position of its site. Every patient must have one."""

    def __init__(self, split: Split, options: FileOptions) -> None:
        key = f"parties.{split.entry}"
        unlisted = Cause("not one of the study's sites", f"List every site in {key}.split_into.")
        sites = [Level(value, (value,)) for value in split.values]
        super().__init__(split.column, sites, (), options, unlisted)
        self._lists_codes = options.labelled.get(split.column) == "codes"
        self._no_site = Cause(
            "a patient with no site",
            f"Correct it, or give such patients a site in {key}.recode, such as "
            f'{{ {quoted(split.column)} = {{ "" = "unknown" }} }}.',
        )

    def parse(self, cell: str) -> Value | Cause:
        site = super().parse(cell)
        return self._no_site if site is None else site

    def sites_among(self, cells: Iterable[str]) -> dict[str | Decimal, str]:
        """A spelling for each site that the cells name, by the key that its spellings share."""
        sites = {}
        for cell in sorted(cells, reverse=True):
            if self.parse(cell) is not self._no_site:
                spelling = getattr(cell, "code", cell) if self._lists_codes else cell
                text = normalize("NFC", " ".join(self.recoded(spelling).split()))
                key = match_key(text)
                is_short_number = isinstance(key, Decimal) and abs(key.adjusted()) < 20
                sites[key] = f"{Decimal(key).normalize():f}" if is_short_number else text
        return sites
