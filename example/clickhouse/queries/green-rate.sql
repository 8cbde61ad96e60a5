-- The share of green runs among those that built and no longer run, by the same parameter `by` as in cost.sql.
-- In a batch, a run counts as it stood when its last round there was over.
WITH
    if({by:String} = 'batch', batch_outcome, outcome) AS result,
    if({by:String} = 'batch', batch_has_built, has_built) AND result != 'running' AS is_judged
SELECT
    {by:Identifier} AS key,
    uniqExactIf(session_id, is_judged) AS built,
    uniqExactIf(session_id, is_judged AND result = 'green') AS green,
    green / nullIf(built, 0) AS green_rate
FROM opencode_metrics.labelled_spend
GROUP BY key
ORDER BY green_rate, key
