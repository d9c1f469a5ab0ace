-- The rules of SD4ft, Ac4ft, CF, UIC, KL, SDCF and SDKL. A cedent that a procedure lacks is NULL.
create table guha_findings (
    run_id integer not null,
    rule_key bigint not null,
    antecedent_no integer, succedent_no integer, condition_no integer not null,
    first_set_no integer, second_set_no integer,  -- the second is NULL for all other rows, too
    antecedent_before_no integer, antecedent_after_no integer,
    succedent_before_no integer, succedent_after_no integer,
    gap double
);

-- The attributes of a run's histogram (axis 1) or table (axes 1 and 2).
create table guha_subjects (
    run_id integer not null,
    axis integer not null,
    attribute_no integer not null,
    attribute varchar not null,
    size integer not null,
    label varchar not null  -- what a rule's text calls them
);

-- The tables of those rules, with their measures. `side` is 1, or 2 for a rule's second table.
create table guha_fourfolds (
    run_id integer not null,
    rule_key bigint not null,
    side tinyint not null,
    a bigint not null, b bigint not null, c bigint not null, d bigint not null,
    support double, confidence double, lift double, coverage double, leverage double,
    conviction double, odds_ratio double, phi double, jaccard double, chi_square double
);

-- Cells come row by row. UIC's are followed by those of the condition alone.
create table guha_distributions (
    run_id integer not null,
    rule_key bigint not null,
    side tinyint not null,
    cells bigint[] not null,
    n bigint not null, support double,
    smallest bigint, largest bigint, smallest_share double, largest_share double,
    steps_up integer, steps_down integer, total_steps_up integer, total_steps_down integer,
    variation_ratio double, nominal_variation double, ordinal_variation double, distance double,
    score double, hits bigint, lift double,
    chi_square double, cramers_v double, kendall double, absolute_kendall double,
    conditional_entropy double, mutual_information double, functional_dependence double
);
