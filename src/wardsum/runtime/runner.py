"""Running every party of a study in this process."""

import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import trio

from wardsum.actors.compute import Compute, Inline, Threads
from wardsum.actors.mailbox import Mailbox
from wardsum.actors.party import Party
from wardsum.actors.trace import Recorder, Trace
from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.errors import WardsumError
from wardsum.models.data.arrays import identifiers_in, row_numbers_in
from wardsum.models.data.records import Batches
from wardsum.models.model_format import converter
from wardsum.runtime.failures import first_cause, parting_reason, sole_cause
from wardsum.runtime.given_model import show_what_is_asked
from wardsum.runtime.history import history_at
from wardsum.runtime.local import Local, PartyResult
from wardsum.runtime.options import RunOptions, check_options, check_questions
from wardsum.runtime.plaintext import pool_in_the_clear
from wardsum.runtime.result import Circumstances, Result
from wardsum.runtime.sites import Histories, ReadSite, open_sites
from wardsum.runtime.state import State
from wardsum.runtime.summary import Timings
from wardsum.runtime.workers import workers_of
from wardsum.scenario.settings import Scenario
from wardsum.transports.memory import MemoryLink, MemoryNetwork
from wardsum.transports.simulated import Crashed, SimulatedLink, SimulatedNetwork, virtual_clock
from wardsum.version import RELEASE

_NO_BUDGET = "without --state no budget is kept, so each run draws new noise and spends ε again"


def attempt(
    scenario: Scenario, options: RunOptions, data: Mapping[str, Batches] | None = None
) -> Result:
    """Raises on bad input, before any message. A later failure is in the result, with its trace."""
    check_options(scenario, options)
    if options.transport != "plaintext":
        check_questions(scenario, options.allowed.researchers)
    if scenario.epsilon and not options.state and options.transport != "plaintext":
        options.observer.note("privacy", _NO_BUDGET)
    simulated, started = options.transport == "simulated", time.perf_counter()
    seed = secrets.randbelow(10**9) if simulated and options.seed is None else options.seed
    trace = new_trace(scenario, options.transport, full=options.full_trace)
    names = list(scenario.parties)
    with ExitStack() as stack:
        sites = stack.enter_context(
            open_sites(
                scenario,
                names,
                options.observer,
                data,
                keep_rows=trace.full,
                histories=_histories(scenario, options.state),
                consents=options.allowed.difference,
            )
        )
        show_what_is_asked(options.observer, scenario, sites.values())
        read = time.perf_counter()
        if options.transport == "plaintext":
            by_party, failure = trio.run(pool_in_the_clear, scenario, sites, options.observer), None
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
            by_party = {name: run.by_party[name] for name in names if name in run.by_party}
            failure = first_cause(scenario, by_party, run.failures)
    network = (
        max((entry.received or 0 for entry in trace.entries), default=0) if simulated else None
    )
    timings = Timings(read - started, time.perf_counter() - read, network)
    return Result.of(
        Circumstances(scenario, options.transport, seed, trace, timings), by_party, failure
    )


def _histories(scenario: Scenario, folder: Path | None) -> Histories | None:
    if folder is None:
        return None
    states = {name: State(folder / name) for name in scenario.holders}
    return {name: history_at(state.store, state.identity()) for name, state in states.items()}


def new_trace(scenario: Scenario, transport: str, *, full: bool = False) -> Trace:
    about: dict[str, Any] = {
        "release": RELEASE,
        "study": scenario.name,
        "fingerprint": scenario.fingerprint.hex(),
        "topology": scenario.topology.name,
        "variant": scenario.variant,
        "transport": transport,
        "parties": scenario.roles,
    }
    if full:
        about["scenario"] = {"text": scenario.source.text, "set": scenario.source.overrides}
    return Trace(about, full)


class _Run:
    """Every party as a task of one event loop."""

    def __init__(
        self,
        scenario: Scenario,
        options: RunOptions,
        seed: int | None,
        sites: Mapping[str, ReadSite],
        workers: Mapping[str, Compute],
        trace: Trace,
    ) -> None:
        self.by_party: dict[str, PartyResult] = {}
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
            self.by_party[me.name] = await self._options.play(me, self._scenario, local)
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
        site = local.site
        me.holds("left out", list(site.left_out))
        me.holds("rows", _written(site.table))
        me.holds("consents", site.consents)
        # A hash of a hospital number could be guessed, so the trace numbers them afresh.
        codes: dict[int, int] = {}

        def identifiers(records: Batches) -> dict[str, list[int]]:
            return {
                name: [codes.setdefault(each, len(codes)) for each in column.tolist()]
                for name, column in identifiers_in(records).items()
            }

        for dictionary, (records, left_out) in site.readings.items():
            numbers = row_numbers_in(records).tolist()
            reading = [converter.unstructure(dictionary), _written(records), numbers]
            me.holds("reading", [*reading, list(left_out), identifiers(records)])
        if site.readings or site.options.identifiers:
            me.holds("row numbers", row_numbers_in(site.table).tolist())
            me.holds("identifiers", identifiers(site.table))


def _written(records: Batches) -> list[list[str | None]]:
    rows = (row for each in records for row in zip(*each.integers, strict=True))
    return [[None if x is None else f"{x:x}" for x in row] for row in rows]
