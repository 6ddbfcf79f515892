"""Arithmetic on numbers that nobody may see, written down as circuits.

A model computes with a `Secret` as it would with a numpy array. Nothing is worked out then: each
operation only adds a gate to a circuit. When a finished figure is to be opened, the circuit is
evaluated, either on shares by `protocols.shares` or in the `clear`.

`secret` has the operations, and `algebra` builds division and matrix inversion from them. `gates`
is what they leave behind, `schedule` puts gates in order, and `fixed_point` holds the numbers.
"""
