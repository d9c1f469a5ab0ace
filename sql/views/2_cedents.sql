create or replace view guha_cedent_texts as
select
    run_id,
    cedent_no,
    count(*) as length,
    string_agg(
        case joint & 3 when 1 then ' ∧ ' when 2 then ' ∨ ' else '' end
        || case when joint & 4 > 0 then '(' else '' end
        || text
        || case when joint & 8 > 0 then ')' else '' end,
        '' order by place
    ) as text
from guha_cedents
join guha_literals using (run_id, literal_no)
where text is not null
group by run_id, cedent_no;
