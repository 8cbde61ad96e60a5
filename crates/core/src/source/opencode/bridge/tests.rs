use super::Bridge;
use crate::source::opencode::ends_work;

/// The text of each delta after the bridge. A delta is given as its part and its text, escaped as JavaScript would.
fn texts(deltas: &[(&str, &str)]) -> Vec<String> {
    let mut bridge = Bridge::default();
    let read = |(part, text): &(&str, &str)| {
        let properties = format!(r#"{{"sessionID":"s","partID":"{part}","delta":"{text}"}}"#);
        let json = format!(r#"{{"type":"message.part.delta","properties":{properties}}}"#);
        bridge.read(json, 0).ok().unwrap()[0].0.value["properties"]["delta"].as_str().unwrap().to_owned()
    };
    deltas.iter().map(read).collect()
}

#[test]
fn a_split_character_goes_whole_to_the_later_delta_of_its_own_part() {
    let deltas = [("a", r"x\ud83c"), ("b", r"\ud83d"), ("a", r"\udf89\ud83d"), ("b", r"\ude80y"), ("a", r"\ude00")];
    assert_eq!(texts(&deltas), ["x", "", "🎉", "🚀y", "😀"]);
}

#[test]
fn a_half_without_a_partner_and_text_that_looks_like_one_are_not_mended() {
    assert_eq!(texts(&[("a", r"\\ud83c"), ("a", r"\udf89")]), [r"\ud83c", "\u{fffd}"]);
}

#[test]
fn work_ends_with_an_idle_or_an_outcome_and_not_with_text_that_quotes_one() {
    for (json, expected) in [
        (r#"{"type":"session.idle"}"#, true),
        (r#"{"type":"session.status","properties":{"status":{"type":"idle"}}}"#, true),
        (r#"{"type":"session.status","properties":{"status":{"type":"busy"}}}"#, false),
        (r#"{"data":{"error":{"type":"aborted"}},"type":"session.execution.failed"}"#, true),
        (r#"{"type":"session.execution.started"}"#, false),
        (r#"{"type":"session.text.delta","data":{"delta":"{\"type\":\"session.idle\"}"}}"#, false),
    ] {
        assert_eq!(ends_work(json), expected, "{json}");
    }
}
