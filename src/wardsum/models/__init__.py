"""Models as programs that ask questions about sums over patients. Pure: no I/O, no event loop.

Start at `questions`, which says what a program may ask, and `fits.family`, which says what a
model must provide. `disclosure` keeps small counts unopened, and `validation` measures a fitted
model.
"""
