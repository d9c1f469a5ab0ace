select
    run_id, '0x' || rule_id[2:] as rule_key,
    f111, f11x, f1x1, f1xx, f101, f10x, fx11, fx1x, fxx1, fxxx, fx01, fx0x,
    f011, f01x, f0x1, f0xx, f001, f00x
from guha_all_rule_cells
where list_distinct([f11x, f1x1, f1xx, f10x, fx11, fx1x, fxx1, fxxx, fx01, fx0x, f01x, f0x1, f0xx, f00x])
    <> ['0']
