-- How many rules of the latest run use each attribute, in each role.
select role, attribute, count(distinct rule_id) as rules
from rule_literals
where run_id = (select max(run_id) from runs)
group by role, attribute
order by role, rules desc, attribute;
