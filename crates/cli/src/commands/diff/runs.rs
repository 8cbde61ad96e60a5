//! Two runs side by side.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::tables;
use crate::clock;
use crate::language::{word, words};
use crate::night::compare::Side;
use crate::night::compare::figures::{Amount, Pair, Pairs, Unit};
use crate::view::{Cell, Section, Tone, money, names, units};
use metrics_core::night::conditions::{Condition, Difference};
use metrics_core::night::split::Split;
use metrics_core::price::Prices;
use metrics_core::snapshot::Counts;
use metrics_core::why;
use metrics_store::runs::Run;

/// Its words are in the language spoken while it is made.
pub struct TwoRuns {
    sides: [Side; 2],
    aspects: Vec<Aspect>,
    changes: Vec<Difference>,
    figures: Pairs,
    tool_calls: Pairs,
    split: Option<Split>,
}

/// Something that is the same or not, rather than more or less. `None` is unknown.
struct Aspect {
    key: String,
    label: &'static str,
    sides: [Option<String>; 2],
    is_changed: Option<bool>,
}

impl TwoRuns {
    pub fn of(runs: &[Run; 2], prices: Prices) -> Self {
        let sides = runs.each_ref().map(|run| Side::of(run, &why::explain(&run.snapshot, prices), clock::now()));
        let ([a, b], tools) = (&sides, runs.each_ref().map(|run| &run.snapshot.totals.tools));
        let tool_calls = tools[0].keys().chain(tools[1].keys()).collect::<BTreeSet<_>>().into_iter().map(|name| {
            let [a, b] = tools.map(|side| Amount::exact(Some(side.get(name).map_or(0.0, |stats| stats.calls as f64))));
            (name.clone(), Pair { unit: Unit::Count, a, b })
        });
        let mut changes = a.conditions.against(&b.conditions);
        let aspects = aspects(runs, &sides, &changes);
        changes.retain(|difference| difference.changed == Some(true));
        Self {
            aspects,
            changes,
            figures: Pairs::of(&a.figures, &b.figures),
            tool_calls: Pairs(tool_calls.collect()),
            split: a.split(b),
            sides,
        }
    }

    pub fn as_json(&self) -> Value {
        let aspect = |Aspect { key, sides, is_changed, .. }: &Aspect| {
            (key.clone(), json!({ "a": sides[0], "b": sides[1], "changed": is_changed }))
        };
        json!({
            "a": self.sides[0].sessions[0], "b": self.sides[1].sessions[0],
            "aspects": self.aspects.iter().map(aspect).collect::<Value>(),
            "figures": self.figures, "toolCalls": self.tool_calls, "split": self.split, "changes": self.changes,
        })
    }

