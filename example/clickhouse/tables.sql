-- The tables that `load.mjs` fills, and a view of each that holds only the latest version of every run. Query the views.
-- A column has the name that it has in the CSV. The CSV's other columns are skipped until you add them here.

CREATE DATABASE IF NOT EXISTS opencode_metrics;

-- Takes away the quote that keeps a spreadsheet from running a text as a formula.
CREATE OR REPLACE FUNCTION unguarded AS (text) -> replaceRegexpOne(text, '^\'(\'*(?:\\t|[\\s\\pZ]*[-=+@]))', '\\1');

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_sessions
(
    session_id String,
    first_work Int64,
    version UInt128,
    machine Nullable(String),
    batch Nullable(String),
    job Nullable(String),
    tags String,
    title Nullable(String),
    directory Nullable(String),
    source LowCardinality(String),
    host_version Nullable(String),
    outcome LowCardinality(String),
    start_time DateTime64(3, 'UTC'),
    end_time DateTime64(3, 'UTC'),
    steps UInt64,
    tool_calls UInt64,
    builds UInt64,
    build_errors UInt64,
    subagent_ids String,
    total_tokens Nullable(UInt64),
    cost_usd Nullable(Float64),
    list_cost_usd Nullable(Float64),
    list_cost_is_estimate Bool,
    list_cost_is_partial Bool,
    has_gap Bool
)
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, first_work);

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_spend
(
    session_id String,
    row_key String,
    first_work Int64,
    version UInt128,
    batch Nullable(String),
    day Date,
    model Nullable(String),
    agent Nullable(String),
    total_tokens Nullable(UInt64),
    cost_usd Nullable(Float64),
    list_cost_usd Nullable(Float64),
    list_cost_is_estimate Bool,
    list_cost_is_partial Bool,
    batch_outcome LowCardinality(String),
    batch_has_built Bool,
    batch_has_gap Bool
)
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, first_work, row_key);

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_errors
(
    session_id String,
    row_key String,
    first_work Int64,
    version UInt128,
    error_key String,
    code Nullable(String),
    message Nullable(String),
    call_id String,
    count UInt64,
    list_cost_usd Nullable(Float64),
    list_cost_is_partial Bool
)
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, first_work, row_key);

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_steps
(
    session_id String,
    row_key String,
    first_work Int64,
    version UInt128,
    batch LowCardinality(Nullable(String)),
    subagent_id Nullable(String),
    step_id String,
    agent LowCardinality(Nullable(String)),
    model LowCardinality(Nullable(String)),
    status LowCardinality(String),
    start_time DateTime64(3, 'UTC'),
    duration_ms Nullable(Int64),
    first_token_ms Nullable(Int64),
    retries Nullable(UInt64),
    total_tokens Nullable(UInt64),
    cache_read_tokens Nullable(UInt64),
    cost_usd Nullable(Float64),
    list_cost_usd Nullable(Float64),
    cache_break LowCardinality(Nullable(String))
)
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, first_work, row_key);

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_tools
(
    session_id String,
    row_key String,
    first_work Int64,
    version UInt128,
    subagent_id Nullable(String),
    step_id String,
    call_id String,
    tool LowCardinality(String),
    status LowCardinality(String),
    start_time DateTime64(3, 'UTC'),
    duration_ms Nullable(Int64),
    exit_code Nullable(Int64),
    output_bytes Nullable(UInt64)
)
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, first_work, row_key);

-- A run that went on after a prune, or on a machine that lacked its files, arrives in pieces. This has their steps.
CREATE OR REPLACE VIEW opencode_metrics.steps_of_pieces AS
WITH in_pieces AS (
    SELECT session_id FROM opencode_metrics.loaded_sessions GROUP BY session_id HAVING uniqExact(first_work) > 1
)
SELECT session_id, first_work, groupUniqArray(cityHash64(row_key)) AS own_steps
FROM opencode_metrics.loaded_steps
WHERE session_id IN in_pieces AND (session_id, first_work, version) IN (
    SELECT session_id, first_work, max(version) FROM opencode_metrics.loaded_steps
    WHERE session_id IN in_pieces
    GROUP BY session_id, first_work
)
GROUP BY session_id, first_work;

-- Pieces that share no step all count. Of those that do, or that have none, only the one with the most steps counts, and
-- it has a gap if it lacks a step of the others.
-- A subagent that was once imported by itself counts in its root from the time that the root is loaded.
CREATE OR REPLACE VIEW opencode_metrics.pieces AS
SELECT * EXCEPT (own_steps, all_pieces, rivals)
    REPLACE (toBool(has_gap OR arrayExists(r -> length(arrayIntersect(r.1, own_steps)) < length(r.1), rivals)) AS has_gap)
