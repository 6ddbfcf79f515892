"""A record of what the parties open, taken below every protocol and every rule."""

from contextlib import contextmanager
from unittest.mock import patch

from wardsum.crypto.packing import Packing


@contextmanager
def openings():
    """Gives a list that fills with each vector that anyone unpacks, unless it is under masks.

    A mask has 64 bits to spare. The zeros that fill up a block of masked values are no secret.
    """
    opened, unpack = [], Packing.unpack

    def recording(self, blocks):
        values = unpack(self, blocks)
        if any(0 < abs(value) < 2**32 for value in values):
            opened.append(values)
        return values

    with patch.object(Packing, "unpack", recording):
        yield opened


def small(values, min_cell=5):
    return [value for value in values if 0 < value < min_cell]