    pub fn sections(&self) -> Vec<Section> {
        let aspects = self.aspects.iter().filter(|aspect| aspect.sides != [None, None]).map(|aspect| {
            let verdict = match aspect.is_changed {
                Some(true) => Cell::whole(word("changed", "不同")).toned(Tone::Warning),
                Some(false) => Cell::whole(word("same", "相同")).toned(Tone::Muted),
                None => Cell::default(),
            };
            let [a, b] = aspect.sides.each_ref().map(|side| Cell::maybe(side.as_ref()));
            vec![Cell::whole(aspect.label), a, b, verdict]
        });
        let [a, b] = self.sides.each_ref().map(|side| Cell::text(&side.sessions[0]));
        let ids = vec![Cell::whole(word("session", "会话")), a, b, Cell::default()];
        let table = |title: &str, is_time: bool| {
            let mut pairs: Vec<_> =
                self.figures.0.iter().filter(|(_, pair)| (pair.unit == Unit::Time) == is_time).collect();
            pairs.retain(|(name, pair)| !pair.is_blank() || name == "failures");
            pairs.sort_by_key(|(name, pair)| (name != "listCost", pair.unit != Unit::Cost));
            tables::figures(title, pairs.into_iter().map(|(name, pair)| (tables::label(name), *pair)))
        };
        let split = match self.split {
            Some(split) => {
                tables::split(word("Why the cost changed", "费用为何变化"), split, self.figures.get("steps"))
            }
            None if !self.sides.iter().all(Side::has_ended) => Section::remark(word(
                "A run did not get to its end, so what it cost less is no saving.",
                "有运行未能结束，少花的费用不算节省。",
            )),
            None => Section::remark(word(
                "The change in cost is unknown: a run lacks a price. `why` says which, and how to give it one.",
                "费用变化未知：有运行缺少价格。`why` 会指出缺哪个，以及如何补上。",
            )),
        };
        let bill = tables::risen_bill(self.figures.get("listCost"), self.figures.get("cost"));
        // The table of aspects shows a changed name well enough.
        let changes = self.changes.iter().filter(|change| change.a.is_none());
        vec![
            Section::table(word("Runs", "运行"), &["", "A", "B", ""], std::iter::once(ids).chain(aspects)),
            tables::changes(changes.map(|change| (change.what, tables::lines(change)))),
            split,
            Section::remark(bill.map(|rise| words!("Note that {rise}.", "注意，{rise}。")).unwrap_or_default()),
            table(word("Figures", "数据"), false),
            table(word("Time", "时间"), true),
            tables::figures(
                word("Tool calls", "工具调用"),
                self.tool_calls.0.iter().map(|(name, pair)| (name.as_str(), *pair)),
            ),
            Section::remark(money::legend(self.sides.iter().map(|side| side.profile.list_cost()))),
        ]
    }
}

fn aspects(runs: &[Run; 2], sides: &[Side; 2], conditions: &[Difference]) -> Vec<Aspect> {
    let aspect = |key: &str, label, sides: [Option<String>; 2]| {
        let is_changed = sides[0].as_ref().zip(sides[1].as_ref()).map(|(a, b)| a != b);
        Aspect { key: key.into(), label, sides, is_changed }
    };
    let each = |pick: &dyn Fn(&Side) -> Option<String>| sides.each_ref().map(pick);
    let top = |counts: &Counts| (!counts.is_empty()).then(|| units::top(counts));
    let last_builds = runs.each_ref().map(|run| {
        run.snapshot.builds.last().map(|build| format!("{} {}", build.tool, names::build_result(build.result)))
    });
    let mut aspects = vec![
        aspect("status", word("status", "状态"), each(&|side| Some(names::state(side.state).into()))),
        aspect("outcome", word("outcome", "结果"), each(&|side| Some(names::outcome(side.outcome).into()))),
    ];
    aspects.extend(conditions.iter().map(|difference| Aspect {
        key: json!(difference.what).as_str().unwrap_or_default().into(),
        label: tables::condition_name(difference.what),
        sides: describe(difference),
        is_changed: difference.changed,
    }));
    aspects.extend([
        aspect("lastBuild", word("last build", "最后一次构建"), last_builds),
        aspect(
            "lastHvigorBuild",
            word("last hvigor build", "最后一次 hvigor 构建"),
            each(&|side| side.last_hvigor_build.map(|result| names::build_result(result).into())),
        ),
        aspect("topErrorCodes", word("top error codes", "常见错误码"), each(&|side| top(&side.error_codes))),
        aspect("droid2hmos", "droid2hmos", each(&|side| top(&side.droid2hmos))),
    ]);
    aspects
}

/// A name as it is; a list as in "120 lines, 2 only here".
fn describe(difference: &Difference) -> [Option<String>; 2] {
    let sides = [(&difference.a, difference.removed.len()), (&difference.b, difference.added.len())];
    [0, 1].map(|side| {
        let (name, own) = sides[side];
        let Some(size) = difference.sizes[side].map(|size| size as u64) else { return name.clone() };
        let all = if difference.what == Condition::Tools {
            units::counted(size, "tool", "个")
        } else {
            units::counted(size, "line", "行")
        };
        Some(if own > 0 { words!("{all}, {own} only here", "{all}，{own} 项独有") } else { all })
    })
}
