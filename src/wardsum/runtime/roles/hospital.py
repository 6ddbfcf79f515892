"""A hospital on a ring or star: adds its tally to the sum, and fits the model from the total."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from operator import add

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.models.validation.questions import Question
from wardsum.protocols.sum.secure_sum import SecureSum, SumPlan
from wardsum.runtime import folds
from wardsum.runtime.analysis import Analysis, Local, PartyResult
from wardsum.runtime.sites import Site
from wardsum.scenario.settings import Scenario, digest_json
from wardsum.store.hospital import Commitment, HospitalStore


def sum_plan(scenario: Scenario) -> SumPlan:
    assert scenario.topology != "cloud"
    return SumPlan(
        scenario.topology,
        scenario.holders,
        scenario.key_bits,
        scenario.fingerprint,
        scenario.network.patience,
    )


async def hospital(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    site = local.site
    assert site is not None
    with closing(HospitalStore(local.store)) as store:
        secure_sum = SecureSum(me, sum_plan(scenario), Commitment(store, me.name, site.digest))
        vector = _with_noise(me, scenario, site, store)
        totals = await secure_sum.add(vector, site.schema.bounds(scenario.count_bound))
        analysis = await me.compute.run(
            partial(Analysis.of_totals, site.schema, totals, secure_sum.roster)
        )
        if not scenario.folds:
            return PartyResult((analysis,))

        design, respondent = folds.design(scenario), folds.respondent(scenario, site)

        async def survey(step: str, question: Question) -> list[int]:
            answer = await me.compute.run(partial(respondent.answer, step, question))
            return await secure_sum.add(answer, design.bounds(step))

        validation = await folds.cross_validate(design, survey, me.compute)
        comparison = await me.compute.run(respondent.compare)
        return PartyResult((evolve(analysis, validation=validation),), comparison)


def _with_noise(me: Party, scenario: Scenario, site: Site, store: HospitalStore) -> Sequence[int]:
    """Each hospital adds the full noise, so the guarantee holds even if all the others collude."""
    if scenario.noise is None:
        return site.vector
    asked = [site.digest.hex(), site.vector, scenario.recipe.kind, str(scenario.epsilon)]
    noise = store.noisy_answers.charge(
        me.name, digest_json(asked), scenario.noise, scenario.budget, len(site.vector)
    )
    me.holds("noise", noise)
    return list(map(add, site.vector, noise))
