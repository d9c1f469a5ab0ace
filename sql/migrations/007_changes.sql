-- What a run of change rules compares.
create table guha_change_subjects (
    run_id integer not null,
    aggregate varchar not null,  -- count, sum, mean or ratio
    metric varchar not null,
    attribute varchar not null,
    period1 varchar not null,
    period2 varchar not null
);

-- Its rules. `sums` has those of the segment and of the whole, which `check` and `diff` compare.
create table guha_changes (
    run_id integer not null,
    rule_key bigint not null,
    antecedent_no integer not null,
    condition_no integer not null,
    n1 bigint not null, n2 bigint not null,
    value1 double, value2 double, change double, unexpected double,
    effect double, excess double, mix double, rate double, score double, departure double,
    share1 double, share2 double, whole1 double, whole2 double,
    sums double[] not null
);

-- Its summary: some segments that do not overlap, then the remainder, then the whole.
create table guha_change_parts (
    run_id integer not null,
    position integer not null,
    part varchar not null,  -- segment, remainder or whole
    rule_key bigint not null,  -- 0 unless it is a segment
    segment varchar not null,  -- as in a rule's text; for the whole, its condition
    words varchar not null,
    carved_from varchar not null,  -- the positions of the earlier segments that took rows from it
    n1 bigint not null, n2 bigint not null,
    value1 double, value2 double, effect double, excess double, mix double, rate double
);
