"""A record of all that the parties open, taken below every protocol and every rule."""

from contextlib import contextmanager
from itertools import islice
from unittest.mock import patch

from attrs import Factory, define

from wardsum.crypto.packing import Packing
from wardsum.models.questions.kinds import Figure, Reveal, Total
from wardsum.protocols.shares.evaluation import Evaluation
from wardsum.runtime import driver


@define
class Openings:
    answers: list = Factory(list)
    """Each question that a party's program asked, with its answer."""
    unpacked: list = Factory(list)
    """Each vector that anyone unpacked, unless it was under masks. A cloud's table is one."""
    on_shares: list = Factory(list)
    """The raw outputs that a holder of shares opened, for each circuit."""

    @property
    def totals(self):
        """The exact sums. One that is all zeros tells of nobody."""
        asked = (answer for question, answer in self.answers if isinstance(question, Total))
        return [*self.unpacked, *filter(any, asked)]

    @property
    def outputs(self):
        """Each condition or figure that was worked out on shares, with its purpose and values."""
        for question, answer in self.answers:
            values = iter(answer)
            if isinstance(question, Reveal):
                for output, size in zip(question.outputs, question.sizes, strict=True):
                    yield question.purpose, output, list(islice(values, size))

    @property
    def figures(self):
        """Each figure's values, as whole numbers of its step."""
        return [values for _, output, values in self.outputs if isinstance(output, Figure)]

    @property
    def numbers(self):
        """All but the bits."""
        return [*self.totals, *self.figures]


@contextmanager
def openings():
    """Gives an `Openings`, which fills as a study runs."""
    opened, asked = Openings(), {}
    advance, unpack, outputs = driver.advance, Packing.unpack, Evaluation.outputs

    def recording_advance(program, answer):
        if answer is not None:
            opened.answers.append((asked[program], list(answer)))
        asked[program] = advance(program, answer)
        return asked[program]

    def recording_unpack(self, blocks):
        values = unpack(self, blocks)
        # A mask has 64 bits to spare. The zeros that fill up a block of masks are no secret.
        if any(0 < abs(value) < 2**32 for value in values):
            opened.unpacked.append(values)
        return values

    def recording_outputs(self, heard):
        found = outputs(self, heard)
        opened.on_shares.append([value for array in found for value in array.ravel()])
        return found

    with (
        patch.object(driver, "advance", recording_advance),
        patch.object(Packing, "unpack", recording_unpack),
        patch.object(Evaluation, "outputs", recording_outputs),
    ):
        yield opened


def small(values, min_cell=5):
    return [value for value in values if 0 < value < min_cell]
