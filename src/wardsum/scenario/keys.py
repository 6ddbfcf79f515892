"""The keys of a scenario file: a class for each table, and a field for each key.

A field is text, true or false, a Literal, another table, or `Annotated[type, reader]` with a
reader from `values`. A `required` field is None only once it has been reported as wrong.
"""

# ruff: noqa: RUF009  # `required` makes an attrs field, not a shared default

from fractions import Fraction
from typing import Annotated, Any, Literal, get_args

from attrs import Factory, frozen

from wardsum.actors.mailbox import DEFAULT_MAX_WAIT
from wardsum.crypto.paillier import DEFAULT_KEY_BITS, LARGEST_KEY_BITS, SMALLEST_KEY_BITS
from wardsum.models.data.dictionary import (
    MAX_CLASSES,
    MAX_FEATURES,
    MAX_LEVELS,
    Level,
    OutcomeKind,
    Shape,
    Transform,
)
from wardsum.models.data.exact import MAX_DECIMALS
from wardsum.models.data.recipe import DEFAULT_MIN_CELL
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Family
from wardsum.protocols.cloud.layouts import LAYOUTS
from wardsum.protocols.cloud.plan import Layout
from wardsum.protocols.sum.roster import FEWEST_HOSPITALS
from wardsum.releases.policies import RELEASES
from wardsum.releases.release import Release
from wardsum.scenario import values as v
from wardsum.scenario.settings import Role, Topology, Variant
from wardsum.scenario.structuring import required, tables_by_name, tables_in_order
from wardsum.scenario.topologies import TOPOLOGIES
from wardsum.transports.memory import DEFAULT_PATIENCE
from wardsum.transports.simulated import FaultKind

MAX_PARTIES = 1_000
MAX_ANALYSES = 50
MAX_PUBLISHED = 3

Spellings = Annotated[tuple[str, ...], v.list_of(v.spelling)]
Words = Annotated[str | None, v.text]
Reference = Any
"""A value that names classes, features or parties. `Place.resolve` reads it once they are known."""

_from_one = v.whole(1, 2**40)


@frozen(kw_only=True)
class Outcome:
    """`[outcome]`, or one of `[outcomes]`."""

    column: str | None = required("name the column to predict")
    type: OutcomeKind | None = None
    classes: Annotated[tuple[Level, ...] | None, v.levels(2, MAX_CLASSES)] = None
    positive: Annotated[str | None, v.spelling] = None
    time: Words = None
    horizon: Annotated[Fraction | None, v.factor] = None
    times: Annotated[tuple[Fraction, ...], v.rising] = ()
    entry: Words = None
    censor_at: Annotated[Fraction | None, v.factor] = None
    competing: Spellings = ()
    exposure: Words = None
    cap: Annotated[Fraction | None, v.number] = None
    transform: Transform | None = None
    decimals: Annotated[int | None, v.whole(0, MAX_DECIMALS)] = None
    missing: Spellings = ()
    label: Words = None
    unit: Words = None


@frozen(kw_only=True)
class Number:
    """A number's own keys. Each one given sets the field of that name in `dictionary.Number`."""

    cuts: Annotated[tuple[Fraction, ...] | None, v.rising] = None
    range: Annotated[tuple[Fraction, Fraction] | None, v.interval] = None
    bins: Annotated[int | None, v.whole(1, MAX_LEVELS)] = None
    shape: Shape | None = None
    decimals: Annotated[int | None, v.whole(0, MAX_DECIMALS)] = None
    knots: Annotated[tuple[Fraction, ...] | int | None, v.knots] = None
    limits: Annotated[tuple[Fraction, Fraction] | None, v.interval] = None
    cap: Annotated[Fraction | None, v.number] = None
    transform: Transform | None = None


@frozen(kw_only=True)
class Feature(Number):
    """`[features.NAME]`."""

    type: Literal["number", "category"] | None = required(("number", "category"))
    column: Words = None
    levels: Annotated[tuple[Level, ...], v.levels(1, MAX_LEVELS)] = ()
    missing: Spellings = ()
    label: Words = None
    unit: Words = None


@frozen(kw_only=True)
class Files:
    """`[files]`. Each key given sets the field of that name in `FileOptions`."""

    columns: Annotated[tuple[str, ...] | None, v.list_of(v.text)] = None
    missing: Spellings | None = None
    sheet: Annotated[str | None, v.spelling] = None
    rename: Annotated[dict[str, str] | None, v.table_of(v.text)] = None
    encoding: Annotated[str | None, v.encoding] = None
    separator: Annotated[str | None, v.separator] = None
    decimal: Literal[".", ","] | None = None
    header_row: Annotated[int | None, _from_one] = None
    skip_rows: Annotated[tuple[int, ...] | None, v.list_of(_from_one)] = None
    positions: Annotated[dict[str, int] | None, v.table_of(_from_one)] = None
    recode: Annotated[dict[str, dict[str, str]] | None, v.table_of(v.table_of(v.spelling))] = None
    scale: Annotated[dict[str, Fraction] | None, v.table_of(v.factor)] = None
    labelled: Annotated[dict[str, str] | None, v.table_of(v.one_of(["labels", "codes"]))] = None
    id: Annotated[tuple[str, ...] | None, v.one_or_more(v.text)] = None
    repeats: Literal["first", "last"] | None = None
    other_classes: Literal["refuse", "skip"] | None = None
    without_time: Literal["refuse", "skip"] | None = None


