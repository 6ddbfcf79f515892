"""Linear span: is some combination of the inputs a linear function of the view alone?

Each number in a view is a column, with an entry for each run on random inputs. A combination of
inputs leaks if the view's columns span it and the ideal's do not. This cannot see a leak that is
not linear, or a mask that is merely short.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import product, zip_longest

from attrs import evolve
from gmpy2 import is_prime

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.coalitions import against_one
from wardsum.audit.evidence.derivation import TEST_PRIME
from wardsum.audit.evidence.observations import Spot, known_masks, numbers
from wardsum.audit.experiments.cut_down import HIGH, LOW, Patient
from wardsum.audit.experiments.reruns import Reruns
from wardsum.audit.findings import Coalition, Coverage, Doubt, Finding, Remark, leak
from wardsum.audit.scope import Scope
from wardsum.text import listed

Column = Sequence[int]

_SPARE_RUNS = 12
"""Beyond the number of columns. A chance relation is then rare, even modulo 2."""
_CONFIRMING_RUNS = 60
_CHOICES = (
    (Patient(0, 0, LOW), Patient(1, 1, HIGH)),
    (Patient(1, 2, HIGH), Patient(1, 0, HIGH)),
)
"""An input is how many of a holder's added patients are of the first sort and not the second."""
_ADDED = 5
_LARGE_PRIME = 2**89 - 1
_TEST_MESSAGES = ("MaskedCounts", "BlindedSlots")


def linear_span(scope: Scope) -> Iterator[Remark]:
    reruns = scope.reruns
    experiment = _Experiment(reruns)
    control = against_one(reruns.scenario, reruns.scenario.holders)
    runs = experiment.runs
    if not any(experiment.relations(control, runs, with_output=False)):
        yield Doubt("The linear span missed its positive control.")
    for members in scope.stand_ins:
        for modulus, window in experiment.relations(members, runs):
            if finding := experiment.confirm(members, runs + _CONFIRMING_RUNS, modulus, window):
                yield scope.from_trial(experiment.rerun(0), finding)
                break
    yield Coverage(
        f"{runs} runs of {reruns} on random inputs, for {len(scope.stand_ins)} of the "
        "coalitions; modulo a factor of the key, any public prime, 2 and 3."
    )


class Basis:
    """Gaussian elimination modulo a prime. Entries past `length` are carried along."""

    def __init__(self, modulus: int, length: int, columns: Sequence[Column] = ()) -> None:
        self._modulus = modulus
        self._length = length
        self.rows: list[tuple[int, Column]] = []
        for column in columns:
            self.add(column)

    def add(self, column: Column) -> Column | None:
        """None if the column is new. If not, what is left of its carried entries."""
        modulus = self._modulus
        for pivot, row in self.rows:
            if factor := column[pivot] % modulus:
                column = [x - factor * y for x, y in zip(column, row, strict=True)]
        column = [x % modulus for x in column]
        for pivot, entry in enumerate(column[: self._length]):
            if entry:
                inverse = pow(entry, -1, modulus)
                self.rows.append((pivot, [x * inverse % modulus for x in column]))
                return None
        return column[self._length :]


