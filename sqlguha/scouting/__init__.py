"""Looking in a sample of the rows for groups in which a value is high.

A guided search has far too many candidates to count. The scout proposes a few hundred, which are
then counted and judged on all rows as any others are.
"""
