-- The rules of guha_findings, with what their procedures' views have in common.
create or replace view guha_found as
select
    f.*, printf('r%016x', rule_key) as rule_id, procedure,
    x.attribute as first_name, y.attribute as second_name, x.label,
    p_value, adjusted_p_value, confirmed
from guha_findings f
join guha_runs using (run_id)
left join guha_tests using (run_id, rule_key)
left join guha_subjects x on x.run_id = f.run_id and x.axis = 1
left join guha_subjects y on y.run_id = f.run_id and y.axis = 2;

-- A histogram as text, or a table with a bar between its rows.
create or replace view guha_drawn as
select d.*, case when y.size is null then array_to_string(cells[:x.size], ' ') else array_to_string(
    list_transform(range(x.size), lambda i: array_to_string(cells[i * y.size + 1:(i + 1) * y.size], ' ')),
    ' | '
) end as counts
from guha_distributions d
join guha_subjects x on x.run_id = d.run_id and x.axis = 1
left join guha_subjects y on y.run_id = d.run_id and y.axis = 2;

create or replace view rule_counts as
select
    cell.run_id, printf('r%016x', rule_key) as rule_id,
    (side + place // (x.size * coalesce(y.size, 1)))::integer as side,
    down.category, down.category_no + 1 as position,
    across.category as column_category, across.category_no + 1 as column_position,
    cell.row_count
from (
    select run_id, rule_key, side, unnest(cells) as row_count, unnest(range(len(cells))) as place
    from guha_distributions
) cell
join guha_subjects x on x.run_id = cell.run_id and x.axis = 1
left join guha_subjects y on y.run_id = cell.run_id and y.axis = 2
join guha_categories down on down.run_id = cell.run_id and down.attribute_no = x.attribute_no
    and down.category_no = place // coalesce(y.size, 1) % x.size
left join guha_categories across on across.run_id = cell.run_id
    and across.attribute_no = y.attribute_no and across.category_no = place % y.size;
