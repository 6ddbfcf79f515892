"""The primitives."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import phe
import trio

from benchmarks import studies
from benchmarks.harness import TINY_KEY_BITS, Bench, check, seconds, show, show_ratio
from wardsum.actors.compute import Threads
from wardsum.actors.party import Observer
from wardsum.crypto.fixed_base import Encryptor, draw_exponent
from wardsum.crypto.paillier import PrivateKey, PublicKey
from wardsum.crypto.randomness import Randomness
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.runtime.cloud.plan import stored_form
from wardsum.runtime.sites import open_sites

PHE_SAMPLE = 100


def encryption(bench: Bench) -> None:
    """Encrypting WDBC's packed rows on one core."""
    for bits in bench.size([2048, 3072], [TINY_KEY_BITS]):
        _encryption(bench, bits)


def _encryption(bench: Bench, bits: int) -> None:
    scenario = bench.load(studies.bundled(bench, "wdbc-cloud.toml"), f"key_bits={bits}")
    with open_sites(scenario, scenario.holders, Observer()) as sites:
        (site,) = sites.values()
        packing = stored_form(scenario, OwnBins.of(site.schema)).packing
        rows = [row for records in site.table for row in site.schema.rows(records)]
    blocks = [block for row in rows for block in packing.pack_sparse(row)]
    random = Randomness()
    key = PrivateKey.generate(bits, random)
    phe_public, phe_private = phe.generate_paillier_keypair(n_length=bits)

    def ours(encrypting_key: PublicKey | PrivateKey) -> float:
        def encrypt() -> None:
            encryptor = Encryptor(encrypting_key, len(blocks))
            made.extend(encryptor.encrypt(x, draw_exponent(key.public, random)) for x in blocks)

        made: list = []
        taken = seconds(encrypt)
        check(key.decrypt(key.public.total(made)) == sum(blocks), "our ciphertexts")
        return taken

    def with_phe() -> float:
        made: list = []
        taken = seconds(lambda: made.extend(map(phe_public.raw_encrypt, blocks[:PHE_SAMPLE])))
        check(phe_private.raw_decrypt(made[-1]) == blocks[PHE_SAMPLE - 1], "phe's ciphertexts")
        return taken * len(blocks) / PHE_SAMPLE

    contenders = [partial(ours, key), partial(ours, key.public), with_phe]
    if find_spec("heu"):
        contenders.append(_zpaillier(bits, blocks))
    else:
        show("ZPaillier is left out: sf-heu is not installed")
    holder, other, slow, *zpaillier = bench.in_turn(*contenders)
    show(
        f"{bits} bits, {len(blocks):,} ciphertexts: wardsum {holder:.2f} s as the key's dealer and "
        f"{other:.2f} s as another owner, tables included; phe {slow:.1f} s (extrapolated from "
        f"{PHE_SAMPLE})"
    )
    show_ratio("the dealer against phe", slow / holder, "17x")
    show_ratio("another owner against phe", slow / other)
    for fast in zpaillier:
        show(f"ZPaillier {fast:.2f} s, table excluded")
        show_ratio("the dealer against ZPaillier", fast / holder, "1.2x")
        show_ratio("another owner against ZPaillier", fast / other)


def _zpaillier(bits: int, blocks: list[int]) -> Callable[[], float]:
    from heu import phe as heu

    kit = heu.setup(heu.SchemaType.ZPaillier, bits)  # which builds its table

    def encrypt() -> float:
        made: list = []
        taken = seconds(lambda: made.extend(map(kit.encryptor().encrypt_raw, blocks)))
        check(kit.decryptor().decrypt_raw(made[-1]) == blocks[-1], "ZPaillier's ciphertexts")
        return taken

    return encrypt


def two_cores(bench: Bench) -> None:
    """100 full exponentiations at 3072 bits, on one worker thread and on two."""
    random = Randomness()
    public = PrivateKey.generate(bench.size(3072, TINY_KEY_BITS), random).public
    units = [public.random_unit(random) for _ in range(100)]

    def on(workers: int) -> float:
        made: list = []

        async def batch() -> None:
            made.extend(await Threads(workers).map(public.blinding, units, lambda: None))

        taken = seconds(partial(trio.run, batch))
        check(made[-1].spend() == pow(units[-1], int(public.n), int(public.n_squared)), "r^n")
        return taken

    one, two = bench.in_turn(partial(on, 1), partial(on, 2))
    show(f"one {one:.2f} s, two {two:.2f} s")
    show_ratio("speed-up", one / two, "1.5x")
