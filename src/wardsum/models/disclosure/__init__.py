"""Every rule on what a study may open. `policy` has the settings that they all follow.

No small count is opened. That is settled before anything is decrypted, by *blind tests*: protocols
that answer yes or no to "is this pooled count too few?", without showing the count to anyone. So
whatever is later computed from the totals, or written down, needs no suppression of its own.

| `threshold`                       | Asks whether some counts are too few                        |
| `rule`, `bin_joining`, `grouping` | Join a table's groups until none is too small, and open it  |
| `opening`, `runs`                 | The same for any other counts                               |
| `numbers`, `moments`              | Open means and spreads, rounded                             |
| `rounding`, `own_bins`            | What an owner does to its table before it uploads it        |
| `regression`, `survival`          | The further rules for those models                          |
| `differencing`                    | No two analyses may differ by only a few patients           |
| `notes`                           | Tell the user what was joined or left out                   |
"""
