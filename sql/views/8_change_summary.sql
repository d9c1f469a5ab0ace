create or replace view change_summary as
select
    run_id,
    position,
    part,
    case when part = 'segment' then printf('r%016x', rule_key) end as rule_id,
    segment,
    carved_from,
    n1, n2, value1, value2, effect, excess, mix, rate
from guha_change_parts;
