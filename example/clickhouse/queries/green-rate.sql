-- The share of green runs among those that built and no longer run, by the same parameter `by` as in cost.sql.
-- In a batch, a run counts as it stood when its last round there was over. By model or agent, it counts only for the one on
-- which it spent most.
SELECT
    key,
    countIf(is_judged) AS built,
    countIf(is_judged AND result = 'green') AS green,
    green / nullIf(built, 0) AS green_rate
FROM (
    SELECT
        {by:Identifier} AS key,
        argMax(if({by:String} = 'batch', batch_outcome, outcome), version) AS result,
        row_number() OVER (
            PARTITION BY session_id
            ORDER BY round(ifNull(sum(list_cost_usd), 0), 12) DESC, sum(total_tokens) DESC, key NULLS FIRST
        ) AS place,
        max(if({by:String} = 'batch', batch_has_built, has_built)) AND result != 'running'
            AND (place = 1 OR {by:String} NOT IN ('model', 'agent')) AS is_judged
    FROM opencode_metrics.labelled_spend
    GROUP BY session_id, key
)
GROUP BY key
ORDER BY green_rate, key
