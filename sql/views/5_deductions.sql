create or replace view deductions as
select
    stored.run_id,
    printf('r%016x', rule_key) as rule_id,
    ltrim(concat(ante.text, ' ⇒ ', coalesce(succ.text, 'true'), ' / ' || cond.text)) as rule,
    [
        'equivalent formula', 'modified implication', 'symmetry', 'conservative improvement',
        'strict improvement', 'modified implication, then equivalent formula'
    ][law] as deduction,
    printf('r%016x', premise_key) as premise_id,
    printf('r%016x', prime_key) as prime_id
from guha_deductions stored
left join guha_cedent_texts ante on ante.run_id = stored.run_id and ante.cedent_no = antecedent_no
left join guha_cedent_texts succ on succ.run_id = stored.run_id and succ.cedent_no = succedent_no
left join guha_cedent_texts cond on cond.run_id = stored.run_id and cond.cedent_no = condition_no;

create or replace view improving_literals as
select
    run_id,
    printf('r%016x', rule_key) as rule_id,
    ['antecedent', 'succedent'][role_no + 1] as role,
    text as literal,
    case law when 4 then 'conservative' else 'strict' end as improvement
from guha_improving
join guha_literals using (run_id, literal_no)
where text is not null;
