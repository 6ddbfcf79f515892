"""The three kinds of outcome: a class, a number, and a time to an event.

Each is a `dictionary.Outcome`, which says what their members mean.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import ClassVar

from attrs import evolve, field, frozen

from wardsum.errors import Withheld
from wardsum.models.data.dictionary import (
    Label,
    Level,
    Measure,
    Number,
    OutcomeKind,
    Transform,
    are_spelt,
)
from wardsum.models.data.exact import DEFAULT_DECIMALS, MAX_DECIMALS, exact_text
from wardsum.text import listed

KINDS_IN_WORDS: dict[OutcomeKind, str] = {
    "class": "a class",
    "number": "a number",
    "time": "a time to an event",
}


@frozen
class ClassOutcome:
    """One of a few declared classes, such as died and survived. They are its groups."""

    kind: ClassVar[OutcomeKind] = "class"

    column: str
    classes: tuple[Level, ...]
    positive: str | None = None
    missing: tuple[str, ...] = ()
    label: Label = field(default=Label(), eq=False)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(level.name for level in self.classes)

    @property
    def measures(self) -> tuple[Measure, ...]:
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *(each.number.name for each in self.measures))

    @property
    def description(self) -> str:
        positive = f", and {self.positive} as positive" if self.positive else ""
        return f"the classes {listed(self.names)}{positive}"

    def as_count(self) -> "ClassOutcome":
        return self

    def has_two_groups(self, *, wanted: bool) -> bool:
        return wanted

    def require_enough(self, sizes: Sequence[int]) -> None:
        require_two_classes(sizes)

    def flaws(self) -> Iterator[str]:
        if self.positive not in (None, *self.names):
            yield "positive"
        if not are_spelt(self.classes):
            yield "classes"


@frozen(kw_only=True)
class TimeOutcome(ClassOutcome):
    """A time of follow-up, and a class that says how it ended.

    The positive class is the event. Any other class is censoring, unless it is `competing`. Its two
    groups are the patients with the event, and all the others.
    """

    kind: ClassVar[OutcomeKind] = "time"

    time: str
    """The column of follow-up."""
    horizon: Fraction
    """Curves end here, and a risk is by this time."""
    unit: str | None = None
    decimals: int = DEFAULT_DECIMALS
    entry: str | None = None
    """The column of the time after which a row is at risk. Without one, it is from the start."""
    censor_at: Fraction | None = None
    """Any longer follow-up is censored at this time, as it is read."""
    competing: tuple[str, ...] = ()
    """The classes that prevent the event, as death prevents a relapse."""

    @property
    def censoring(self) -> tuple[str, ...]:
        """The classes after which the event could still happen."""
        return tuple(name for name in self.names if name not in (self.positive, *self.competing))

    @property
    def measures(self) -> tuple[Measure, ...]:
        # `missing` is for the status alone: where 9 means "unknown", nine days are still a time.
        number = Number(self.time, decimals=self.decimals, label=Label(unit=self.unit))
        if self.entry is None:
            return (Measure("time", number),)
        return Measure("time", number), Measure("entry", evolve(number, name=self.entry))

    @property
    def description(self) -> str:
        horizon = f"{exact_text(self.horizon)} {self.unit or ''}".strip()
        keys = [f"a horizon of {horizon}"]
        keys += [f'entry = "{self.entry}"'] if self.entry else []
        keys += [f"censor_at = {exact_text(self.censor_at)}"] if self.censor_at else []
        keys += [f"{listed(self.competing)} competing"] if self.competing else []
        return f"a time to an event, with {', '.join(keys)}, {super().description}"

    def has_two_groups(self, *, wanted: bool) -> bool:
        return True

    def require_enough(self, sizes: Sequence[int]) -> None:
        _, events = sizes
        if events < 1:
            raise Withheld(
                "the pooled data holds no event, so there is nothing to estimate; check "
                "outcome.classes and outcome.positive against the data"
            )

    def flaws(self) -> Iterator[str]:
        yield from super().flaws()
        if self.positive is None:
            yield "positive"
        if self.horizon <= 0:
            yield "horizon"
        if not {*self.competing} <= {*self.names} - {self.positive}:
            yield "competing"
        if self.censor_at is not None and not (self.censoring and self.horizon <= self.censor_at):
            yield "censor_at"
        if not 0 <= self.decimals <= MAX_DECIMALS:
            yield "decimals"


@frozen
class NumberOutcome:
    """A measurement or a count, such as a length of stay. All its patients are one group."""

    kind: ClassVar[OutcomeKind] = "number"
    classes: ClassVar[tuple[Level, ...]] = ()
    positive: ClassVar[None] = None
    names: ClassVar[tuple[str, ...]] = ("all patients",)

    column: str
    exposure: str | None = None
    """The column that says for how long each patient's count was taken."""
    missing: tuple[str, ...] = ()
    decimals: int = DEFAULT_DECIMALS
    is_count: bool = False
    cap: Fraction | None = None
    transform: Transform | None = None
    """These two are as for a feature."""
    label: Label = field(default=Label(), eq=False)

    @property
    def measures(self) -> tuple[Measure, ...]:
        number = Number(
            self.column,
            decimals=self.decimals,
            missing=self.missing,
            cap=self.cap,
            transform=self.transform,
            label=self.label,
        )
        value = Measure("count" if self.is_count else "value", number)
        if self.exposure is None:
            return (value,)
        return value, Measure("exposure", Number(self.exposure))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(each.number.name for each in self.measures)

    @property
    def description(self) -> str:
        parts = [f"{'an' if self.exposure else 'no'} exposure"]
        parts += [] if self.cap is None else [f"cap = {exact_text(self.cap)}"]
        parts += [f'transform = "{self.transform}"'] if self.transform else []
        return f"a number as its outcome, with {listed(parts)}"

    def as_count(self) -> "NumberOutcome":
        # With fewer decimals, a count of 2.5 could be rounded to a whole number and pass.
        return evolve(self, is_count=True, decimals=DEFAULT_DECIMALS)

    def has_two_groups(self, *, wanted: bool) -> bool:
        return False

    def require_enough(self, sizes: Sequence[int]) -> None:
        if sum(sizes) < 2:
            raise Withheld(
                "the pooled data holds fewer than two patients with an outcome, so there is "
                "nothing to estimate; check outcome.column and outcome.missing against the data"
            )

    def flaws(self) -> Iterator[str]:
        if not 0 <= self.decimals <= MAX_DECIMALS:
            yield "decimals"


ANY_OUTCOME = ClassOutcome("", (Level("patients", ("patients",)),))
"""The outcome of a site's own table in a plan. That table counts the rows with any outcome."""


def require_two_classes(class_counts: Sequence[int]) -> None:
    """Raise Withheld unless two classes have patients."""
    if sum(count > 0 for count in class_counts) < 2:
        raise Withheld(
            "the pooled data holds fewer than two classes, so there is nothing to tell apart; "
            "check outcome.classes against the data"
        )