FROM (
    SELECT
        *,
        groupArray((own_steps, version, first_work)) OVER (PARTITION BY session_id) AS all_pieces,
        arrayFilter(
            p -> p.3 != first_work AND (empty(p.1) OR empty(own_steps) OR notEmpty(arrayIntersect(p.1, own_steps))),
            all_pieces
        ) AS rivals
    FROM (SELECT * FROM opencode_metrics.loaded_sessions FINAL) AS loaded
    LEFT JOIN opencode_metrics.steps_of_pieces USING (session_id, first_work)
)
WHERE NOT arrayExists(r -> (length(r.1), r.2, r.3) > (length(own_steps), version, first_work), rivals)
    AND session_id NOT IN (
        SELECT arrayJoin(JSONExtract(subagent_ids, 'Array(String)')) FROM opencode_metrics.loaded_sessions FINAL
    );

-- A run has the job and the outcome of its last piece, the tags of the last that has any, and the sums of all.
CREATE OR REPLACE VIEW opencode_metrics.sessions AS
SELECT
    * EXCEPT (first_work, build_errors, subagent_ids) REPLACE (
        unguarded(batch) AS batch, unguarded(job) AS job, unguarded(title) AS title,
        argMax(tags, (tags != '', version)) OVER run AS tags,
        min(start_time) OVER run AS start_time,
        sum(steps) OVER run AS steps,
        sum(tool_calls) OVER run AS tool_calls,
        sum(builds) OVER run AS builds,
        sum(total_tokens) OVER run AS total_tokens,
        sum(cost_usd) OVER run AS cost_usd,
        sum(list_cost_usd) OVER run AS list_cost_usd,
        max(list_cost_is_estimate) OVER run AS list_cost_is_estimate,
        max(list_cost_is_partial) OVER run AS list_cost_is_partial,
        max(has_gap) OVER run AS has_gap
    ),
    nullIf(JSONExtractString(tags, 'team'), '') AS team
FROM opencode_metrics.pieces
WINDOW run AS (PARTITION BY session_id)
ORDER BY version DESC
LIMIT 1 BY session_id;

-- FINAL replaces a row by its key. The first condition of each view drops the rows that a piece's latest version no longer
-- has. If that version has no row at all, only the piece's own count can tell, which is the second condition.

CREATE OR REPLACE VIEW opencode_metrics.spend AS
SELECT * REPLACE (unguarded(batch) AS batch, unguarded(model) AS model, unguarded(agent) AS agent)
FROM opencode_metrics.loaded_spend FINAL
WHERE (session_id, first_work, version) IN (
        SELECT session_id, first_work, max(version) FROM opencode_metrics.loaded_spend GROUP BY session_id, first_work
    )
    AND (session_id, first_work) IN (SELECT session_id, first_work FROM opencode_metrics.pieces);

CREATE OR REPLACE VIEW opencode_metrics.errors AS
SELECT * REPLACE (unguarded(code) AS code, unguarded(message) AS message)
FROM opencode_metrics.loaded_errors FINAL
WHERE (session_id, first_work, version) IN (
        SELECT session_id, first_work, max(version) FROM opencode_metrics.loaded_errors GROUP BY session_id, first_work
    )
    AND (session_id, first_work) IN (SELECT session_id, first_work FROM opencode_metrics.pieces WHERE build_errors > 0);

CREATE OR REPLACE VIEW opencode_metrics.steps AS
SELECT * REPLACE (unguarded(batch) AS batch, unguarded(model) AS model, unguarded(agent) AS agent)
FROM opencode_metrics.loaded_steps FINAL
WHERE (session_id, first_work, version) IN (
        SELECT session_id, first_work, max(version) FROM opencode_metrics.loaded_steps GROUP BY session_id, first_work
    )
    AND (session_id, first_work) IN (SELECT session_id, first_work FROM opencode_metrics.pieces WHERE steps > 0);

CREATE OR REPLACE VIEW opencode_metrics.tools AS
SELECT * REPLACE (unguarded(tool) AS tool)
FROM opencode_metrics.loaded_tools FINAL
WHERE (session_id, first_work, version) IN (
        SELECT session_id, first_work, max(version) FROM opencode_metrics.loaded_tools GROUP BY session_id, first_work
    )
    AND (session_id, first_work) IN (SELECT session_id, first_work FROM opencode_metrics.pieces WHERE tool_calls > 0);

-- Spend with the labels and the outcome of its run.
CREATE OR REPLACE VIEW opencode_metrics.labelled_spend AS
SELECT *
FROM opencode_metrics.spend
INNER JOIN (
    SELECT session_id, team, job, machine, source, outcome, builds > 0 AS has_built, has_gap
    FROM opencode_metrics.sessions
) AS run USING (session_id);
