"""The questions that a program may ask about sums over patients.

A program is a generator. It yields a question, is sent the answer, and at last returns its result.
It does no I/O, so it is the same however the parties are connected. Every party runs its own copy
of the program, on the same answers, and so arrives at the same next question. Questions therefore
never travel over the network, and no party can slip in one that the program does not ask.

`kinds` has the three kinds of question, `revealing` is how a model computes on sums that nobody
sees, and `rounding` says how closely it opens them. `together` lets programs share their rounds,
`on_sample` confines a program to the patients of one analysis, and `on_imputations` runs it on
imputed copies of them. `running` answers questions in the clear.
"""
