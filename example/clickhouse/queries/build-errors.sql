-- The build errors that most runs had, with what fixing them cost. `wording` needs --with-text on every load.
-- To read an error that has no code, open `latest_session` on `latest_machine`.
SELECT
    error_key,
    any(code) AS error_code,
    argMax(message, count) AS wording,
    uniqExact(session_id) AS runs,
    uniqExact(job) AS jobs,
    sum(count) AS occurrences,
    if(at_least AND sum(list_cost_usd) = 0, NULL, round(sum(list_cost_usd), 9)) AS list_cost,
    max(list_cost_is_partial) AS at_least,
    argMax(session_id, end_time) AS latest_session,
    argMax(tuple(machine), end_time).1 AS latest_machine
FROM opencode_metrics.errors
INNER JOIN (SELECT session_id, job, machine, end_time FROM opencode_metrics.sessions) AS run USING (session_id)
GROUP BY error_key
ORDER BY runs DESC, list_cost DESC, occurrences DESC