@frozen(kw_only=True)
class Holder(Files):
    """The keys that only a hospital or an owner has."""

    # A site's copy of the scenario need not say where the other sites keep their files.
    data: Annotated[str | None, v.path] = None
    count: Annotated[int | None, v.whole(1, MAX_PARTIES)] = None
    split_by: str | None = None
    split_into: Annotated[tuple[str, ...], v.list_of(v.spelling, MAX_PARTIES)] = ()


@frozen(kw_only=True)
class Party(Holder):
    """`[parties.NAME]`."""

    role: Role | None = required(get_args(Role))
    release: Annotated[Release | None, v.named(RELEASES)] = None
    where: Reference = None
    address: Annotated[tuple[str, int] | None, v.address] = None
    certificate: Annotated[str | None, v.path] = None
    scheduler: str | None = None
    proxy: Annotated[str | None, v.proxy] = None


@frozen(kw_only=True)
class PrivacyKeys:
    """`[privacy]`."""

    min_cell: Annotated[int, v.whole(1, 10_000)] = DEFAULT_MIN_CELL
    epsilon: Annotated[Fraction | None, v.between("0.0001", "10000")] = None
    budget: Annotated[Fraction | None, v.between("0.0001", "1e9")] = None
    publish: Reference = None


@frozen(kw_only=True)
class Validation:
    """`[validation]`."""

    folds: Annotated[int, v.whole(0, 20)] = 0
    by_site: bool = False


@frozen(kw_only=True)
class Cloud:
    """`[cloud]`."""

    layout: Annotated[Layout, v.named(LAYOUTS)] = Factory(lambda: LAYOUTS["strata"])
    release: Annotated[Release, v.named(RELEASES)] = Factory(lambda: RELEASES["model"])
    strata: Reference = None
    approved: Reference = None


@frozen(kw_only=True)
class Query:
    """`[query]`."""

    where: Reference = None


@frozen(kw_only=True)
class Paper:
    """`[paper]`."""

    mask_bound: Annotated[int, v.whole(1, 2**63 - 1)] = 2**16


@frozen(kw_only=True)
class Network:
    """`[network]`."""

    latency_ms: Annotated[Fraction, v.between("0", "60000")] = Fraction(25)
    megabits: Annotated[Fraction, v.between("0.001", "1e6")] = Fraction(100)
    patience: Annotated[Fraction, v.between("0.1", "86400")] = Fraction(DEFAULT_PATIENCE)
    max_wait: Annotated[Fraction, v.between("1", "1e8")] = Fraction(DEFAULT_MAX_WAIT)


@frozen(kw_only=True)
class Fault:
    """One of `[[faults]]`."""

    kind: FaultKind | None = required(get_args(FaultKind))
    party: Reference = required("name the party that it strikes")
    after_messages: Annotated[int, v.whole(0, 10**9)] = 0
    seconds: Annotated[Fraction | None, v.between("0", "1e6")] = None
    peers: Reference = None


@frozen(kw_only=True)
class Study:
    """The whole file, but for each model's own table, which `options` reads."""

    name: str = "Untitled study"
    model: Annotated[Family | None, v.named(FAMILIES)] = None
    topology: Annotated[Topology | None, v.named(TOPOLOGIES)] = required(TOPOLOGIES)
    variant: Variant = "hardened"
    key_bits: Annotated[int, v.whole(SMALLEST_KEY_BITS, LARGEST_KEY_BITS)] = DEFAULT_KEY_BITS
    insecure_keys: bool = False
    max_rows: Annotated[int, v.whole(1, 2**32 - 1)] = 10_000_000
    min_hospitals: Annotated[int | None, v.whole(FEWEST_HOSPITALS, MAX_PARTIES)] = None
    roster: Annotated[str, v.path] = "roster.pem"
    patient: Annotated[str | None, v.column] = None
    outcome: Outcome | None = None
    outcomes: Annotated[dict[str, Outcome], tables_by_name(Outcome, MAX_ANALYSES)] = Factory(dict)
    features: Annotated[dict[str, Feature], tables_by_name(Feature, MAX_FEATURES)] = Factory(dict)
    analyses: Reference = None
    files: Files = Files()
    parties: Annotated[dict[str, Party], tables_by_name(Party, MAX_PARTIES)] = Factory(dict)
    privacy: PrivacyKeys = PrivacyKeys()
    validation: Validation = Validation()
    cloud: Cloud = Factory(Cloud)
    query: Query = Query()
    paper: Paper = Paper()
    network: Network = Network()
    faults: Annotated[list[Fault], tables_in_order(Fault, 1000)] = Factory(list)
