//! The sections that show where the money went, as bars. A run without a price is shown in tokens.

use std::collections::BTreeMap;

use super::wording;
use crate::language::{word, words};
use crate::view::{Cell, Section, Tone, money, text, units};
use metrics_core::price::Cost;
use metrics_core::why::{CallName, Explanation, Source, SourceKind};

const BAR_COLUMNS: f64 = 20.0;
const NAME_COLUMNS: usize = 56;
/// In brief, this many tool results are named, and only from this share of the whole.
const NAMED_RESULTS: usize = 5;
const NOTABLE_SHARE: f64 = 0.01;
const NAMED_AGENTS: usize = 5;
/// A shorter session has no growth worth a table.
const GROWTH_STEPS: u64 = 20;

/// Draws parts of one run's cost.
struct Scale {
    /// Else the parts are tokens.
    is_money: bool,
    whole: f64,
}

pub fn by_source(explanation: &Explanation, is_brief: bool) -> Section {
    let scale = Scale::of(explanation);
    let mut kinds: Vec<Source> = Vec::new();
    for source in &explanation.sources {
        match kinds.iter_mut().find(|sum| sum.kind == source.kind) {
            Some(sum) => sum.absorb(source),
            None => kinds.push(source.clone()),
        }
    }
    let share = |source: &Source| scale.share(source.list_cost, source.total_tokens);
    kinds.retain(|sum| share(sum) > 0.0);
    kinds.sort_by(|a, b| share(b).total_cmp(&share(a)));
    let mut rows = Vec::new();
    for sum in &kinds {
        rows.push(scale.row(kind_name(sum.kind), sum.list_cost, sum.total_tokens, Tone::Plain));
        let parts = explanation.sources.iter().filter(|part| part.kind == sum.kind && part.name.is_some());
        let is_shown = |part: &&Source| match part.kind {
            SourceKind::Tool | SourceKind::Prefix | SourceKind::Output => !is_brief || share(part) >= NOTABLE_SHARE,
            _ => false,
        };
        for part in parts.filter(is_shown).take(if is_brief { NAMED_RESULTS } else { usize::MAX }) {
            rows.push(scale.row(&format!("  {}", part_name(part)), part.list_cost, part.total_tokens, Tone::Muted));
        }
    }
    let title = if scale.is_money {
        word("Where the money went", "钱花在了哪里")
    } else {
        word("Where the tokens went", "token 用在了哪里")
    };
    Section::table(title, &scale.headers(), rows)
}

/// Empty without subagents. In brief, those of one agent are summed.
pub fn by_agent(explanation: &Explanation, is_brief: bool) -> Section {
    let (scale, children) = (Scale::of(explanation), &explanation.sessions[1..]);
    let mut sums: BTreeMap<(&str, &str), (u64, Cost, u64)> = BTreeMap::new();
    for child in children {
        let agent = child.agent.as_deref().unwrap_or(word("subagent", "子代理"));
        let sum = sums.entry((agent, if is_brief { "" } else { &child.session_id })).or_default();
        *sum = (sum.0 + 1, sum.1 + child.list_cost, sum.2.saturating_add(child.total_tokens));
    }
    let mut parts: Vec<_> = (sums.into_iter())
        .map(|((agent, id), (count, cost, tokens))| (counted(format!("{agent} {id}").trim_end(), count), cost, tokens))
        .collect();
    let root = &explanation.sessions[0];
    parts.extend(
        (!children.is_empty()).then(|| (word("the main session", "主会话").into(), root.list_cost, root.total_tokens)),
    );
    let overhead = explanation.sources.iter().filter(|part| part.kind == SourceKind::Overhead && !children.is_empty());
    parts.extend(overhead.map(|part| (kind_name(part.kind).into(), part.list_cost, part.total_tokens)));
    parts.retain(|&(_, cost, tokens)| tokens > 0 || cost.known > 0.0);
    parts.sort_by(|a, b| scale.share(b.1, b.2).total_cmp(&scale.share(a.1, a.2)));
    if is_brief && parts.len() > NAMED_AGENTS + 1 {
        let rest = parts.split_off(NAMED_AGENTS);
        let tokens = rest.iter().map(|part| part.2).fold(0, u64::saturating_add);
        parts.push((words!("{} more", "另外 {} 个", rest.len()), rest.iter().map(|part| part.1).sum(), tokens));
    }
    let rows =
        parts.into_iter().map(|(name, cost, tokens)| scale.row(&text::one_line(&name), cost, tokens, Tone::Plain));
    Section::table(word("By agent", "按代理"), &scale.headers(), rows)
}

