create or replace view correl_rules as
select
    stored.run_id,
    printf('r%016x', rule_key) as rule_id,
    x, y,
    coalesce(cond.text, '') as condition,
    n, method, coefficient, p_value, adjusted_p_value, confirmed,
    coalesce(cond.length, 0) as condition_length,
    concat(x, ' corr ', y, ' / ' || cond.text) as rule
from guha_correlations stored
left join guha_tests using (run_id, rule_key)
left join guha_cedent_texts cond on cond.run_id = stored.run_id and cond.cedent_no = condition_no;

create or replace view rule_holdouts as
select
    run_id,
    printf('r%016x', rule_key) as rule_id,
    confirmed,
    holdout_a as a, holdout_b as b, holdout_c as c, holdout_d as d,
    holdout_n as n, holdout_coefficient as coefficient,
    holdout_p_value as p_value, holdout_adjusted_p_value as adjusted_p_value
from guha_tests
where confirmed is not null;
