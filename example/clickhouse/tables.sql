-- The tables that `load.mjs` fills, and a view of each that holds only the latest version of every run. Query the views.
-- A column has the name that it has in the CSV. The CSV's other columns are skipped until you add them here.

CREATE DATABASE IF NOT EXISTS opencode_metrics;

-- Takes away the quote that keeps a spreadsheet from running a text as a formula.
CREATE OR REPLACE FUNCTION unguarded AS (text) -> replaceRegexpOne(text, '^\'(\\t|[\\s\\pZ]*[-=+@])', '\\1');

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_sessions
(
    session_id String,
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
ENGINE = ReplacingMergeTree(version) ORDER BY session_id;

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_spend
(
    session_id String,
    row_key String,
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
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, row_key);

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_errors
(
    session_id String,
    row_key String,
    version UInt128,
    error_key String,
    code Nullable(String),
    message Nullable(String),
    call_id String,
    count UInt64,
    list_cost_usd Nullable(Float64),
    list_cost_is_partial Bool
)
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, row_key);

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_steps
(
    session_id String,
    row_key String,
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
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, row_key);

CREATE TABLE IF NOT EXISTS opencode_metrics.loaded_tools
(
    session_id String,
    row_key String,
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
ENGINE = ReplacingMergeTree(version) ORDER BY (session_id, row_key);

-- A subagent that was once imported by itself counts in its root from the time that the root is loaded.
CREATE OR REPLACE VIEW opencode_metrics.sessions AS
SELECT
    * REPLACE (unguarded(batch) AS batch, unguarded(job) AS job, unguarded(title) AS title),
    nullIf(JSONExtractString(tags, 'team'), '') AS team
FROM opencode_metrics.loaded_sessions FINAL
WHERE session_id NOT IN (
    SELECT arrayJoin(JSONExtract(subagent_ids, 'Array(String)')) FROM opencode_metrics.loaded_sessions FINAL
);

-- FINAL replaces a row by its key. The first condition of each view drops the rows that a run's latest version no longer
-- has. If that version has no row at all, only the session's own count can tell, which is the second condition.

CREATE OR REPLACE VIEW opencode_metrics.spend AS
SELECT * REPLACE (unguarded(batch) AS batch, unguarded(model) AS model, unguarded(agent) AS agent)
FROM opencode_metrics.loaded_spend FINAL
WHERE (session_id, version) IN (SELECT session_id, max(version) FROM opencode_metrics.loaded_spend GROUP BY session_id)
    AND session_id IN (SELECT session_id FROM opencode_metrics.sessions);

CREATE OR REPLACE VIEW opencode_metrics.errors AS
SELECT * REPLACE (unguarded(code) AS code, unguarded(message) AS message)
FROM opencode_metrics.loaded_errors FINAL
WHERE (session_id, version) IN (SELECT session_id, max(version) FROM opencode_metrics.loaded_errors GROUP BY session_id)
    AND session_id IN (SELECT session_id FROM opencode_metrics.sessions WHERE build_errors > 0);

CREATE OR REPLACE VIEW opencode_metrics.steps AS
SELECT * REPLACE (unguarded(batch) AS batch, unguarded(model) AS model, unguarded(agent) AS agent)
FROM opencode_metrics.loaded_steps FINAL
WHERE (session_id, version) IN (SELECT session_id, max(version) FROM opencode_metrics.loaded_steps GROUP BY session_id)
    AND session_id IN (SELECT session_id FROM opencode_metrics.sessions WHERE steps > 0);

CREATE OR REPLACE VIEW opencode_metrics.tools AS
SELECT * REPLACE (unguarded(tool) AS tool)
FROM opencode_metrics.loaded_tools FINAL
WHERE (session_id, version) IN (SELECT session_id, max(version) FROM opencode_metrics.loaded_tools GROUP BY session_id)
    AND session_id IN (SELECT session_id FROM opencode_metrics.sessions WHERE tool_calls > 0);

-- Spend with the labels and the outcome of its run.
CREATE OR REPLACE VIEW opencode_metrics.labelled_spend AS
SELECT *
FROM opencode_metrics.spend
INNER JOIN (
    SELECT session_id, team, job, machine, source, outcome, builds > 0 AS has_built, has_gap
    FROM opencode_metrics.sessions
) AS run USING (session_id);
