select '0x' || rule_id[2:] as rule_key, * exclude (rule_id)
from (
    select
        run_id, rule_id, 1 as side, a1 as a, b1 as b, c1 as c, d1 as d, support1 as support,
        confidence1 as confidence, lift1 as lift, coverage1 as coverage, leverage1 as leverage,
        conviction1 as conviction, odds_ratio1 as odds_ratio, phi1 as phi, jaccard1 as jaccard,
        chi_square1 as chi_square
    from guha_all_sd4ft_rules
    union all by name
    select
        run_id, rule_id, 2 as side, a2 as a, b2 as b, c2 as c, d2 as d, support2 as support,
        confidence2 as confidence, lift2 as lift, coverage2 as coverage, leverage2 as leverage,
        conviction2 as conviction, odds_ratio2 as odds_ratio, phi2 as phi, jaccard2 as jaccard,
        chi_square2 as chi_square
    from guha_all_sd4ft_rules
    union all by name
    select
        run_id, rule_id, 1 as side, a1 as a, b1 as b, c1 as c, d1 as d, support1 as support,
        confidence1 as confidence, lift1 as lift, coverage1 as coverage, leverage1 as leverage,
        conviction1 as conviction, odds_ratio1 as odds_ratio, phi1 as phi, jaccard1 as jaccard,
        chi_square1 as chi_square
    from guha_all_ac4ft_rules
    union all by name
    select
        run_id, rule_id, 2 as side, a2 as a, b2 as b, c2 as c, d2 as d, support2 as support,
        confidence2 as confidence, lift2 as lift, coverage2 as coverage, leverage2 as leverage,
        conviction2 as conviction, odds_ratio2 as odds_ratio, phi2 as phi, jaccard2 as jaccard,
        chi_square2 as chi_square
    from guha_all_ac4ft_rules
)
