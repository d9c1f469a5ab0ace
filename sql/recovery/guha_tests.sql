select
    run_id, '0x' || rule_id[2:] as rule_key,
    tested.p_value, tested.adjusted_p_value, tested.confirmed,
    held.a as holdout_a, held.b as holdout_b, held.c as holdout_c, held.d as holdout_d,
    held.n as holdout_n, held.coefficient as holdout_coefficient,
    held.p_value as holdout_p_value, held.adjusted_p_value as holdout_adjusted_p_value
from (
    select run_id, rule_id, p_value, adjusted_p_value, confirmed from guha_all_rules
    union all
    select run_id, rule_id, p_value, adjusted_p_value, confirmed from guha_all_correl_rules
) tested
left join guha_all_rule_holdouts held using (run_id, rule_id)
where coalesce(tested.p_value, tested.adjusted_p_value, tested.confirmed) is not null
