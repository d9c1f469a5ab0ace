-- A server store of format 3 lacks six tables, but holds all that they say in its copies of the
-- views. Each query in this folder gives one of them back. Every column of a copy arrives as text.
select
    run_id, name, status, stopped_at, started_at, seconds, task, source, procedure, laws, missing,
    count_in, counting, row_count, holdout_rows, rule_count, notes, versions,
    -- SQLite rounds the largest count up, to a number of 39 digits.
    coalesce(try_cast(candidate_count as decimal(38, 0)), repeat('9', 38)::decimal(38, 0))
        as candidate_count
from guha_all_runs
