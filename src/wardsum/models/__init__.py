"""Models as programs that ask questions about sums over patients. Pure: no I/O, no event loop.

Two words recur. A sum is *on shares* if it is split into random-looking parts (secret shares) that
different parties hold, so that they can compute with it but not read it. To *open* a value is to
reveal it to the parties.

Start at `questions`, which says what a program may ask, and `fits.family`, which says what a
model must provide. `disclosure` keeps small counts unopened, and `validation` measures a fitted
model.
"""