/// Empty for a short session.
pub fn context_growth(explanation: &Explanation) -> Section {
    let stretches = &explanation.context_growth[..];
    let peak = stretches.iter().filter_map(|stretch| stretch.peak_context).max().unwrap_or(0);
    let last = stretches.last().filter(|last| last.last_step >= GROWTH_STEPS && peak > 0);
    let child =
        explanation.sessions[1..].iter().find(|child| last.is_some_and(|last| last.session_id == child.session_id));
    let title = match child.map(|child| child.agent.as_deref().unwrap_or(&child.session_id)).map(text::one_line) {
        Some(agent) => {
            words!("How the context grew in {agent}, the most expensive subagent", "最贵的子代理 {agent} 的上下文增长")
        }
        None => word("How the context grew", "上下文的增长").into(),
    };
    let rows = stretches.iter().filter(|_| last.is_some()).map(|stretch| {
        let share = stretch.peak_context.unwrap_or(0) as f64 / peak as f64;
        let compacted = if stretch.compactions == 0 {
            String::new()
        } else {
            format!(" {}", counted(word("compacted", "已压缩"), stretch.compactions))
        };
        vec![
            Cell::text(words!("steps {}-{}", "步骤 {}-{}", stretch.first_step, stretch.last_step)),
            Cell::number(money::text(stretch.list_cost)),
            Cell::number(units::brief_count(stretch.peak_context)),
            Cell::text("█".repeat((share * BAR_COLUMNS).round() as usize) + &compacted),
        ]
    });
    Section::table(&title, &["", word("cost", "费用"), word("peak", "峰值"), ""], rows)
}

pub fn kind_name(kind: SourceKind) -> &'static str {
    match kind {
        SourceKind::Prefix => word("System prompt and tools", "系统提示词和工具定义"),
        SourceKind::Prompt => word("Prompts", "提示"),
        SourceKind::Tool => word("Tool results", "工具结果"),
        SourceKind::Output => word("What the model wrote", "模型输出"),
        SourceKind::CacheRebuild => word("Lost caches", "缓存失效"),
        SourceKind::Compaction => word("Compaction", "上下文压缩"),
        SourceKind::Overhead => word("Outside steps, such as titles", "步骤之外（如标题）"),
        SourceKind::Unattributed => word("Not attributed", "未归因"),
    }
}

fn part_name(part: &Source) -> String {
    match (part.kind, part.name.as_deref()) {
        (SourceKind::Prefix, Some("tools")) => word("tool definitions", "工具定义").into(),
        (SourceKind::Prefix, Some("inherited")) => {
            word("with the history that it began with", "含开始时已有的历史").into()
        }
        (SourceKind::Prefix, _) => word("system prompt", "系统提示词").into(),
        (SourceKind::Output, Some("written")) => word("writing it", "生成").into(),
        (SourceKind::Output, _) => word("carrying it in later requests", "随后续请求重发").into(),
        (_, tool) => {
            let call = wording::call(&CallName { tool: tool.unwrap_or("").into(), target: part.target.clone() });
            counted(&text::shorten(&text::one_line(&call), NAME_COLUMNS), part.calls)
        }
    }
}

fn counted(name: &str, count: u64) -> String {
    if count > 1 { format!("{name} ×{}", units::count(count)) } else { name.into() }
}

impl Scale {
    fn of(explanation: &Explanation) -> Self {
        match explanation.list_cost.usd().filter(|usd| *usd > 0.0) {
            Some(whole) => Self { is_money: true, whole },
            None => {
                Self { is_money: false, whole: explanation.sources.iter().map(|part| part.total_tokens as f64).sum() }
            }
        }
    }

    fn headers(&self) -> [&'static str; 4] {
        ["", if self.is_money { word("cost", "费用") } else { word("tokens", "token") }, word("share", "占比"), ""]
    }

    fn share(&self, cost: Cost, tokens: u64) -> f64 {
        (if self.is_money { cost.known } else { tokens as f64 }) / self.whole.max(f64::MIN_POSITIVE)
    }

    /// `name` must be harmless already, since its indent is kept.
    fn row(&self, name: &str, cost: Cost, tokens: u64, tone: Tone) -> Vec<Cell> {
        let share = self.share(cost, tokens);
        let amount = if self.is_money { money::text(cost) } else { units::brief_count(tokens) };
        let is_known = !self.is_money || cost.usd().is_some();
        let bar = if tone == Tone::Muted { "░" } else { "█" }.repeat((share.min(1.0) * BAR_COLUMNS).round() as usize);
        let name = Cell { text: name.into(), ..Cell::default() };
        [name, Cell::number(amount), Cell::number(units::percent(is_known.then_some(share))), Cell::text(bar)]
            .map(|cell| cell.toned(tone))
            .into()
    }
}
