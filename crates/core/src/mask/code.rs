//! Tells source code from a secret, where a word without quotes follows a secret's name.
//!
//! A password in YAML or in a properties file has no quotes either, so each rule asks for a sign that only code has.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::compile;

/// How much of the line before a value is looked at.
const LEAD_BYTES: usize = 120;
const TYPE_ENDINGS: &str = "Like|Object|Buffer|Array|View|Type|Data|Info|Options|Provider|Callback|String|Str|Sequence\
    |(?:Crypto|Private|Public|Secret)Key";

struct Patterns {
    /// What leads to a value only in a program: a declaration, a member of `this`, or a comparison.
    statement: Regex,
    /// A name, perhaps with members and subscripts, or the start of a call.
    expression: Regex,
    /// An expression that no one would choose for a password.
    lookup: Regex,
    type_name: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    statement: compile(concat!(
        r"(?-u)(?:\b(?:const|let|var|val|local|readonly|@State|@Prop|@Link) +\w+\??(?:: *[\w.]+\??)?(?::| +=)",
        r"|\b(?:this|self)\.[\w.]+ +=|\w\?:| ===?) $",
    )),
    expression: compile(r"(?-u)^[(!]*[A-Za-z_]+(?:(?:\??\.|[(\[<][+-]*)[A-Za-z_]\w*|[(\[)\]>?!])*[:.]?$"),
    lookup: compile(concat!(
        r"(?-u)^\(*(?:(?:this|self|BuildConfig)\.|[a-z][A-Za-z]+\[[+-]*[a-z][A-Za-z]*\]\)*$",
        r"|[A-Za-z.?]+\.(?:value|text|type)\)*$)",
    )),
    type_name: compile(&format!(
        r"^(?:(?:[A-Za-z]+\.)?(?:[A-Z][a-z]+)*(?:{TYPE_ENDINGS})|Int|Long|Boolean|Any|any|bytes|Uint8Array|[A-Z][A-Za-z]+<[A-Za-z<>?]+>)(?:\[\]|[?!):])*$"
    )),
});

/// Whether the unquoted `value` is a type or an expression.
pub fn is_code(text: &str, value: &Range<usize>, is_secret_name: fn(&str) -> bool) -> bool {
    let (before, found) = (&text[..value.start], &text[value.clone()]);
    // A shell, a URL and a `.env` file have no space here.
    if !before.ends_with(": ") && !before.ends_with("= ") {
        return false;
    }
    let start = (value.start.saturating_sub(LEAD_BYTES)..value.start).find(|&at| text.is_char_boundary(at));
    let lead = &before[start.unwrap_or(0)..];
    let is_secrets_member = || {
        let member = found.trim_end_matches([')', '!']).rsplit_once('.');
        member.is_some_and(|(_, member)| is_secret_name(member))
    };
    before.ends_with(": ") && PATTERNS.type_name.is_match(found)
        || PATTERNS.expression.is_match(found)
            && (PATTERNS.statement.is_match(lead) || PATTERNS.lookup.is_match(found) || is_secrets_member())
}
