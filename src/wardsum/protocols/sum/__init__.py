"""Sums and blind tests among hospitals, on a ring or a star.

Every pair of hospitals shares a seed (`keys`). Of each pair, one adds their stream to its vector
and the other subtracts it, so the masks cancel in the total and nowhere else. A coalition of up to
k - 2 hospitals therefore learns only the sum over the others.

`encrypted` is the sum under Paillier, `masked` a sum under the masks alone, and `blind_test` a test
of sums that nobody sees. `routes` carries their messages, `roster` notices who has dropped out,
`commit` fixes who takes part, and `secure_sum` puts these together for one hospital.
"""
