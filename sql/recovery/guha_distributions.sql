with measures as (
    select
        run_id, rule_id, 1 as side, n, support, smallest, largest, smallest_share,
        largest_share, steps_up, steps_down, total_steps_up, total_steps_down, variation_ratio,
        nominal_variation, ordinal_variation, distance
    from guha_all_cf_rules
    union all by name
    select
        run_id, rule_id, 1 as side, n, support, score, hits, lift
    from guha_all_uic_rules
    union all by name
    select
        run_id, rule_id, 1 as side, n, support, chi_square, cramers_v, kendall,
        absolute_kendall, conditional_entropy, mutual_information, functional_dependence
    from guha_all_kl_rules
    union all by name
    select
        run_id, rule_id, 1 as side, n1 as n, support1 as support, smallest1 as smallest,
        largest1 as largest, smallest_share1 as smallest_share, largest_share1 as largest_share,
        steps_up1 as steps_up, steps_down1 as steps_down, total_steps_up1 as total_steps_up,
        total_steps_down1 as total_steps_down, variation_ratio1 as variation_ratio,
        nominal_variation1 as nominal_variation, ordinal_variation1 as ordinal_variation,
        distance1 as distance
    from guha_all_sdcf_rules
    union all by name
    select
        run_id, rule_id, 2 as side, n2 as n, support2 as support, smallest2 as smallest,
        largest2 as largest, smallest_share2 as smallest_share, largest_share2 as largest_share,
        steps_up2 as steps_up, steps_down2 as steps_down, total_steps_up2 as total_steps_up,
        total_steps_down2 as total_steps_down, variation_ratio2 as variation_ratio,
        nominal_variation2 as nominal_variation, ordinal_variation2 as ordinal_variation,
        distance2 as distance
    from guha_all_sdcf_rules
    union all by name
    select
        run_id, rule_id, 1 as side, n1 as n, support1 as support, chi_square1 as chi_square,
        cramers_v1 as cramers_v, kendall1 as kendall, absolute_kendall1 as absolute_kendall,
        conditional_entropy1 as conditional_entropy, mutual_information1 as mutual_information,
        functional_dependence1 as functional_dependence
    from guha_all_sdkl_rules
    union all by name
    select
        run_id, rule_id, 2 as side, n2 as n, support2 as support, chi_square2 as chi_square,
        cramers_v2 as cramers_v, kendall2 as kendall, absolute_kendall2 as absolute_kendall,
        conditional_entropy2 as conditional_entropy, mutual_information2 as mutual_information,
        functional_dependence2 as functional_dependence
    from guha_all_sdkl_rules
),
-- Both histograms of a UIC rule belong to its first side.
counted as (
    select
        run_id, rule_id,
        case when uic.rule_id is null then cell.side::integer else 1 end as side,
        list(
            row_count::bigint
            order by cell.side::integer, position::integer, column_position::integer
        ) as cells
    from guha_all_rule_counts cell
    left join guha_all_uic_rules uic using (run_id, rule_id)
    group by 1, 2, 3
)
select '0x' || rule_id[2:] as rule_key, * exclude (rule_id)
from measures
join counted using (run_id, rule_id, side)
