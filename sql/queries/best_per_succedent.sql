-- The five rules of the latest run with the highest lift, for each succedent.
select succedent, antecedent, condition, a, confidence, lift
from rules
where run_id = (select max(run_id) from runs)
qualify row_number() over (partition by succedent order by lift desc, a desc, rule_id) <= 5
order by succedent, lift desc, a desc;
