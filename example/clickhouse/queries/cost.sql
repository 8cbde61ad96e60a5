-- Cost by team, job, model, day, batch, agent, source or machine, as the parameter `by` says.
-- `list_cost` is NULL when it is unknown, and it is a lower bound when `at_least` is true.
SELECT
    {by:Identifier} AS key,
    uniqExact(session_id) AS runs,
    sum(total_tokens) AS tokens,
    round(sum(cost_usd), 9) AS billed,
    if(unpriced_runs > 0 AND sum(list_cost_usd) = 0, NULL, round(sum(list_cost_usd), 9)) AS list_cost,
    toBool(unpriced_runs + runs_with_gaps > 0) AS at_least,
    max(list_cost_is_estimate) AS is_estimate,
    uniqExactIf(session_id, list_cost_is_partial) AS unpriced_runs,
    uniqExactIf(session_id, if({by:String} = 'batch', batch_has_gap, has_gap)) AS runs_with_gaps
FROM opencode_metrics.labelled_spend
GROUP BY key
ORDER BY list_cost DESC, key
