-- How many values of each attribute were unknown in the latest run.
select attribute, c.row_count as unknown, c.row_count / nullif(runs.row_count, 0) as share
from categories c
join runs using (run_id)
where run_id = (select max(run_id) from runs) and category is null and c.row_count > 0
order by unknown desc, attribute;
