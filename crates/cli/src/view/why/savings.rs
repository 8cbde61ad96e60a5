//! The section that leads `why`, `summary` and the page: what a change would save.

use serde::Serializer;
use serde_json::{Value, json};

use super::{advice, wording};
use crate::language::{word, words};
use crate::view::{Cell, Section, Tone, UNKNOWN, money, units};
use metrics_core::price::Cost;
use metrics_core::why::savings::{Change, Saving};

const MOST_LEADING: usize = 3;

/// Those of `savings` that a first screen shows, for work that cost `whole`.
pub fn leading(savings: &[Saving], whole: Cost) -> &[Saving] {
    &savings[..savings.iter().take(MOST_LEADING).take_while(|saving| saving.is_notable(whole.known)).count()]
}

pub fn section(savings: &[Saving], whole: Cost, is_brief: bool) -> Section {
    let shown = if is_brief { leading(savings, whole) } else { savings };
    let mut rows = Vec::new();
    for saving in shown {
        let runs = (saving.runs > 1).then(|| words!(", in {} runs", "，涉及 {} 次运行", units::count(saving.runs)));
        let has_namesake = shown.iter().any(|other| other.host != saving.host && title(other) == title(saving));
        let host = saving.host.name().filter(|_| has_namesake).map(|name| words!(" ({name})", "（{name}）"));
        let heading =
            Cell::text(title(saving) + &host.unwrap_or_default() + &runs.unwrap_or_default()).toned(Tone::Strong);
        rows.push(vec![Cell::whole(range(saving)), heading]);
        rows.push(vec![Cell::default(), Cell::text(advice::of_saving(saving))]);
        rows.extend(pasteable(saving).map(|json| vec![Cell::default(), Cell::text(json).toned(Tone::Good)]));
    }
    let title = if shown.len() > 1 {
        word("What a change would save (these overlap, so don't add them up)", "改动能省多少（各项有重叠，不可相加）")
    } else {
        word("What a change would save", "改动能省多少")
    };
    Section::table(title, &[], rows)
}

/// The range of the best saving that is worth a look.
pub fn best_range(savings: &[Saving], whole: Cost) -> String {
    leading(savings, whole).first().map_or_else(|| UNKNOWN.into(), range)
}

/// As in "$1.20–$1.90", "about $1.20" or "up to $0.05".
pub fn range(saving: &Saving) -> String {
    let [low, high] = [saving.low, saving.high].map(|usd| money::text(Cost::exact(usd)));
    if money::is_under_a_cent(saving.high) {
        high
    } else if saving.low == 0.0 || money::is_under_a_cent(saving.low) {
        words!("up to {high}", "最多 {high}")
    } else if low == high {
        words!("about {low}", "约 {low}")
    } else {
        format!("{low}–{high}")
    }
}

pub fn title(saving: &Saving) -> String {
    match saving.change {
        Change::CompactAt { .. } => word("Compact earlier", "更早压缩").into(),
        Change::Warming { .. } | Change::HourCache => word("Keep the cache longer", "让缓存保留更久").into(),
        Change::StandardTier => word("Leave the fast tier", "不用快速档").into(),
        Change::DropTools { .. } => word("Drop unused tools", "去掉闲置工具").into(),
        Change::Halve { .. } => word("Shorten the instructions", "缩短指令").into(),
        Change::Remove { kind, cause, .. } => wording::title(kind, cause),
    }
}

pub fn as_json(savings: &[Saving]) -> Vec<Value> {
    let one = |saving: &Saving| {
        json!({
            "kind": saving.kind(), "low": saving.low, "high": saving.high, "advice": advice::of_saving(saving),
            "setting": saving.setting(),
        })
    };
    savings.iter().map(one).collect()
}

pub fn serialize<S: Serializer>(savings: &[Saving], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(as_json(savings))
}

/// The setting on one line, with spaces at which a terminal can break it and leave it valid.
fn pasteable(saving: &Saving) -> Option<String> {
    Some(format!("{:#}", saving.setting()?).lines().map(str::trim).collect::<Vec<_>>().join(" "))
}
