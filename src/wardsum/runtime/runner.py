"""Running every party of a study in this process."""

import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Literal

import trio
from attrs import frozen

from wardsum.actors.compute import Compute, Inline, Threads
from wardsum.actors.mailbox import Mailbox
from wardsum.actors.party import Observer, Party
from wardsum.actors.trace import Recorder, Trace
from wardsum.crypto.identity import Identity
from wardsum.crypto.noise import require_opendp
from wardsum.crypto.randomness import Randomness
from wardsum.errors import InputError, Refused, RunFailed, WardsumError, Withheld
from wardsum.models.records import Table
from wardsum.protocols.cloud.cohorts import check_cohort
from wardsum.runtime import wiring
from wardsum.runtime.analysis import Local, PartyResult, RoleFunction
from wardsum.runtime.cloud_plan import cloud_plan, where
from wardsum.runtime.plaintext import pool_in_the_clear
from wardsum.runtime.result import Result, Timings
from wardsum.runtime.sites import Site, open_sites
from wardsum.runtime.state import State
from wardsum.runtime.workers import workers_of
from wardsum.scenario.settings import Scenario
from wardsum.transports.memory import MemoryLink, MemoryNetwork
from wardsum.transports.simulated import Crashed, SimulatedLink, SimulatedNetwork, virtual_clock

_NO_LEDGER = "without --state no budget is kept, so each run draws new noise and spends ε again"


@frozen(kw_only=True)
class RunOptions:
    transport: Literal["memory", "simulated", "tls", "plaintext"] = "memory"
    seed: int | None = None
    """Repeats a simulated run. Its keys follow from the seed, so they protect nothing."""
    full_trace: bool = False
    state: Path | None = None
    """A folder in which the parties remember uploads, budgets and rosters from run to run."""
    allowed: tuple[str, ...] = ()
    observer: Observer = Observer()  # noqa: RUF009
    play: RoleFunction = wiring.play
    """Stands in for the built-in protocols."""


def attempt(
    scenario: Scenario, options: RunOptions, data: Mapping[str, Table] | None = None
) -> Result:
    """Raises on bad input, before any message. A later failure is in the result, with its trace."""
    check_options(scenario, options)
    if options.transport != "plaintext":
        check_questions(scenario, options.allowed)
    if scenario.epsilon and not options.state and options.transport != "plaintext":
        options.observer.note("privacy", _NO_LEDGER)
    simulated, started = options.transport == "simulated", time.perf_counter()
    seed = secrets.randbelow(10**9) if simulated and options.seed is None else options.seed
    trace = new_trace(scenario, options.transport, full=options.full_trace)
    names = list(scenario.parties)
    with ExitStack() as stack:
        sites = stack.enter_context(
            open_sites(scenario, names, options.observer, data, keep_rows=trace.full)
        )
        read = time.perf_counter()
        if options.transport == "plaintext":
            takings, failure = trio.run(pool_in_the_clear, scenario, sites), None
        else:
            local: Compute = Inline() if simulated else Threads()
            workers = {
                name: local if simulated else stack.enter_context(workers_of(scenario, name, local))
                for name in names
            }
            run = _Run(scenario, options, seed, sites, workers, trace)
            try:
                trio.run(run.all_parties, clock=virtual_clock() if simulated else None)
            except BaseExceptionGroup as group:
                raise sole_cause(group) from None
            takings = {name: run.takings[name] for name in names if name in run.takings}
            failure = first_cause(scenario, takings, run.failures)
    network = (
        max((entry.received or 0 for entry in trace.entries), default=0) if simulated else None
    )
    timings = Timings(read - started, time.perf_counter() - read, network)
    return Result(scenario, options.transport, seed, takings, failure, trace, timings)


def check_options(scenario: Scenario, options: RunOptions) -> None:
    if options.transport != "simulated":
        if options.seed is not None:
            raise InputError("--seed needs --transport simulated: real runs draw real secrets")
        if scenario.faults and options.transport != "plaintext":
            raise InputError("the scenario has [[faults]], which need --transport simulated")
    if options.transport == "plaintext" and (options.full_trace or options.state):
        raise InputError("--plaintext has no parties, so it has no trace and keeps no state")


def check_questions(scenario: Scenario, allowed: Sequence[str] = ()) -> None:
    """Refuse at once what the cloud would refuse only after every upload."""
    if scenario.epsilon:
        require_opendp()
    check_allowed(scenario, allowed)
    for name in scenario.named("researcher"):
        for cohort in filter(None, scenario.parties[name].cohorts):
            check_cohort(cloud_plan(scenario), where(cohort))


def check_allowed(scenario: Scenario, allowed: Sequence[str]) -> None:
    if strangers := set(allowed) - set(scenario.named("researcher")):
        raise InputError(f"--allow takes a researcher's name, not {', '.join(sorted(strangers))}")


