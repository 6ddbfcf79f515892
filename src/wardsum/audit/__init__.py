"""What could a coalition have learned? The auditor, which `api` runs.

- `evidence` reads a full trace, and opens all that a coalition's *view* allows.
- `program` runs the study's own program in the clear, to learn what it opens.
- `oracle` works out in plaintext what the study is meant to tell that coalition: its *ideal*.
- `checks` look for anything that the view yields and the ideal does not, which is a leak.
- `reconstructions` are known attacks, and `experiments` rerun a cut-down study for the checks that
  need many runs.

The evidence and the oracle follow the protocols' description, and do not call their code. A mistake
in that code would otherwise be copied into what the auditor expects. They take the study's
questions from `program`, and `checks.openings` judges each of those by its kind.
"""
