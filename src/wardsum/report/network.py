"""Who talked to whom: a diagram of the parties, and a table of their traffic."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from math import copysign, cos, hypot, sin, tau

from attrs import astuple, evolve, frozen

from wardsum.actors.trace import Entry, Traffic
from wardsum.report.canvas import Drawing
from wardsum.report.pages import render
from wardsum.report.parts import Plot
from wardsum.report.table import Cell, Table
from wardsum.report.wording import count
from wardsum.runtime.summary import Summary
from wardsum.text import listed, size

MOST_NODES = 8
"""Around a ring. Each side of a hub has half as many."""
_LONGEST_LABEL = 13
_WIDTH = 440
_CLEARANCE = 13


@frozen
class Node:
    names: tuple[str, ...]
    """Several, if there are too many parties to draw."""
    x: float
    y: float
    label_side: str
    """Where the name goes: left, right or above."""

    @property
    def label(self) -> str:
        name = self.names[0]
        if self.names[1:]:
            return f"{len(self.names)} more"
        return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 5]}…{name[-4:]}"


@frozen
class Arrow:
    start: tuple[float, float]
    end: tuple[float, float]
    middle: tuple[float, float]
    """Where its number of messages goes."""
    messages: int
    returns: bool
    """Whether messages went the other way too."""
    numbered: bool = True


@frozen
class Diagram:
    width: int
    height: int
    nodes: Sequence[Node]
    arrows: Sequence[Arrow]


def parties_figure(run: Summary, entries: Sequence[Entry]) -> Plot:
    caption = "Who sent messages to whom, and how many. Filled circles hold records."
    if run.dropped:
        caption += " A dashed one dropped out."
    drawing = Drawing(partial(render, "parties.svg", run=run, diagram=_diagram(run, entries)))
    return Plot("parties", caption, drawing)


def traffic_table(run: Summary) -> Table:
    rows = (
        [listed(names, 4), count(x.messages_sent), _bytes(x.bytes_sent), _bytes(x.bytes_received)]
        for names, x in _traffic(run)
    )
    return Table.of(
        "messages", "Traffic by party.", ["Party", "Messages", "Sent", "Received"], rows
    )


def _bytes(number: int) -> Cell:
    return Cell(size(number), bytes=number)


def _diagram(summary: Summary, entries: Sequence[Entry]) -> Diagram:
    """The topology's own links, and any other that carried a message."""
    names, hub = list(summary.roles), summary.topology.centre(summary.roles)
    if hub is None:
        height, nodes = _circle(names)
        links = list(pairwise([*names, names[0]]))
    else:
        height, nodes = _fan(hub, *_sides(summary, hub))
        links = [(hub, name) for name in names]
    node_of = {name: node for node in nodes for name in node.names}
    sent = Counter((node_of[each.sender], node_of[each.receiver]) for each in entries)
    veiled = set(_veiled(summary))
    arrows: dict[frozenset[Node], Arrow] = {}
    for one, other in [*sent, *((node_of[a], node_of[b]) for a, b in links)]:
        if one != other:
            arrow = _arrow(one, other, sent[one, other], sent[other, one], fanned=hub is not None)
            numbered = veiled.isdisjoint([*one.names, *other.names])
            arrows.setdefault(frozenset([one, other]), evolve(arrow, numbered=numbered))
    return Diagram(_WIDTH, height, nodes, list(arrows.values()))


def _veiled(summary: Summary) -> list[str]:
    """The owners whose traffic is shown only as a total, since an upload can tell its rows."""
    owners = [name for name, role in summary.roles.items() if role == "owner"]
    return owners if summary.guarded and len(owners) > 1 else []


def _grouped(names: Sequence[str], most: int) -> list[tuple[str, ...]]:
    singly: list[tuple[str, ...]] = [(name,) for name in names]
    if len(names) <= most:
        return singly
    return [*singly[: most - 2], tuple(names[most - 2 : -1]), singly[-1]]


def _circle(names: Sequence[str]) -> tuple[int, list[Node]]:
    """The diagram's height, and its nodes clockwise from the top."""
    groups, nodes = _grouped(names, MOST_NODES), []
    height = 150 if len(groups) <= 4 else 180
    for at, group in enumerate(groups):
        angle = tau * (at - (len(groups) % 2 == 0) / 2) / len(groups)
        x, y = 95 * sin(angle), -(height / 2 - 22) * cos(angle)
        side = "above" if abs(x) < 1 else "left" if x < 0 else "right"
        nodes.append(Node(group, _WIDTH / 2 + x, height / 2 + y + 4, side))
    return height, nodes


def _sides(summary: Summary, hub: str) -> tuple[Sequence[str], Sequence[str]]:
    """The parties to the hub's left and right: the data holders and the rest, if there is any."""
    holders = [name for name in summary.holders if name != hub]
    others = [name for name in summary.roles if name not in (hub, *holders)]
    half = (len(holders) + 1) // 2
    return (holders, others) if others else (holders[:half], holders[half:])


def _fan(hub: str, left: Sequence[str], right: Sequence[str]) -> tuple[int, list[Node]]:
    """The hub sits above the rest, to leave the way clear for messages that pass it by."""
    sides = {"left": _grouped(left, MOST_NODES // 2), "right": _grouped(right, MOST_NODES // 2)}
    height = 66 + 28 * max(2, *map(len, sides.values()))
    nodes = [Node((hub,), _WIDTH / 2, 28, "above")]
    for (side, groups), x in zip(sides.items(), (125, _WIDTH - 125), strict=True):
        for at, group in enumerate(groups):
            nodes.append(Node(group, x, 40 + (height - 40) * (at + 0.5) / len(groups), side))
    return height, nodes


def _arrow(one: Node, other: Node, there: int, back: int, *, fanned: bool) -> Arrow:
    across, down = other.x - one.x, other.y - one.y

    def along(share: float) -> tuple[float, float]:
        return round(one.x + share * across, 1), round(one.y + share * down, 1)

    clear = _CLEARANCE / hypot(across, down)
    middle = 0.5 + (copysign(0.12, down) if fanned and down else 0)  # away from the crowded hub
    return Arrow(along(clear), along(1 - clear), along(middle), there + back, bool(back))


def _traffic(summary: Summary) -> list[tuple[Sequence[str], Traffic]]:
    names = [name for name, each in summary.traffic.items() if any(astuple(each))]
    owners = tuple(name for name in _veiled(summary) if name in names)
    groups = _grouped([name for name in names if name not in owners], 2 * MOST_NODES)
    return [
        (group, Traffic(*map(sum, zip(*(astuple(summary.traffic[n]) for n in group), strict=True))))
        for group in [owners, *groups]
        if group
    ]
