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

-- A ratio of 0 to 0 is NULL, and of more than 0 to 0 infinite. Products are doubles, as χ² would
-- overflow any integer.
create or replace view rules as
select
    stored.run_id,
    printf('r%016x', rule_key) as rule_id,
    coalesce(ante.text, '') as antecedent,
    coalesce(succ.text, '') as succedent,
    coalesce(cond.text, '') as condition,
    a, b, c, d,
    a / nullif(m, 0) as support,
    a / nullif(r, 0) as confidence,
    a * m / nullif(r * k, 0) as lift,
    r / nullif(m, 0) as coverage,
    det / nullif(m * m, 0) as leverage,
    case when b > 0 then r * l / (m * b) when r * l > 0 then 'inf'::double end as conviction,
    case when bc > 0 then ad / bc when ad > 0 then 'inf'::double end as odds_ratio,
    det / nullif(sqrt(r * s * k * l), 0) as phi,
    a / nullif(r + c, 0) as jaccard,
    m * det * det / nullif(r * s * k * l, 0) as chi_square,
    p_value, adjusted_p_value, confirmed,
    coalesce(ante.length, 0) as antecedent_length,
    coalesce(succ.length, 0) as succedent_length,
    coalesce(cond.length, 0) as condition_length,
    ltrim(concat(ante.text, ' ⇒ ', coalesce(succ.text, 'true'), ' / ' || cond.text)) as rule
from (
    select
        *,
        (a + b)::double as r, (c + d)::double as s, (a + c)::double as k, (b + d)::double as l,
        (a + b + c + d)::double as m,
        a::double * d as ad, b::double * c as bc, ad - bc as det
    from guha_rules
) stored
left join guha_tests using (run_id, rule_key)
left join guha_cedent_texts ante on ante.run_id = stored.run_id and ante.cedent_no = antecedent_no
left join guha_cedent_texts succ on succ.run_id = stored.run_id and succ.cedent_no = succedent_no
left join guha_cedent_texts cond on cond.run_id = stored.run_id and cond.cedent_no = condition_no;
