"""Tables of counts in, verdicts out.

A quantifier is the test that a rule's table must pass, such as "confidence is at least 0.9".

    thresholds                      comparing with a threshold, and applying several in turn
    measures, expressions           the measures of a four-fold table, in NumPy and in SQL
    definitions, catalogue, judge   the quantifiers of a four-fold table: each, by name, together
    fillings                        the tables that a rule's blanks leave possible
    distributions, bounds, cellwise histograms, K×L tables and pairs of tables
    ranks, correlational            rank correlations
    custom                          a user's own formula
    tails, saddlepoint              p-values
    corrections, drift              many tests at once, and change between two samples
"""
