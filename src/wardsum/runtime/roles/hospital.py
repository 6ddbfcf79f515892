"""A hospital on a ring or star: it runs the study's program, and adds its share to every sum."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from operator import add

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.errors import InputError
from wardsum.protocols.sum.secure_sum import SecureSum, SumPlan
from wardsum.runtime.answerers import AmongSites
from wardsum.runtime.consent import SiteConsent
from wardsum.runtime.driver import run_study
from wardsum.runtime.local import Local, PartyResult
from wardsum.runtime.sites import ReadSite
from wardsum.scenario.agreement import digest_json
from wardsum.scenario.settings import Scenario
from wardsum.scenario.topologies import AmongHospitals
from wardsum.store.answers import NoisyAnswers
from wardsum.store.database import from_blob, to_blob
from wardsum.store.holder import HolderStore

_SEALED_NOISE = b"stored noise"


async def hospital(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    assert local.site is not None
    with closing(HolderStore(local.store)) as store:
        store.noisy_answers.encrypt_old_noise(partial(_seal_noise, me))
        site = with_noise(me, scenario, local.site, store.noisy_answers)
        consent = SiteConsent(me, scenario, site, store)
        # Under noise, not even this may be told: it could depend on one patient.
        has_patients = site.rows > 0 or scenario.noise is not None
        sums = await SecureSum.committed(
            me, _plan(scenario), consent, local.close_entry, has_patients=has_patients
        )

        roster, session = sums.roster.present, sums.session
        earlier = consent.earlier(roster, session.answered_by_all)
        answerer = AmongSites(scenario, sums, site)
        results = await run_study(me, scenario.plan, site, answerer, earlier, consent.remember)
    result = PartyResult.of(results, roster, session.with_patients)
    return await result.with_own_findings(me, scenario, site)


def _plan(scenario: Scenario) -> SumPlan:
    assert isinstance(scenario.topology, AmongHospitals)
    return SumPlan(
        scenario.topology.route,
        scenario.holders,
        scenario.needed,
        scenario.key_bits,
        scenario.fingerprint,
        scenario.network.patience,
    )


def with_noise(me: Party, scenario: Scenario, site: ReadSite, log: NoisyAnswers) -> ReadSite:
    """Each hospital adds the full noise, so the guarantee holds even if all the others collude."""
    if scenario.noise is None:
        return site
    question = digest_json(
        [site.digest.hex(), site.vector, scenario.recipe.kind, str(scenario.epsilon)]
    )
    sealed = log.noise_of(question) or _seal_noise(me, scenario.noise.draw(len(site.vector)))
    log.charge(me.name, question, sealed, scenario.noise.epsilon, scenario.budget)
    try:
        noise = from_blob(me.identity.unseal(sealed, _SEALED_NOISE))
    except ValueError:
        raise InputError(f"the noise in {me.name}'s store is sealed to other keys") from None
    me.holds("noise", noise)
    return evolve(site, vector=list(map(add, site.vector, noise)))


def _seal_noise(me: Party, noise: Sequence[int]) -> bytes:
    return me.identity.public.seal(to_blob(noise), _SEALED_NOISE)
