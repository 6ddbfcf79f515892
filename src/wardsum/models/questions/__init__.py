"""The questions that a program may ask about sums over patients.

A program is a generator. It yields a question, is sent the answer, and at last returns its result.
It does no I/O, so it cannot tell a ring from a cloud. Every party that takes part runs the same
program on the same answers. So no question is ever sent, and no party can put one of its own.

`kinds` has the three kinds of question, `revealing` is how a model computes on sums that nobody
sees, and `rounding` says how closely it opens them. `together` lets programs share their rounds,
and `on_sample` confines a program to the patients of one analysis. `running` answers questions in
the clear.
"""
