create or replace view runs as select * exclude (laws) from guha_runs;

create or replace view categories as
select run_id, attribute, category, category_no + 1 as position, row_count
from guha_categories;
