-- How a run's attributes were made, with every cut and value that was found in the data, as JSON.
create table guha_definitions (
    run_id integer not null,
    attribute_no integer not null,
    definition varchar not null
);

-- The folder to which the paths of a run's task are relative.
create table guha_origins (run_id integer not null, folder varchar not null);
