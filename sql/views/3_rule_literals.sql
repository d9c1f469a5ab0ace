create or replace view rule_literals as
select
    run_id, printf('r%016x', rule_key) as rule_id, role, attribute, negated, category, clause
from (
    select run_id, rule_key, 'antecedent' as role, antecedent_no as cedent_no from guha_rules
    union all select run_id, rule_key, 'succedent', succedent_no from guha_rules
    union all select run_id, rule_key, 'condition', condition_no from guha_rules
    union all select run_id, rule_key, 'condition', condition_no from guha_correlations
    union all select run_id, rule_key, unnest([
        'antecedent', 'succedent', 'condition', 'first_set', 'second_set',
        'antecedent_before', 'antecedent_after', 'succedent_before', 'succedent_after'
    ]), unnest([
        antecedent_no, succedent_no, condition_no, first_set_no, second_set_no,
        antecedent_before_no, antecedent_after_no, succedent_before_no, succedent_after_no
    ]) from guha_findings
) roles
join guha_cedents using (run_id, cedent_no)
join guha_literals using (run_id, literal_no)
join guha_categories using (run_id, attribute_no, category_no);
