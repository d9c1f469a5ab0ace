create or replace view guha_found as
select f.*, printf('r%016x', rule_key) as rule_id, procedure, x.attribute as first_name, y.attribute as second_name, x.label,
    p_value, adjusted_p_value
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

create or replace view sd4ft_rules as
select
    f.run_id, rule_id, coalesce(ante.text, '') as antecedent, coalesce(succ.text, '') as succedent,
    coalesce(cond.text, '') as condition, coalesce(one.text, 'true') as first_set,
    case when second_set_no is null then 'the rest' else coalesce(two.text, 'true') end as second_set,
    x.a as a1, y.a as a2,
    x.b as b1, y.b as b2,
    x.c as c1, y.c as c2,
    x.d as d1, y.d as d2,
    x.support as support1, y.support as support2,
    x.confidence as confidence1, y.confidence as confidence2,
    x.lift as lift1, y.lift as lift2,
    x.coverage as coverage1, y.coverage as coverage2,
    x.leverage as leverage1, y.leverage as leverage2,
    x.conviction as conviction1, y.conviction as conviction2,
    x.odds_ratio as odds_ratio1, y.odds_ratio as odds_ratio2,
    x.phi as phi1, y.phi as phi2,
    x.jaccard as jaccard1, y.jaccard as jaccard2,
    x.chi_square as chi_square1, y.chi_square as chi_square2,
    gap,
    ltrim(concat(
        ante.text, ' ⇒ ', coalesce(succ.text, 'true'), ' in ', first_set, ' vs ', second_set, ' / ' || cond.text
    )) as rule,
    p_value, adjusted_p_value
from guha_found f
join guha_fourfolds x using (run_id, rule_key)
join guha_fourfolds y using (run_id, rule_key)
left join guha_cedent_texts ante on ante.run_id = f.run_id and ante.cedent_no = antecedent_no
left join guha_cedent_texts succ on succ.run_id = f.run_id and succ.cedent_no = succedent_no
left join guha_cedent_texts cond on cond.run_id = f.run_id and cond.cedent_no = condition_no
left join guha_cedent_texts one on one.run_id = f.run_id and one.cedent_no = first_set_no
left join guha_cedent_texts two on two.run_id = f.run_id and two.cedent_no = second_set_no
where procedure = 'sd4ft' and x.side = 1 and y.side = 2;

create or replace view ac4ft_rules as
select
    f.run_id, rule_id, coalesce(ante.text, '') as antecedent, coalesce(succ.text, '') as succedent,
    coalesce(cond.text, '') as condition,
    coalesce(ab.text, '') as antecedent_before, coalesce(aa.text, '') as antecedent_after,
    coalesce(sb.text, '') as succedent_before, coalesce(sa.text, '') as succedent_after,
    x.a as a1, y.a as a2,
    x.b as b1, y.b as b2,
    x.c as c1, y.c as c2,
    x.d as d1, y.d as d2,
    x.support as support1, y.support as support2,
    x.confidence as confidence1, y.confidence as confidence2,
    x.lift as lift1, y.lift as lift2,
    x.coverage as coverage1, y.coverage as coverage2,
    x.leverage as leverage1, y.leverage as leverage2,
    x.conviction as conviction1, y.conviction as conviction2,
    x.odds_ratio as odds_ratio1, y.odds_ratio as odds_ratio2,
    x.phi as phi1, y.phi as phi2,
    x.jaccard as jaccard1, y.jaccard as jaccard2,
    x.chi_square as chi_square1, y.chi_square as chi_square2,
    gap,
    ltrim(concat(
        concat_ws(' ∧ ', ante.text, '[' || ab.text || ' → ' || aa.text || ']'), ' ⇒ ',
        concat_ws(' ∧ ', succ.text, '[' || sb.text || ' → ' || sa.text || ']'), ' / ' || cond.text
    )) as rule,
    p_value, adjusted_p_value
from guha_found f
join guha_fourfolds x using (run_id, rule_key)
join guha_fourfolds y using (run_id, rule_key)
left join guha_cedent_texts ante on ante.run_id = f.run_id and ante.cedent_no = antecedent_no
left join guha_cedent_texts succ on succ.run_id = f.run_id and succ.cedent_no = succedent_no
left join guha_cedent_texts cond on cond.run_id = f.run_id and cond.cedent_no = condition_no
left join guha_cedent_texts ab on ab.run_id = f.run_id and ab.cedent_no = antecedent_before_no
left join guha_cedent_texts aa on aa.run_id = f.run_id and aa.cedent_no = antecedent_after_no
left join guha_cedent_texts sb on sb.run_id = f.run_id and sb.cedent_no = succedent_before_no
left join guha_cedent_texts sa on sa.run_id = f.run_id and sa.cedent_no = succedent_after_no
where procedure = 'ac4ft' and x.side = 1 and y.side = 2;

create or replace view cf_rules as
select
    f.run_id, rule_id, first_name as attribute, coalesce(cond.text, '') as condition, counts,
    n, support, smallest, largest, smallest_share, largest_share, steps_up, steps_down,
    total_steps_up, total_steps_down, variation_ratio, nominal_variation, ordinal_variation,
    distance,
    concat(label, ' / ' || cond.text) as rule,
    p_value, adjusted_p_value
