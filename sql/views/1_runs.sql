create or replace view runs as from guha_runs;

create or replace view categories as
select run_id, attribute, category, category_no + 1 as position, row_count
from guha_categories;
