//! Masks secrets of common shapes. One that looks like any other word can't be found.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub const MASK: &str = "[masked]";
/// How the name of a secret ends. `tokens` is no such name.
const NAME: &str = concat!(
    "(?:(?i:pass(?:word|wd|phrase)|(?:store|key)_?(?:pass|pwd)|[_.;-](?:pwd|pass)|secret|token|credentials?|authorization",
    "|(?:api|access|secret|private|signing|encryption|auth|account|app)[_-]?key)",
    // Environment variables.
    "|(?:PASSWORD|SECRET|TOKEN|_KEY)(?:_[A-Z0-9]+)*)",
);
/// Quoted, perhaps inside JSON text, or bare.
const VALUE: &str = r#"\\"(?:[^"\\\n]|\\[^"])*\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|["']?[^\s"',;]+"#;

/// Each match is masked, but for its first group and the one named `after`.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let tokens = [
        r"[sr]k[-_][A-Za-z0-9_-]{16,}",
        r"(?:gh[pousr]|github_pat|npm|hf|gsk)_[A-Za-z0-9_]{16,}",
        r"(?:glpat|xox[a-z]|xai|pypi)-[A-Za-z0-9_-]{10,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"(?:AIza|LTAI|ya29\.)[A-Za-z0-9_-]{16,}",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{4,}\.[A-Za-z0-9_-]*",
    ];
    let patterns = [
        // A preview may have cut either end of a key off.
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)".into(),
        r"()(?:[A-Za-z0-9+/=]+\r?\n)+-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----".into(),
        format!(r"(^|[^A-Za-z0-9]|\\[nt])(?:{})", tokens.join("|")),
        r"((?i:bearer) +|(?i:authorization[^\n]{0,5}(?:basic|token)) +)[A-Za-z0-9._~+/=-]{8,}".into(),
        r"(://[^/\s:@]*:)[^/\s]+(?<after>@)".into(),
        r"(://)[A-Za-z0-9_-]{16,}(?<after>@)".into(),
        r#"(curl [^\n]*(?:-u|--user) ['"]?[^\s:]+:)[^\s'"]+"#.into(),
        r#"((?i:cookie)["']?: *["']?)[^\n"']+"#.into(),
        // A default after a lookup, and a declaration with a type.
        format!(r#"({NAME}[^\n]{{0,80}}?(?:\?:|\?\?|\|\|) *)(?:"[^"\n]*"|'[^'\n]*')"#),
        format!(r"({NAME}\??: *[A-Za-z]+\?? *= *)(?:{VALUE})"),
        // `name: value` and `name = value`, perhaps in JSON or Markdown.
        format!(r#"({NAME}\\?["'*`]*[ \t]*(?:[:=：]=?|=>)\**[ \t]*)(?:{VALUE})"#),
        // Gradle's `name "value"`, and a name that is itself a string, followed by its value.
        format!(
            r#"({NAME}(?:[ (]+|", *|",\s*"value": *|"\s+[a-z:]*value=))(?:"(?:[^"\\\n]|\\.)*"(?<after>$|[^:])|'[^'\n]*')"#
        ),
        format!(r#"(<[^<>/\n]*{NAME}"?>)[^<\n]+"#),
        format!(r"((?:^|\s)-[A-Za-z0-9_-]*{NAME} +)(?:{VALUE})"),
    ];
    patterns.iter().map(|pattern: &String| Regex::new(pattern).expect("a valid pattern")).collect()
});

pub fn mask(text: &str) -> String {
    let replacement =
        |found: &Captures| format!("{}{MASK}{}", &found[1], found.name("after").map_or("", |after| after.as_str()));
    SECRETS.iter().fold(text.to_owned(), |text, pattern| {
        if pattern.is_match(&text) { pattern.replace_all(&text, replacement).into() } else { text }
    })
}

pub fn is_secret_name(key: &str) -> bool {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("{NAME}$")).expect("a valid pattern"));
    ENDING.is_match(key)
}
