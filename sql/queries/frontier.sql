-- The rules of the latest run that no rule with the same succedent and condition beats in both
-- a and confidence.
select rule_id, rule, a, confidence, lift
from rules
where run_id = (select max(run_id) from runs)
qualify confidence > coalesce(max(confidence) over (
    partition by succedent, condition order by a desc, confidence desc
    groups between unbounded preceding and 1 preceding
), -1)
order by succedent, condition, a desc;
