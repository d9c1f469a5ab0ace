-- The rows of a store as format 1 wrote them, for a run on the example's loans.
insert into guha_categories values
    (1, 0, 'purpose', 0, 'car', 1482),
    (1, 0, 'purpose', 1, 'debts', 565),
    (1, 0, 'purpose', 2, 'goods', 1328),
    (1, 0, 'purpose', 3, 'home', 1242),
    (1, 0, 'purpose', 4, 'study', 383),
    (1, 0, 'purpose', 5, null, 0),
    (1, 1, 'status', 0, 'A', 2027),
    (1, 1, 'status', 1, 'B', 504),
    (1, 1, 'status', 2, 'C', 2026),
    (1, 1, 'status', 3, 'D', 443),
    (1, 1, 'status', 4, null, 0);
insert into guha_cedents values
    (1, 0, 0, 1, 2, 0),
    (1, 1, 0, 1, 7, 0),
    (1, 2, 0, 1, 9, 0);
insert into guha_format values
    (1);
insert into guha_literals values
    (1, 2, 0, 1, False, 'purpose(debts)'),
    (1, 7, 1, 1, False, 'status(B)'),
    (1, 9, 1, 3, False, 'status(D)');
insert into guha_rules values
    (1, 2833756781687383803, 0, 1, 3, 106, 459, 398, 4037),
    (1, 7032100555360636242, 0, 2, 3, 105, 460, 338, 4097);
insert into guha_runs values
    (1, 'the task', 'complete', null, timestamp '2027-01-04 15:20:04', 0.4221545859982143, '{"source": {"path": ["loans.csv"]}, "antecedent": {"literals": [{"attribute": "purpose"}]}, "succedent": {"literals": [{"attribute": "status"}]}, "quantifiers": {"lift": 1.5, "fisher": 0.01}}', 'loans.csv', '4ft', null, 'secured', 'local', 'cubes', 5000, 0, (20), 2, 'Without a correction, chance alone could give up to about 1 rule at this α. Set correction = "holm" or "fdr", or add a [holdout].', '{"sqlguha": "0.1.0", "duckdb": "2.0.1", "numpy": "2.4.6", "python": "3.11.7"}');
insert into guha_tests values
    (1, 2833756781687383803, 1.6319548779922604e-11, null, null, null, null, null, null, null, null, null, null),
    (1, 7032100555360636242, 5.349059484838097e-15, null, null, null, null, null, null, null, null, null, null);
