"""What a study will cost, from its scenario and a short measurement of this machine."""

import os
import time
from math import ceil

from attrs import frozen
from gmpy2 import mpz, powmod

from wardsum.actors.codec import ciphertext_bytes
from wardsum.crypto.packing import Packing
from wardsum.models.statistics import Schema
from wardsum.models.strata import Strata
from wardsum.runtime import folds
from wardsum.scenario.settings import Scenario

# Rough costs, in full exponentiations modulo n².
_KEY = 12
_DECRYPT = 0.4
_OPEN = 7
"""Refresh, and both halves of a decryption under the split key."""
_TABLE = 25
_ENCRYPT = 0.06
_ENCRYPT_ALONE = 0.7


@frozen
class Forecast:
    seconds: float
    """With every party on this machine."""
    bytes_sent: int


def forecast(scenario: Scenario, schema: Schema, rows: int) -> Forecast | None:
    """For `rows` rows in all. None for the printed protocols, which are for study alone."""
    if scenario.variant != "hardened":
        return None
    holders = len(scenario.holders)
    sums = [schema.bounds(scenario.count_bound)]
    if scenario.folds:
        design = folds.design(scenario)
        sums += map(design.bounds, design.steps)
    blocks, *further = [Packing(scenario.key_bits, bounds, holders).blocks for bounds in sums]
    if scenario.topology == "cloud":
        work, ciphertexts = _cloud(scenario, schema, rows, blocks, sum(further))
        other_bytes = 0
        if scenario.folds:
            other_bytes = 2 * holders * sum(map(design.question_bytes, design.steps))
    else:
        blocks += sum(further)
        work, ciphertexts = blocks * (holders + _DECRYPT), 1.5 * holders * (blocks + 1)
        other_bytes = 150 * holders**2  # everyone gets everyone's signed exchange key
    exponentiations = _KEY + work / (os.cpu_count() or 1)
    return Forecast(
        exponentiations * _time_one_exponentiation(scenario.key_bits),
        int(ciphertexts * ciphertext_bytes(scenario.key_bits)) + other_bytes,
    )


def _cloud(
    scenario: Scenario, schema: Schema, rows: int, blocks: int, survey_blocks: int
) -> tuple[float, float]:
    """Exponentiations, and ciphertexts sent."""
    strata, owners = Strata(scenario.dictionary, scenario.strata), len(scenario.holders)
    if scenario.layout == "rows":
        uploaded = rows * (blocks + sum(strata.levels))
    else:
        uploaded = owners * len(strata) * (blocks + bool(scenario.strata))
    encrypted, opened, multiplied = uploaded + owners * survey_blocks, survey_blocks, 0.0
    bits = 2 * (owners * scenario.max_rows).bit_length()
    for name in scenario.named("researcher"):
        researcher = scenario.parties[name]
        for cohort in researcher.cohorts:
            opened, comparisons = opened + blocks, 0
            if cohort and scenario.layout == "rows":
                opened += rows * len(cohort)
                multiplied += rows * (blocks + 2 * (len(cohort) - 1))
            elif cohort and scenario.recipe.min_cell > 1 and not scenario.epsilon:
                comparisons += 2 * len(strata) + 1
            if researcher.release != "model":
                opened, encrypted = opened + blocks, encrypted + 2 * schema.size
            if researcher.release == "weights":
                pairs = sum(len(bins) * (len(bins) - 1) // 2 for bins in schema.bins if bins)
                comparisons += pairs + 8 * len(schema.bins)
                terms = 3 * pairs + 9 * len(schema.bins)
                opened, multiplied = opened + terms, multiplied + 1.5 * terms
            opened += comparisons * (1 + ceil(bits * 82 / scenario.key_bits))
            encrypted += comparisons * (bits + 2)
    encrypting = min(encrypted * _ENCRYPT_ALONE, _TABLE * (owners + 1) + encrypted * _ENCRYPT)
    work = encrypting + _OPEN * opened + 2.5 * multiplied
    return work, encrypted + 2 * opened + multiplied + 1.5 * len(scenario.parties) + 3


def _time_one_exponentiation(bits: int) -> float:
    n, started = mpz(2**bits - 12345), time.perf_counter()
    for base in (n - 2, n - 3):
        powmod(base * base, n, n * n)
    return (time.perf_counter() - started) / 2
