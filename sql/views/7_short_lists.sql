create or replace view findings as
select
    run_id,
    printf('r%016x', rule_key) as rule_id,
    finding_no as position,
    copy_no > 0 as is_copy
from guha_short_lists;