class _Experiment:
    def __init__(self, reruns: Reruns) -> None:
        self._reruns = reruns
        self._names = list(product(reruns.scenario.holders, range(len(_CHOICES))))
        self.runs = 2 * _SPARE_RUNS + 4 * len(self._names)
        """Enough for the inputs, and for all that the holders put in one position of a sum."""
        self._seen: dict[tuple[Coalition, int], dict[Spot, int]] = {}

    def inputs(self, run: int) -> list[int]:
        return random.Random(run).choices(range(_ADDED + 1), k=len(self._names))

    def rerun(self, run: int) -> AuditedRun:
        world = dict(self._reruns.base)
        for (name, choice), count in zip(self._names, self.inputs(run), strict=True):
            one, other = _CHOICES[choice]
            world[name] = [*[one] * count, *[other] * (_ADDED - count), *world[name]]
        return self._reruns.run(world, run)

    def seen(self, members: Coalition, run: int) -> Mapping[Spot, int]:
        if (members, run) not in self._seen:
            view = self.rerun(run).view(members)
            self._seen[members, run] = numbers(view) | known_masks(view)
        return self._seen[members, run]

    def relations(
        self, members: Coalition, runs: int, *, with_output: bool = True
    ) -> Iterator[tuple[int, list[Spot]]]:
        """Each modulus, and part of the view, that seems to span more than the ideal does."""
        seen = [self.seen(members, run) for run in range(runs)]
        spots = [spot for spot in seen[0] if len({each.get(spot) for each in seen}) > 1]
        # A wide view is taken a part at a time. Like positions in all its messages stay together.
        spots.sort(key=lambda spot: [step for step in spot.path if isinstance(step, int)])
        given, inputs = self._given(members, runs, with_output), self._inputs(runs)
        for modulus in self._moduli(seen):
            hidden = list(_beyond(given, inputs, modulus, runs).values())
            # The values of a blind test mean something only modulo its own prime.
            in_tests = modulus == TEST_PRIME
            rest = (x for x in spots if hidden and (x.place.kind in _TEST_MESSAGES) == in_tests)
            while True:
                basis, window = Basis(modulus, runs, given), []
                for spot in rest:
                    if basis.add([each.get(spot, 0) for each in seen]) is None:
                        window.append(spot)
                    if len(basis.rows) + len(hidden) + _SPARE_RUNS >= runs:
                        break
                if not window:
                    break
                if any(basis.add(column) is not None for column in hidden):
                    yield modulus, window

    def confirm(
        self, members: Coalition, runs: int, modulus: int, window: Sequence[Spot]
    ) -> Finding | None:
        """Find the relation again in more runs, and then predict one that it was not fitted to."""
        given, inputs = self._given(members, runs + 1, True), self._inputs(runs + 1)
        seen = [[self.seen(members, run).get(at, 0) for run in range(runs + 1)] for at in window]
        blank = [0] * len(inputs)
        basis = Basis(modulus, runs, [[*column, *blank] for column in (*given, *seen)])
        for at, column in _beyond(given, inputs, modulus, runs).items():
            tag = [int(each == at) for each in range(len(inputs))]
            if (left := basis.add([*column[:runs], 0, *tag])) is None:
                continue
            recovered, weights = -left[0] % modulus, left[1:]
            truth = sum(map(int.__mul__, weights, self.inputs(runs))) % modulus
            if recovered == truth:
                used = [name for (name, _), x in zip(self._names, weights, strict=True) if x]
                view = self.rerun(0).view(members)
                return leak(
                    members,
                    f"A linear function of the table of {listed(list(dict.fromkeys(used)))}.",
                    sorted({at for spot in window for at in spot.message_in(view)}),
                    recovered=recovered,
                    truth=truth,
                    how=f"fitted a linear relation to {runs} runs, and predicted another",
                    modulus=modulus,
                )
        return None

    def _inputs(self, runs: int) -> list[Column]:
        return list(zip(*map(self.inputs, range(runs)), strict=True))

    def _given(self, members: Coalition, runs: int, with_output: bool) -> list[Column]:
        ideals = [self.rerun(run).ideal(members) for run in range(runs)]
        rows = [
            [1, *(x if with_output else evolve(x, answers=(), facts=())).numbers()] for x in ideals
        ]
        inputs = zip(self._names, self._inputs(runs), strict=True)
        own = [column for (name, _), column in inputs if name in members]
        return list(dict.fromkeys([*zip_longest(*rows, fillvalue=0), *own]))

    def _moduli(self, seen: Sequence[Mapping[Spot, int]]) -> list[int]:
        recording = self.rerun(0).recording
        factors = [int(key.p) for keys in recording.keys.values() for key in keys]
        public = {value for spot, value in seen[0].items() if value == seen[1].get(spot)}
        public |= {draw.bound for draws in recording.draws.values() for draw in draws}
        primes = sorted(each for each in public if each > 2**8 and is_prime(each))
        return list(dict.fromkeys([*primes, (factors or [_LARGE_PRIME])[0], 2, 3, TEST_PRIME]))


def _beyond(
    given: Sequence[Column], inputs: Sequence[Column], modulus: int, runs: int
) -> dict[int, Column]:
    """As many of the inputs, by position, as are independent of what is given."""
    basis = Basis(modulus, runs, given)
    return {at: column for at, column in enumerate(inputs) if basis.add(column) is None}
