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
