-- A run's findings, and the near-copies that are folded under each.
create table guha_short_lists (
    run_id integer not null,
    rule_key bigint not null,
    finding_no integer not null,
    copy_no integer not null
);

-- The columns from which a run's target can nearly be read.
create table guha_giveaways (
    run_id integer not null,
    attribute varchar not null,
    target varchar not null,
    explained double not null
);
