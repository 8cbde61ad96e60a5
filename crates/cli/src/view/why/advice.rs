//! What to do, in words: about a finding, and to get a saving.

use crate::language::{word, words};
use crate::view::units;
use metrics_core::why::Finding;
use metrics_core::why::savings::{Change, Host, Knob, Remedy, Saving};

pub fn of_finding(finding: &Finding, host: Host) -> &'static str {
    of_remedy(Remedy::of(finding, host))
}

pub fn of_remedy(remedy: Option<Remedy>) -> &'static str {
    let Some(remedy) = remedy else {
        return word("Nothing recorded points to a change.", "记录中看不出有什么可改。");
    };
    match remedy {
        Remedy::KeepModel => word(
            "Keep one model and effort for a session, and give other work to a subagent.",
            "一个会话只用一个模型和推理强度，其他工作交给子代理。",
        ),
        Remedy::KeepAgent => word(
            "Switch agents while the context is small, or hand the plan to a new session.",
            "趁上下文还小时切换代理，或把计划交给新会话。",
        ),
        Remedy::SettleTools => {
            word("Settle `permission` and `mcp` before the job starts.", "在任务开始前定好 `permission` 和 `mcp`。")
        }
        Remedy::KeepInstructions => word(
            "Keep AGENTS.md, `instructions` and what plugins add unchanged while a job runs.",
            "任务运行期间不要改动 AGENTS.md、`instructions` 及插件添加的内容。",
        ),
        Remedy::AvoidMidnight => word(
            "opencode 1.x puts the date in the system prompt: start long jobs after midnight, or use 2.x.",
            "opencode 1.x 会把日期写入系统提示词：长任务在零点后启动，或改用 2.x。",
        ),
        Remedy::StartAfterMidnight => word(
            "The date is in the system prompt: start long jobs after midnight.",
            "系统提示词中含有日期：长任务请在零点后启动。",
        ),
        Remedy::StopSnipping => word(
            "Set `compaction.snip.auto` and `compaction.prune` to false, unless many steps follow each pruning.",
            "除非每次清理后还有很多步，否则把 `compaction.snip.auto` 和 `compaction.prune` 设为 false。",
        ),
        Remedy::StopPruning => word(
            "Set `compaction.prune` to false, unless many steps follow each pruning.",
            "除非每次清理后还有很多步，否则把 `compaction.prune` 设为 false。",
        ),
        Remedy::StopRewriting => {
            word("Turn off the plugin or setting that rewrites earlier messages.", "关闭会改写历史消息的插件或设置。")
        }
        Remedy::AllowBeforehand => word(
            "Allow the call in the agent's permissions beforehand, so that the job never waits.",
            "在代理的权限设置中预先放行该调用，让任务不必等待。",
        ),
        Remedy::AnswerSooner => word(
            "If it waited for you, answer sooner or allow such calls in advance.",
            "如果它是在等你，请尽早回答或预先放行此类调用。",
        ),
        Remedy::CompactBeforePause => word(
            "Compact before a long pause, or start a new session after it.",
            "长时间离开前先压缩上下文，或回来后新开会话。",
        ),
        Remedy::FewerJobs => word(
            "Run fewer jobs at once on this provider, so that retries end sooner.",
            "减少在该服务商上同时运行的任务，缩短重试时间。",
        ),
        Remedy::RunInBackground => word(
            "Run long commands in the background, and check on them every few minutes.",
            "把耗时命令放到后台运行，每隔几分钟查看一次。",
        ),
        Remedy::UseCachingProvider => word(
            "Use a provider or gateway that caches prompts for this model.",
            "为该模型改用支持提示词缓存的服务商或网关。",
        ),
        Remedy::ReuseResults => word(
            "Instruct the agent to reuse results, and to stop when nothing changes.",
            "在指令中要求代理复用已有结果，没有进展就停下。",
        ),
        Remedy::ReadLess => word(
            "Tell the agent to search large files, and read only the lines it needs.",
            "让代理先搜索大文件，只读取需要的行。",
        ),
        Remedy::SearchNarrowly => word(
            "Tell the agent to search with a narrower pattern or path, and to leave out generated files.",
            "让代理用更精确的模式或路径搜索，并排除生成的文件。",
        ),
        Remedy::CapOutput => word(
            "Lower `tool_output.max_bytes`, so that long output goes to a file.",
            "调低 `tool_output.max_bytes`，让过长的输出写入文件。",
        ),
        Remedy::OutputToFile => {
            word("Send long output to a file, and have the agent search it.", "把过长的输出写入文件，让代理按需搜索。")
        }
        Remedy::TeachFix => {
            word("Put the fix for this error into the agent's instructions.", "把该错误的修复方法写进代理的指令。")
        }
        Remedy::RereadAfterFailure => word(
            "Tell the agent to read a file again after an edit of it fails.",
            "让代理在编辑失败后先重新读取该文件。",
        ),
        Remedy::DenyTools => {
            word("Deny these tools in `permission` for this job.", "为该任务在 `permission` 中禁用这些工具。")
        }
    }
}