def new_trace(scenario: Scenario, transport: str, *, full: bool = False) -> Trace:
    about: dict[str, Any] = {
        "study": scenario.name,
        "fingerprint": scenario.fingerprint.hex(),
        "topology": scenario.topology,
        "variant": scenario.variant,
        "transport": transport,
        "parties": {name: party.role for name, party in scenario.parties.items()},
    }
    if full:
        about["scenario"] = {"text": scenario.source.text, "set": scenario.source.overrides}
    return Trace(about, full)


def parting_reason(name: str, error: WardsumError) -> str | None:
    """Why a party is leaving, in words that are safe to tell the others, if there are any."""
    if isinstance(error, Withheld):
        return None
    if isinstance(error, Refused | RunFailed):
        return str(error)
    return f"{name} stopped on a problem with its own files"


def first_cause(
    scenario: Scenario, takings: Mapping[str, PartyResult], failures: Mapping[str, WardsumError]
) -> WardsumError | None:
    """None if the study has its result. `failures` are in the order in which they happened."""
    if scenario.topology == "cloud":
        unserved = [name for name in scenario.named("researcher") if name not in takings]
    else:
        unserved = [] if any(each.analyses for each in takings.values()) else list(scenario.holders)
    if not unserved:
        return None
    # A party that is cut off blames the others, so their account comes first.
    cut_off = {fault.party for fault in scenario.faults}
    ordered = sorted(failures, key=lambda name: name in cut_off)
    refusals = [failures[name] for name in ordered if isinstance(failures[name], InputError)]
    causes = [*refusals, *map(failures.__getitem__, ordered)]
    return causes[0] if causes else RunFailed(f"{', '.join(unserved)} crashed")


def sole_cause(group: BaseExceptionGroup[BaseException]) -> BaseException:
    """Ctrl-C, or a bug in one party, as itself and not wrapped in trio's groups."""
    if group.subgroup(KeyboardInterrupt):
        return KeyboardInterrupt()
    first, *others = group.exceptions
    if others:
        return group
    return sole_cause(first) if isinstance(first, BaseExceptionGroup) else first


class _Run:
    def __init__(
        self,
        scenario: Scenario,
        options: RunOptions,
        seed: int | None,
        sites: Mapping[str, Site],
        workers: Mapping[str, Compute],
        trace: Trace,
    ) -> None:
        self.takings: dict[str, PartyResult] = {}
        self.failures: dict[str, WardsumError] = {}
        self._scenario = scenario
        self._options = options
        self._seed = seed
        self._sites = sites
        self._workers = workers
        self._trace = trace

    async def all_parties(self) -> None:
        scenario, options, seed = self._scenario, self._options, self._seed
        started = trio.current_time()
        recorder = Recorder(self._trace, lambda: trio.current_time() - started)
        states = {name: State(options.state / name) for name in scenario.parties if options.state}
        random = {
            name: Randomness(
                None if seed is None else f"{seed} {name}", partial(recorder.drew, name)
            )
            for name in scenario.parties
        }
        identities = {
            name: states[name].identity() if states else Identity.generate(random[name])
            for name in scenario.parties
        }
        directory = {name: identity.public for name, identity in identities.items()}

        async with trio.open_nursery() as nursery:
            network = (
                MemoryNetwork(scenario.parties, scenario.network.patience)
                if seed is None
                else SimulatedNetwork(
                    scenario.parties, nursery, seed, scenario.network, scenario.faults
                )
            )
            for name, identity in identities.items():
                link = network.link(name)
                mailbox = Mailbox(name, link, recorder, scenario.max_wait)
                me = Party(
                    name,
                    mailbox,
                    random[name],
                    self._workers[name],
                    identity,
                    directory,
                    recorder,
                    options.observer,
                )
                store = states[name].store if states else None
                local = Local(site=self._sites.get(name), store=store, allowed=options.allowed)
                if self._trace.full:
                    _declare_secrets(me, local)
                nursery.start_soon(self._one_party, me, link, local, name=name)

    async def _one_party(self, me: Party, link: MemoryLink | SimulatedLink, local: Local) -> None:
        cause = None
        try:
            if isinstance(link, SimulatedLink):
                await link.start()
            self.takings[me.name] = await self._options.play(me, self._scenario, local)
        except Crashed:
            return
        except WardsumError as error:
            self.failures[me.name] = error
            cause = parting_reason(me.name, error)
        link.close(cause)


def _declare_secrets(me: Party, local: Local) -> None:
    keys = {"signing": me.identity.signing_key, "unsealing": me.identity.unsealing_key}
    me.holds("identity", {name: key.hex() for name, key in keys.items()})
    if local.site is not None:
        rows = [
            row for each in local.site.table for row in zip(each.labels, *each.columns, strict=True)
        ]
        me.holds("rows", [[None if x is None else f"{x:x}" for x in row] for row in rows])
