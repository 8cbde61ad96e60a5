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

/// What follows a name to choose a mode or a route, and leaves the rates as they are.
static MODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("([:-](thinking|think|no-?thinking|cloud|1m)|:(latest|nitro|floor|exacto|online))+$")
        .expect("a valid pattern")
});
/// Other ways to write a bare name, each with the maker's way.
static RESPELLINGS: LazyLock<[(Regex, &str); 8]> = LazyLock::new(|| {
    [
        ("^(coding|zai|z-ai)-", ""),
        ("([0-9])p([0-9])", "$1-$2"),
        ("^(k[0-9])", "kimi-$1"),
        ("^(glm|gpt|kimi|minimax)([km]?[0-9])", "$1-$2"),
        ("^qwen-([0-9])", "qwen$1"),
        ("^claude-([4-9](?:-[0-9])?)-(opus|sonnet|haiku|fable)", "claude-$2-$1"),
        ("^(gpt-[5-9].*)-(minimal|low|medium|high|xhigh)$", "$1"),
        (":", "-"),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).expect("a valid pattern"), replacement))
});

/// Providers that run a model on the user's own machine, without the punctuation in their names.
const LOCAL: [&str; 10] =
    ["ollama", "lmstudio", "llamacpp", "llamaserver", "vllm", "mlx", "omlx", "local", "localhost", "atomicchat"];

/// Models that nobody can run at home, so that a local provider is only a proxy for them.
static CLOSED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("/(claude-|gemini-|gpt-[3-9]|grok-[3-9])").expect("a valid pattern"));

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
    if let [.., name] = &names[..] {
        // A mode may be part of a model's own name, as in `kimi-k2-thinking`, so it goes last.
        let without_mode = DATE.replace(&MODE.replace(name, ""), "").into_owned();
        names.extend([respelled(name), respelled(&without_mode)]);
    }
    names.dedup();
    names
}

fn respelled(name: &str) -> String {
    RESPELLINGS.iter().fold(name.into(), |name, (pattern, replacement)| pattern.replace_all(&name, *replacement).into())
}

/// Whether `model`, in lower case, says that it is free, or runs locally. Ollama also relays to models in its cloud.
pub fn is_free(model: &str) -> bool {
    let ends_in = |word| model.strip_suffix(word).is_some_and(|rest| rest.ends_with([':', '-', '/']));
    let provider = model.split_once('/').map_or("", |(provider, _)| provider).replace(['.', '-', '_'], "");
    let is_local = [provider.as_str(), provider.trim_end_matches("local")].iter().any(|name| LOCAL.contains(name));
    ends_in("free") || is_local && !ends_in("cloud") && !CLOSED.is_match(model)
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