/// What to change and where, then what the figure leaves out.
pub fn of_saving(saving: &Saving) -> String {
    let what = match &saving.change {
        Change::CompactAt { tokens } => words!(
            "Compact when the context reaches {} tokens. The effect on the quality of the work isn't known.",
            "在上下文达到 {} token 时压缩。这对工作质量的影响未知。",
            units::count(*tokens)
        ),
        Change::Warming { .. } => word(
            "Turn `warming` on, so that the cache outlasts the waits. The keep-alive requests are counted.",
            "开启 `warming`，让缓存撑过等待。保活请求的费用已计入。",
        )
        .into(),
        Change::HourCache => word(
            "Use the one-hour cache, which outlasts the waits. The higher price of its writes is counted.",
            "改用一小时缓存，以撑过等待。其更高的写入费用已计入。",
        )
        .into(),
        Change::StandardTier => word(
            "Use the standard speed. The model is the same, and answers more slowly.",
            "改用标准速度。模型不变，只是回答更慢。",
        )
        .into(),
        Change::DropTools { pattern } => words!(
            "Deny `{pattern}`, which went with the requests and was never called.",
            "禁用 `{pattern}`：它随请求发送，却从未被调用。"
        ),
        Change::Halve { file } => words!(
            "Cut {} to half, since every request carries it. Move what is seldom needed to a skill.",
            "把 {} 缩短一半，因为每次请求都带着它。不常用的内容可移入技能。",
            file.as_deref().unwrap_or(word("the long file of instructions", "过长的指令文件"))
        ),
        Change::Remove { remedy, .. } => of_remedy(Some(*remedy)).into(),
    };
    how(saving).map_or_else(|| what.clone(), |how| words!("{what} {how}", "{what}{how}"))
}

fn how(saving: &Saving) -> Option<String> {
    let (host, file) = (saving.host.name()?, saving.host.config_file()?);
    if saving.setting().is_some() {
        return Some(words!("For {host}, merge the setting into `{file}`.", "在 {host} 中，把该设置合并进 `{file}`。"));
    }
    Some(match saving.knob()? {
        Knob::Set(key, value) => {
            words!(
                "For {host}, set `{key}` to `{value}` in `{file}`.",
                "在 {host} 的 `{file}` 中把 `{key}` 设为 `{value}`。"
            )
        }
        Knob::WindowLess(key, tokens) => words!(
            "For {host}, set `{key}` in `{file}` to the model's window less {tokens}.",
            "在 {host} 的 `{file}` 中把 `{key}` 设为模型窗口减去 {tokens}。"
        ),
        Knob::InputLimit(tokens) => words!(
            "For {host}, give the model a `limit` in `{file}` with its usual `context` and `output`, and an `input` of {tokens}.",
            "在 {host} 的 `{file}` 中为该模型设置 `limit`：`context` 和 `output` 照旧，`input` 设为 {tokens}。"
        ),
        Knob::Command(command) => words!("Start {host} with `{command}`.", "用 `{command}` 启动 {host}。"),
        Knob::Remove(key) => words!(
            "For {host}, choose the plain model, and take `{key}` out of its options in `{file}`.",
            "在 {host} 中选用普通模型，并从 `{file}` 的模型选项中删去 `{key}`。"
        ),
    })
}
