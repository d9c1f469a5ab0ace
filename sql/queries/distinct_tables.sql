-- The shortest of each set of rules in the latest run that share succedent, condition and table.
select rule_id, rule, a, b, c, d, confidence, lift, count(*) over alike as stands_for
from rules
where run_id = (select max(run_id) from runs)
window alike as (partition by succedent, condition, a, b, c, d)
qualify row_number() over (alike order by antecedent_length, length(antecedent), rule_id) = 1
order by lift desc, a desc;
