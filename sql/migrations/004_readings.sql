-- How a run's source was read (types, decimal mark, date format, delimiter), as JSON.
create table guha_readings (run_id integer not null, reading varchar not null);

-- The absolute path of each file that a run read, so that none is ever written over.
create table guha_inputs (run_id integer not null, path varchar not null);

-- How many rows without ties would tell as much as the rows of a correlation do.
create table guha_ties (
    run_id integer not null,
    rule_key bigint not null,
    effective_rows double not null
);
