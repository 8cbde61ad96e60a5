//! The cells and sections that both kinds of comparison show.

use crate::language::{word, words};
use crate::night::compare::figures::{Amount, Pair, Unit};
use crate::view::{Cell, Section, Tone, UNKNOWN, money, names, text, units};
use metrics_core::night::conditions::{Condition, Difference};
use metrics_core::night::split::Split;
use metrics_core::price::Cost;
use metrics_core::snapshot::{Millis, WaitKind};

/// Of a prompt's added lines, and of its removed ones.
const MOST_LINES: usize = 5;

pub fn figures<'a>(title: &str, pairs: impl Iterator<Item = (&'a str, Pair)>) -> Section {
    let pairs: Vec<_> = pairs.collect();
    let find = |name| pairs.iter().find(|(shown, pair)| pair.unit == Unit::Cost && *shown == label(name));
    let repeats_cost =
        find("listCost").zip(find("cost")).is_some_and(|((_, cost), (_, billed))| !bill_differs(*cost, *billed));
    let shown = pairs.iter().filter(|(name, _)| !(repeats_cost && *name == money::billed()));
    let rows = shown
        .map(|&(label, pair)| vec![Cell::text(label), show(pair.unit, pair.a), show(pair.unit, pair.b), change(pair)]);
    Section::table(title, &["", "A", "B", word("change", "变化")], rows)
}

/// Whether it does on either side.
pub fn bill_differs(cost: Pair, billed: Pair) -> bool {
    [(cost.a, billed.a), (cost.b, billed.b)]
        .iter()
        .any(|(cost, bill)| money::bill_differs(cost.as_cost(), bill.as_cost()))
}

/// Says so if the bill rose where the cost doesn't show it, as after a move from a plan to a paid key.
pub fn risen_bill(cost: Pair, billed: Pair) -> Option<String> {
    let bills = [billed.a, billed.b].map(|amount| amount.value.filter(|usd| *usd > 0.0));
    let [a, b] = bills.map(|bill| bill.map_or(word("none", "无").into(), |usd| money::text(Cost::exact(usd))));
    (bills[1] > bills[0] && a != b && (bills[0].is_none() || cost.delta() <= Some(0.0)))
        .then(|| words!("the bill rose: {a} → {b}", "实际计费上升：{a} → {b}"))
}

pub fn show(unit: Unit, amount: Amount) -> Cell {
    Cell::number(match unit {
        Unit::Cost => money::text(amount.as_cost()),
        Unit::Time => units::duration(amount.value.map(|value| value as Millis)),
        Unit::Count | Unit::Lines => units::count(amount.value.map(|value| value as u64)),
    })
}

pub fn change(pair: Pair) -> Cell {
    let Some(delta) = pair.delta() else { return Cell::number(UNKNOWN.into()) };
    if delta == 0.0 {
        return Cell::number("=".into()).toned(Tone::Muted);
    }
    let share = pair.growth().map(|growth| format!(" ({:+.0}%)", growth * 100.0)).unwrap_or_default();
    let (sign, tone) = if delta > 0.0 { ('+', Tone::Warning) } else { ('-', Tone::Good) };
    let signed = match pair.unit {
        Unit::Cost => money::change_between(delta, [pair.a, pair.b].map(Amount::as_cost)),
        unit => format!("{sign}{}", show(unit, Amount::exact(Some(delta.abs()))).text),
    };
    Cell::number(signed + &share).toned(if pair.unit == Unit::Lines { Tone::Plain } else { tone })
}

/// The parts, the largest first. `steps` are those of both sides.
pub fn split(title: &str, split: Split, steps: Pair) -> Section {
    let signed = |usd: f64| Cell::number(money::change(usd)).toned(if usd > 0.0 { Tone::Warning } else { Tone::Good });
    let [a, b] = [steps.a, steps.b].map(|amount| show(Unit::Count, amount).text);
    // Over several jobs, dear steps in one can outweigh cheap ones in another.
    let counts = if steps.delta().is_some_and(|delta| delta * split.steps > 0.0) {
        format!(" ({a} → {b})")
    } else {
        word(" in some jobs", "（部分任务）").into()
    };
    let parts = named_parts(split, &counts);
    let mut rows: Vec<_> = parts.into_iter().map(|(name, usd)| vec![Cell::whole(name), signed(usd)]).collect();
    if rows.len() > 1 {
        let total = if split.total().abs() < 1e-9 { Cell::number("=".into()) } else { signed(split.total()) };
        rows.push(vec![Cell::whole(word("together", "合计")).toned(Tone::Strong), total.toned(Tone::Strong)]);
    }
    Section::table(title, &word(["because of", "about"], ["原因", "约"]), rows)
}

/// The parts that are worth showing, the largest first.
pub fn parts(split: Split) -> Vec<(String, f64)> {
    named_parts(split, "")
}

