//! Why a run has its outcome, in one line.

use super::{doubts, names, text, units};
use crate::clock;
use metrics_core::snapshot::{
    Activity, BuildError, BuildResult, DecidingBuild, Digest, Loop, Millis, QuotaHit, Refusal, WaitKind,
};
use metrics_core::words::limits;
use metrics_core::words::{word, words};
use metrics_store::head::Head;
use metrics_store::runs::{Outcome, Run, State};

/// In columns.
const LONGEST_QUOTE: usize = 160;

pub fn of_run(run: &Run, now: Millis) -> String {
    reason(&Head::of(&run.snapshot), run.state, now)
}

/// A reason that quotes nothing that was said, run or printed.
pub fn without_text(head: &Head, state: State, now: Millis) -> String {
    let (had_error, mut head) = (head.digest.last_error.is_some(), head.clone());
    head.activity.iter_mut().for_each(Activity::remove_text);
    head.digest.remove_text();
    of_shared(&head, state, had_error, now)
}

/// For a run whose text is gone, and which `had_error` text before.
pub fn of_shared(head: &Head, state: State, had_error: bool, now: Millis) -> String {
    if had_error && state == State::Failed && head.digest.quota.is_none() {
        return word("it ended with an error, whose text is left out", "因错误结束（错误文本未包含）").into();
    }
    reason(head, state, now)
}

pub fn reason(head: &Head, state: State, now: Millis) -> String {
    let digest = &head.digest;
    let error =
        || digest.stop_cause.map(|cause| doubts::stop_cause(cause).into()).or(digest.last_error.as_deref().map(quote));
    let outcome = Outcome::of(state, digest);
    let own = match outcome {
        Outcome::Running | Outcome::Stuck => at_work(head, now),
        Outcome::Dead => with_streaks(death(digest), digest),
        Outcome::Stopped => digest.stopped.as_ref().map(limits::reason).unwrap_or_default(),
        Outcome::Failed => error().unwrap_or_else(|| word("no error was recorded", "没有记录到错误信息").into()),
        Outcome::Aborted => error().unwrap_or_else(|| word("stopped before its end", "未完成即被中止").into()),
        Outcome::Done => digest.refusal.as_ref().map_or_else(|| of_builds(digest), refusal),
        Outcome::Red | Outcome::Green => of_builds(digest),
    };
    let only_waits = State::bottleneck(&head.activity).is_some_and(|activity| activity.awaits_quota);
    match digest.quota.as_ref().map(|hit| quota(hit, now)) {
        Some(quota) if outcome == Outcome::Failed => quota,
        Some(quota) if only_waits => words!("{quota}; waiting", "{quota}；正在等待"),
        Some(quota) => words!("{own}; {quota}", "{own}；{quota}"),
        None => own,
    }
}

/// As in "quota spent; resets at 03:10". A reset that is not within half a day has its date.
pub fn quota(hit: &QuotaHit, now: Millis) -> String {
    const HALF_A_DAY: u64 = 12 * 3_600_000;
    let Some((reset, time)) = hit.resets_at.and_then(|reset| Some((reset, clock::local(reset)?))) else {
        return word("quota spent", "额度已用完").into();
    };
    let time =
        if reset.abs_diff(now) < HALF_A_DAY { time.format("%H:%M").to_string() } else { units::brief_time(reset) };
    words!("quota spent; resets at {time}", "额度已用完；{time} 重置")
}

/// What the builds say of the code as it was left.
pub fn of_builds(digest: &Digest) -> String {
    let Some(build) = &digest.deciding_build else {
        return match digest.last_build {
            Some(_) => word("only the Android app was built", "只构建了 Android 应用").into(),
            None => word("no build was run", "没有运行过构建").into(),
        };
    };
    let (tool, edited) = (&build.tool, build.files_edited_since);
    match build.result {
        BuildResult::Failed => red_build(build),
        BuildResult::Success if edited > 0 => {
            let files = units::counted(edited, "file", "个文件");
            words!("{files} edited since the last {tool} build succeeded", "最后一次 {tool} 构建成功后又修改了 {files}")
        }
        BuildResult::Success => words!("the last {tool} build succeeded", "最后一次 {tool} 构建成功"),
        BuildResult::Unknown | BuildResult::Unrecognized => {
            words!("the last {tool} build has no verdict", "最后一次 {tool} 构建结果不明")
        }
    }
}

/// As in "waiting for a permission (bash: rm -r build) for 12m05s, in agent explore".
pub fn doing(activity: &Activity, now: Millis) -> String {
    let agent =
        activity.agent.as_ref().map(|agent| words!(", in agent {agent}", "（代理 {agent}）")).unwrap_or_default();
    let [time, silence] = [activity.since, activity.silent_since()].map(|since| units::duration(now - since));
    let length = match activity.state {
        _ if time != silence => words!(" for {time}, silent for {silence}", " 已持续 {time}，{silence} 无输出"),
        WaitKind::Tool | WaitKind::Generation => words!(", silent for {time}", "，{time} 无输出"),
        _ => words!(" for {time}", " 已持续 {time}"),
    };
    let next_try = time_to_retry(activity, now).map(units::duration);
    let next_try = next_try.map(|left| words!(", next try in {left}", "，{left} 后重试")).unwrap_or_default();
    format!("{}{}{length}{next_try}{agent}", names::wait(activity.state), subject(activity))
}

