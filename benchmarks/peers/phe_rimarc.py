"""The RIMARC paper's upload and counting on python-paillier, timed on a sample.

The normalisation and the sort are left out, in phe's favour.
"""

import secrets
import time

import phe

from benchmarks.harness import check

SAMPLE_ROWS = 26
MASK_BOUND = 2**16


def extrapolate(bits: int, labels: list[int], features: dict[str, list[int]]) -> float:
    """Seconds for every row and bin of every feature."""
    public, private = phe.generate_paillier_keypair(n_length=bits)

    def multiply(a: phe.EncryptedNumber, b: phe.EncryptedNumber) -> phe.EncryptedNumber:
        """Algorithm 1."""
        r1, r2 = (1 + secrets.randbelow(MASK_BOUND) for _ in range(2))
        masked = private.decrypt(a + public.encrypt(-r1)), private.decrypt(b + public.encrypt(-r2))
        return public.encrypt(masked[0] * masked[1]) + a * r2 + b * r1 + public.encrypt(-r1 * r2)

    column = next(iter(features.values()))
    sample = list(zip(column, labels, strict=True))[:: len(labels) // SAMPLE_ROWS][:SAMPLE_ROWS]
    encrypted_labels = [public.encrypt(label) for _, label in sample]
    started, positives = time.perf_counter(), []
    for level in range(max(column) + 1):
        one_hot = [public.encrypt(int(found == level)) for found, _ in sample]
        positives.append(sum(map(multiply, one_hot, encrypted_labels)))
    each = (time.perf_counter() - started) / (SAMPLE_ROWS * len(positives))
    expected = [sample.count((level, 1)) for level in range(len(positives))]
    check(list(map(private.decrypt, positives)) == expected, "phe's counts")
    return each * len(labels) * sum(max(column) + 1 for column in features.values())