/// `step_counts` follows the name of the steps' part.
fn named_parts(split: Split, step_counts: &str) -> Vec<(String, f64)> {
    let either = |usd: f64, more: &str, less: &str| (if usd > 0.0 { more } else { less }.to_owned(), usd);
    let (steps, _) = either(split.steps, word("more steps", "步数增加"), word("fewer steps", "步数减少"));
    let mut parts = vec![
        (steps + step_counts, split.steps),
        (word("compacting at another size", "压缩时机不同").into(), split.compaction),
        either(
            split.prefix,
            word("more system prompt and tools", "系统提示词和工具定义变多"),
            word("less system prompt and tools", "系统提示词和工具定义变少"),
        ),
        either(
            split.cache_breaks,
            word("more spent on lost caches", "缓存失效损失增加"),
            word("less spent on lost caches", "缓存失效损失减少"),
        ),
        either(
            split.results,
            word("larger tool results", "工具结果变大"),
            word("smaller tool results", "工具结果变小"),
        ),
        either(split.price, word("higher prices", "单价上涨"), word("lower prices", "单价下降")),
        (word("prompts, answers and the rest", "提示词、回答及其他").into(), split.other),
    ];
    // What is too small to show beside the largest part.
    let least = if parts.iter().any(|(_, usd)| usd.abs() >= 1.0) { 0.005 } else { 0.000_05 };
    parts.retain(|(_, usd)| usd.abs() >= least);
    parts.sort_by(|left, right| right.1.abs().total_cmp(&left.1.abs()));
    parts
}

pub fn condition_name(condition: Condition) -> &'static str {
    match condition {
        Condition::Source => word("source", "来源"),
        Condition::HostVersion => word("host version", "宿主版本"),
        Condition::Model => word("model", "模型"),
        Condition::Variant => word("variant", "模型变体"),
        Condition::Agent => word("agent", "代理"),
        Condition::Tools => word("tools", "工具"),
        Condition::Prompt => word("prompt", "提示词"),
        Condition::SystemPrompt => word("system prompt", "系统提示词"),
    }
}

/// How a condition changed, in at least one line.
pub fn lines(difference: &Difference) -> Vec<String> {
    let marked = [("-", &difference.removed), ("+", &difference.added), ("~", &difference.edited)];
    let mut lines = Vec::new();
    if let Some((a, b)) = difference.a.as_ref().zip(difference.b.as_ref()) {
        lines.push(format!("{a} → {b}"));
    }
    for (mark, items) in marked.into_iter().filter(|(_, items)| !items.is_empty()) {
        if difference.what == Condition::Tools {
            lines.push(format!("{mark} {}", items.join(", ")));
            continue;
        }
        lines.extend(items.iter().take(MOST_LINES).map(|line| format!("{mark} {}", text::shorten(line, 160))));
        let more = items.len().saturating_sub(MOST_LINES);
        lines.extend((more > 0).then(|| words!("{mark} … and {more} more", "{mark} … 另有 {more} 行")));
    }
    if lines.is_empty() {
        lines.push(word("changed", "有变化").into());
    }
    lines
}

/// Lists `lines` under each label, which stands beside the first.
pub fn changes(labelled: impl IntoIterator<Item = (Condition, Vec<String>)>) -> Section {
    let facts = labelled.into_iter().flat_map(|(condition, lines)| {
        let labels = std::iter::once(condition_name(condition)).chain(std::iter::repeat(""));
        labels.zip(lines.into_iter().map(Cell::text))
    });
    Section::facts(word("What changed", "哪些条件变了"), facts)
}

/// A figure's key in words.
pub fn label(name: &str) -> &str {
    let wait = WaitKind::ALL.into_iter().find(|kind| name.strip_suffix("Ms") == Some(kind.as_str()));
    match name {
        "cost" => money::billed(),
        "listCost" => word("cost", "费用"),
        "tokens" => word("tokens", "token"),
        "inputTokens" => word("input tokens", "输入 token"),
        "outputTokens" => word("output tokens", "输出 token"),
        "reasoningTokens" => word("reasoning tokens", "推理 token"),
        "cacheReadTokens" => word("cache read tokens", "缓存读取 token"),
        "cacheWriteTokens" => word("cache write tokens", "缓存写入 token"),
        "rounds" => word("rounds", "轮次"),
        "steps" => word("steps", "步数"),
        "subagents" => word("subagents", "子代理"),
        "toolCalls" => word("tool calls", "工具调用"),
        "failures" => word("tool and step errors", "工具和步骤错误"),
        "builds" => word("builds", "构建"),
        "failedBuilds" => word("failed builds", "失败的构建"),
        "fixCycles" => word("fix cycles", "修复周期"),
        "durationMs" => word("duration", "耗时"),
        "idleMs" => word("idle", "空闲"),
        "hangMs" => word("long silences", "长时间无响应"),
        "businessCodeLines" => word("business code lines", "业务代码行数"),
        "androidLines" => word("Android lines", "Android 代码行数"),
        _ => wait.map_or(name, |kind| names::wait(kind)),
    }
}
