"""Paillier, split keys, packing, masks and sealed letters. Pure: no I/O and no event loop."""