/// `None` unless the next try is known, and still to come.
pub fn time_to_retry(activity: &Activity, now: Millis) -> Option<Millis> {
    activity.retry_at.map(|due| due.saturating_sub(now)).filter(|left| *left > 0)
}

/// As in "10505001 Cannot find name 'x'".
pub fn build_error(error: &BuildError) -> String {
    let message = Some(error.message.as_str()).filter(|message| !message.is_empty()).or(error.rule.as_deref());
    quote(&error.code.as_deref().into_iter().chain(message).collect::<Vec<_>>().join(" "))
}

fn refusal(Refusal { permission, target }: &Refusal) -> String {
    let asked = quote(&[permission].into_iter().chain(target).cloned().collect::<Vec<_>>().join(": "));
    words!(
        "a permission was refused ({asked}), and nothing was built after that",
        "授权被拒绝（{asked}），此后没有构建"
    )
}

fn at_work(head: &Head, now: Millis) -> String {
    let activity =
        State::bottleneck(&head.activity).map_or(word("working", "工作中").into(), |found| doing(found, now));
    with_streaks(activity, &head.digest)
}

/// Adds what keeps going wrong to the words for what a run is or was doing.
fn with_streaks(activity: String, digest: &Digest) -> String {
    let (retries, builds) = (digest.retries_in_a_row, digest.failed_builds_in_a_row);
    let parts = [
        Some(activity),
        digest.r#loop.as_ref().map(circle),
        (retries == 1).then(|| word("1 retry in a row", "已连续重试 1 次").into()),
        (retries > 1).then(|| words!("{retries} retries in a row", "已连续重试 {retries} 次")),
        (builds > 0)
            .then(|| word(units::plural(builds, "failed build") + " in a row", format!("构建连续失败 {builds} 次"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(word("; ", "；"))
}

fn circle(Loop { calls, times }: &Loop) -> String {
    let calls = calls.iter().map(|call| format!("{} {}", call.tool, call.target.as_deref().unwrap_or("")));
    let calls = quote(&calls.map(|call| call.trim_end().to_owned()).collect::<Vec<_>>().join(" → "));
    words!("in a loop: {calls}, {times} times with the same result", "陷入循环：{calls}，{times} 次结果相同")
}

fn death(digest: &Digest) -> String {
    let Some(activity) = State::bottleneck(&digest.died_doing) else {
        return word("its process died", "进程意外结束").into();
    };
    let when = match activity.state {
        WaitKind::Permission => word("waiting for a permission", "等待授权时"),
        WaitKind::Question => word("waiting for an answer", "等待回答时"),
        WaitKind::Retry => word("waiting to retry", "等待重试时"),
        WaitKind::Subagent => word("waiting for a subagent", "等待子代理时"),
        WaitKind::Tool => word("running a tool", "运行工具时"),
        WaitKind::Generation => word("while the model wrote", "模型生成时"),
        WaitKind::ModelWait => word("waiting for the model", "等待模型响应时"),
        WaitKind::Host | WaitKind::Unrecognized => word("between steps", "两步之间"),
    };
    words!("its process died {when}{}", "进程在{when}意外结束{}", subject(activity))
}

fn red_build(
    DecidingBuild { tool, failed_in_a_row: count, first_error, tests_not_rerun, .. }: &DecidingBuild,
) -> String {
    let builds = if *tests_not_rerun {
        words!(
            "{tool} tests failed, and no later build shows them passing",
            "{tool} 测试未通过，此后的构建也未表明测试通过"
        )
    } else if *count > 1 {
        words!("the last {count} {tool} builds failed", "最后 {count} 次 {tool} 构建均失败")
    } else if *count == 0 {
        words!("the last {tool} build with a verdict failed", "最后一次有结果的 {tool} 构建失败")
    } else {
        words!("the last {tool} build failed", "最后一次 {tool} 构建失败")
    };
    match first_error.as_ref().map(build_error).filter(|error| !error.is_empty()) {
        Some(error) => words!("{builds}: {error}", "{builds}：{error}"),
        None => builds,
    }
}

/// What an activity is about, in brackets after a space; nothing where that is not known.
fn subject(activity: &Activity) -> String {
    let parts: Vec<&str> = [&activity.detail, &activity.target].into_iter().filter_map(Option::as_deref).collect();
    let subject = quote(parts.join(": ").trim_end_matches([':', ' ']));
    if subject.is_empty() { subject } else { format!(" ({subject})") }
}

fn quote(recorded: &str) -> String {
    text::shorten(&text::one_line(recorded), LONGEST_QUOTE).into()
}
