"""Evaluating circuits on additive shares, among hospitals on a ring or a star.

Three hospitals do the work, and they are the three of the blind test. The leader L and the next
hospital A are the *holders*: each has one share of every hidden number. The third, D, is the
*supplier* of the correlated randomness that products and comparisons use up, and sees no share.
No one of them learns anything but the opened outputs. Any two together learn the hidden sums.

`randomness` is what D supplies, `operations` is how the holders use it on each kind of gate,
`evaluation` goes through a whole circuit, and `circuit_round` carries the messages.
"""
