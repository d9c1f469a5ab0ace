-- The tables behind the views. Numbers ending in _no count within one run.
create table guha_format (version integer not null);

create table guha_runs (
    run_id integer not null,
    name varchar not null,
    status varchar not null,
    stopped_at varchar,
    started_at timestamp not null,
    seconds double not null,
    task varchar not null,
    source varchar not null,
    procedure varchar not null,
    laws varchar,  -- the deduction rules that hold, if only prime rules are kept
    missing varchar not null,
    count_in varchar not null,
    counting varchar not null,
    row_count bigint not null,
    holdout_rows bigint not null,
    candidate_count decimal(38, 0) not null,
    rule_count bigint not null,
    notes varchar not null,
    versions varchar not null
);

-- The last entry of each attribute has no category, and counts its unknown values.
create table guha_categories (
    run_id integer not null,
    attribute_no integer not null,
    attribute varchar not null,
    category_no integer not null,
    category varchar,
    row_count bigint not null
);

-- One row for each category of each literal that a rule uses. Only the first has the text.
create table guha_literals (
    run_id integer not null,
    literal_no integer not null,
    attribute_no integer not null,
    category_no integer not null,
    negated boolean not null,
    text varchar
);

-- One row for each literal of each distinct cedent. A cedent is a conjunction of clauses; a clause
-- is a literal or a disjunction. `joint` says what stands round the literal in the cedent's text:
-- 1 '∧' before it, 2 '∨' before it, 4 '(' before it, 8 ')' after it, added up.
create table guha_cedents (
    run_id integer not null,
    cedent_no integer not null,
    place smallint not null,
    clause smallint not null,
    literal_no integer not null,
    joint tinyint not null
);

create table guha_rules (
    run_id integer not null,
    rule_key bigint not null,
    antecedent_no integer not null,
    succedent_no integer not null,
    condition_no integer not null,
    a bigint not null,
    b bigint not null,
    c bigint not null,
    d bigint not null
);

-- Only for the rules that unknown values touch.
create table guha_cells (
    run_id integer not null,
    rule_key bigint not null,
    f111 bigint, f11x bigint, f1x1 bigint, f1xx bigint, f101 bigint, f10x bigint,
    fx11 bigint, fx1x bigint, fxx1 bigint, fxxx bigint, fx01 bigint, fx0x bigint,
    f011 bigint, f01x bigint, f0x1 bigint, f0xx bigint, f001 bigint, f00x bigint
);

create table guha_correlations (
    run_id integer not null,
    rule_key bigint not null,
    x varchar not null,
    y varchar not null,
    condition_no integer not null,
    n bigint not null,
    method varchar not null,
    coefficient double not null
);

-- Only for the runs that have a statistical quantifier or a holdout.
create table guha_tests (
    run_id integer not null,
    rule_key bigint not null,
    p_value double,
    adjusted_p_value double,
    confirmed boolean,
    holdout_a bigint, holdout_b bigint, holdout_c bigint, holdout_d bigint,
    holdout_n bigint, holdout_coefficient double,
    holdout_p_value double, holdout_adjusted_p_value double
);

-- The true rules that were counted but are not prime. `law` is numbered as in the view.
create table guha_deductions (
    run_id integer not null,
    rule_key bigint not null,
    antecedent_no integer not null,
    succedent_no integer not null,
    condition_no integer not null,
    law tinyint not null,
    premise_key bigint not null,
    prime_key bigint not null
);

create table guha_improving (
    run_id integer not null,
    rule_key bigint not null,
    role_no tinyint not null,
    literal_no integer not null,
    law tinyint not null
);
