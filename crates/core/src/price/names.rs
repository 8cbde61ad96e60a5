//! The many spellings of one model's name.

use std::sync::LazyLock;

use regex::Regex;

/// What gateways put around a name: Bedrock's region, maker and revision, Vertex's `@version`, and notes such as `[1m]`.
static WRAPPING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([a-z-]+\.)?(anthropic|openai|deepseek|qwen|moonshotai|minimax|zai)\.|-v[0-9]:[0-9]$| ?[@\[(].*")
        .expect("a valid pattern")
});
static DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("-20[0-9]{2}-?[01][0-9]-?[0-3][0-9]$").expect("a valid pattern"));

/// Agents that put the reasoning effort into the model's name. Elsewhere `-medium` may be another model.
const EFFORT_IN_NAME: [&str; 2] = ["antigravity/", "cursor/"];

/// A model's name without its provider, in lower case, with `-` between its words.
pub fn bare_name(model: &str) -> String {
    model.rsplit('/').next().unwrap_or(model).to_lowercase().replace(['.', '_', ' '], "-")
}

/// The bare names that surely mean the same model as `model`, the most exact first.
pub fn spellings(model: &str) -> Vec<String> {
    let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    let mut plain = bare_name(&WRAPPING.replace_all(&name, ""));
    if EFFORT_IN_NAME.iter().any(|provider| model.starts_with(provider)) {
        for effort in ["-low", "-medium", "-high", "-thinking"] {
            plain.truncate(plain.strip_suffix(effort).unwrap_or(&plain).len());
        }
    }
    let undated = DATE.replace(&plain, "").into_owned();
    let mut names = vec![bare_name(model), plain, undated];
    names.dedup();
    names
}

/// Whether `pattern` is `model`, with or without its provider, whatever the case. `*` stands for any characters.
pub fn matches(pattern: &str, model: &str) -> bool {
    let (pattern, model) = (pattern.to_lowercase(), model.to_lowercase());
    let after_slashes = model.match_indices('/').map(|(at, _)| &model[at + 1..]);
    std::iter::once(model.as_str()).chain(after_slashes).any(|name| fits(&pattern, name))
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.and_then(|name| middle.split('*').try_fold(name, |name, piece| Some(name.split_once(piece)?.1))).is_some()
}
