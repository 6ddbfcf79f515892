"""A paragraph for a manuscript's methods, from the sentences that the other sections bring."""

from collections.abc import Iterator, Sequence

from wardsum.report.parts import Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.runtime.folder import REPORT_PARTS
from wardsum.runtime.summary import Summary


def methods_paragraph(files: RunFiles, sections: Sequence[Section]) -> str:
    sentences = [sentence for section in sections for sentence in section.methods]
    return " ".join(filter(None, [*sentences, *_closing(files.run)]))


def methods_section(paragraph: str) -> Section:
    note = (
        f"The folder “{REPORT_PARTS}”, beside this page, has this paragraph as text, each table as "
        "CSV and each figure as SVG."
    )
    return Section("Methods, for a manuscript", [Text("methods", paragraph), Text("note", note)])


def _closing(run: Summary) -> Iterator[str]:
    yield _privacy(run)
    if run.guarded:
        yield f"Values were merged or withheld where a count would be from 1 to {run.min_cell - 1}."
    if run.epsilon:
        yield f"Every count was given noise, for differential privacy with ε = {run.epsilon:g}."
    when = f" on {run.date}" if run.date else ""
    yield f"We used wardsum {run.version}{when} (study fingerprint {run.fingerprint})."


def _privacy(run: Summary) -> str:
    is_one_site = len(run.parties) == 1
    if not run.key_bits:
        return f"The records were analysed{'' if is_one_site else ' together,'} without encryption."
    if run.variant != "hardened":
        return "The analysis used a published protocol that is known to leak."
    keys = f"{run.topology.phrase}, with {run.key_bits}-bit Paillier keys"
    if is_one_site:
        return f"The site's results reached the researcher encrypted, {keys}."
    return f"The records were not pooled. Their totals were found by secure computation {keys}."
