select
    listed.run_id, '0x' || rule_id[2:] as rule_key,
    case role when 'antecedent' then 0 else 1 end as role_no,
    literal_no,
    case improvement when 'conservative' then 4 else 5 end as law
from guha_all_improving_literals listed
join (
    select run_id, text, min(literal_no) as literal_no from guha_literals group by run_id, text
) numbered on numbered.run_id = listed.run_id::integer and numbered.text = listed.literal
