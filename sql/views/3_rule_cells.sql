-- fijh counts the rows with antecedent i, succedent j and condition h, where x is unknown.
create or replace view rule_cells as
select
    run_id,
    printf('r%016x', rule_key) as rule_id,
    coalesce(f111, a) as f111, coalesce(f11x, 0) as f11x,
    coalesce(f1x1, 0) as f1x1, coalesce(f1xx, 0) as f1xx,
    coalesce(f101, b) as f101, coalesce(f10x, 0) as f10x,
    coalesce(fx11, 0) as fx11, coalesce(fx1x, 0) as fx1x,
    coalesce(fxx1, 0) as fxx1, coalesce(fxxx, 0) as fxxx,
    coalesce(fx01, 0) as fx01, coalesce(fx0x, 0) as fx0x,
    coalesce(f011, c) as f011, coalesce(f01x, 0) as f01x,
    coalesce(f0x1, 0) as f0x1, coalesce(f0xx, 0) as f0xx,
    coalesce(f001, d) as f001, coalesce(f00x, 0) as f00x
from guha_rules
left join guha_cells using (run_id, rule_key);
