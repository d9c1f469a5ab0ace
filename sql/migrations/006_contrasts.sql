-- Contrast rules. The rest is the other rows of a rule's condition.
create table guha_contrasts (
    run_id integer not null,
    rule_key bigint not null,
    antecedent_no integer not null,
    condition_no integer not null,
    metric_column varchar not null,
    minus_column varchar not null,  -- empty unless the metric is paired
    has_baseline boolean not null,  -- compared with a fixed number, and not with the rest
    baseline double not null,
    direction varchar not null,
    has_blanks boolean not null,
    claim varchar not null,  -- the right side of the rule's text
    n bigint not null, total double not null, group_variance double,
    rest_n bigint not null, rest_total double not null, rest_variance double,
    capped_mean double, capped_rest_mean double,
    distance double, scaled_variance double, scaled_rest_variance double,
    side tinyint not null,
    welch_p double, rank_p double,
    mean double, rest_mean double, shift double, score double, difference double, effect_size double
);