from guha_found f
join guha_drawn using (run_id, rule_key)
left join guha_cedent_texts cond on cond.run_id = f.run_id and cond.cedent_no = condition_no
where procedure = 'cf';

create or replace view uic_rules as
select
    f.run_id, rule_id, first_name as attribute, label as target,
    coalesce(ante.text, '') as antecedent,
    coalesce(cond.text, '') as condition, counts, n, support, score, hits, lift,
    ltrim(concat(ante.text, ' raises ', label, ' / ' || cond.text)) as rule,
    p_value, adjusted_p_value
from guha_found f
join guha_drawn using (run_id, rule_key)
left join guha_cedent_texts ante on ante.run_id = f.run_id and ante.cedent_no = antecedent_no
left join guha_cedent_texts cond on cond.run_id = f.run_id and cond.cedent_no = condition_no
where procedure = 'uic';

create or replace view kl_rules as
select
    f.run_id, rule_id, first_name as row_attribute, second_name as column_attribute,
    coalesce(cond.text, '') as condition, counts,
    n, support, chi_square, cramers_v, kendall, absolute_kendall, conditional_entropy,
    mutual_information, functional_dependence,
    concat(label, ' / ' || cond.text) as rule,
    p_value, adjusted_p_value
from guha_found f
join guha_drawn using (run_id, rule_key)
left join guha_cedent_texts cond on cond.run_id = f.run_id and cond.cedent_no = condition_no
where procedure = 'kl';

create or replace view sdcf_rules as
select
    f.run_id, rule_id, first_name as attribute,
    coalesce(cond.text, '') as condition, coalesce(one.text, 'true') as first_set,
    case when second_set_no is null then 'the rest' else coalesce(two.text, 'true') end as second_set,
    x.counts as counts1, y.counts as counts2,
    x.n as n1, y.n as n2,
    x.support as support1, y.support as support2,
    x.smallest as smallest1, y.smallest as smallest2,
    x.largest as largest1, y.largest as largest2,
    x.smallest_share as smallest_share1, y.smallest_share as smallest_share2,
    x.largest_share as largest_share1, y.largest_share as largest_share2,
    x.steps_up as steps_up1, y.steps_up as steps_up2,
    x.steps_down as steps_down1, y.steps_down as steps_down2,
    x.total_steps_up as total_steps_up1, y.total_steps_up as total_steps_up2,
    x.total_steps_down as total_steps_down1, y.total_steps_down as total_steps_down2,
    x.variation_ratio as variation_ratio1, y.variation_ratio as variation_ratio2,
    x.nominal_variation as nominal_variation1, y.nominal_variation as nominal_variation2,
    x.ordinal_variation as ordinal_variation1, y.ordinal_variation as ordinal_variation2,
    x.distance as distance1, y.distance as distance2,
    gap,
    concat(label, ' in ', first_set, ' vs ', second_set, ' / ' || cond.text) as rule,
    p_value, adjusted_p_value
from guha_found f
join guha_drawn x using (run_id, rule_key)
join guha_drawn y using (run_id, rule_key)
left join guha_cedent_texts cond on cond.run_id = f.run_id and cond.cedent_no = condition_no
left join guha_cedent_texts one on one.run_id = f.run_id and one.cedent_no = first_set_no
left join guha_cedent_texts two on two.run_id = f.run_id and two.cedent_no = second_set_no
where procedure = 'sdcf' and x.side = 1 and y.side = 2;

create or replace view sdkl_rules as
select
    f.run_id, rule_id, first_name as row_attribute, second_name as column_attribute,
    coalesce(cond.text, '') as condition, coalesce(one.text, 'true') as first_set,
    case when second_set_no is null then 'the rest' else coalesce(two.text, 'true') end as second_set,
    x.counts as counts1, y.counts as counts2,
    x.n as n1, y.n as n2,
    x.support as support1, y.support as support2,
    x.chi_square as chi_square1, y.chi_square as chi_square2,
    x.cramers_v as cramers_v1, y.cramers_v as cramers_v2,
    x.kendall as kendall1, y.kendall as kendall2,
    x.absolute_kendall as absolute_kendall1, y.absolute_kendall as absolute_kendall2,
    x.conditional_entropy as conditional_entropy1, y.conditional_entropy as conditional_entropy2,
    x.mutual_information as mutual_information1, y.mutual_information as mutual_information2,
    x.functional_dependence as functional_dependence1, y.functional_dependence as functional_dependence2,
    gap,
    concat(label, ' in ', first_set, ' vs ', second_set, ' / ' || cond.text) as rule,
    p_value, adjusted_p_value
from guha_found f
join guha_drawn x using (run_id, rule_key)
join guha_drawn y using (run_id, rule_key)
left join guha_cedent_texts cond on cond.run_id = f.run_id and cond.cedent_no = condition_no
left join guha_cedent_texts one on one.run_id = f.run_id and one.cedent_no = first_set_no
left join guha_cedent_texts two on two.run_id = f.run_id and two.cedent_no = second_set_no
where procedure = 'sdkl' and x.side = 1 and y.side = 2;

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
