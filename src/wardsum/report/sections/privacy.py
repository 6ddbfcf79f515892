"""Who learned what, and the messages by which they did."""

from collections.abc import Iterator

from wardsum.report.network import parties_figure, traffic_table
from wardsum.report.parts import Block, Items, Pair, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Table
from wardsum.runtime.summary import Summary
from wardsum.text import counted, size


def who_learned_what(files: RunFiles) -> Iterator[Section]:
    yield Section("Who learned what", list(_statement(files.run)))


def messages(files: RunFiles) -> Iterator[Section]:
    run = files.run
    entries = files.trace.entries
    if not run.key_bits:
        return
    is_own = run.transport == "tls" and all(
        run.recipient in (x.sender, x.receiver) for x in entries
    )
    text = (
        f"{f'{run.recipient} sent or received' if is_own else 'The parties sent'} "
        f"{counted(len(entries), 'message')} ({size(sum(each.bytes for each in entries))}) in "
        f"{run.timings.protocol:.1f} seconds."
    )
    cut = Text("strong", "The trace is cut short, so some are missing.")
    both = Pair(parties_figure(run, entries), traffic_table(run))
    yield Section("Messages", [text, None if files.trace.complete else cut, both])


def _statement(run: Summary) -> Iterator[Block]:
    if not run.key_bits:
        yield "Whoever ran this study could read every row of every file. No messages were sent."
        return
    privacy = run.privacy
    if run.variant != "hardened":
        yield Text("strong", "This is what the protocol's paper claims. The protocol leaks more.")
    if privacy:
        yield from (Text("heading", "What leaves each site"), privacy.leaves_a_site)
    seen = ([each.who, each.learns] for each in run.declared_outputs)
    yield Table.of("who-saw-what", "Who sees which totals.", ["Who", "Sees"], seen, "prose")
    if run.recipient not in run.holders:
        yield Text(
            "note", f"This page shows the {run.release.name}, as released to {run.recipient}."
        )
    if privacy:
        smallest = f" In this run the smallest count was {run.smallest_count or 0:,}."
        yield Text("heading", "Small counts")
        yield privacy.smallest_group + (smallest if run.smallest_count else "")
        yield from (Text("heading", "What remains possible"), Items(privacy.remains_possible))
