"""Models as vectors of integers that add up across patients, and fits of the totals."""
