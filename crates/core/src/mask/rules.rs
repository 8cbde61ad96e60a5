//! Secrets that what stands beside them gives away: a name, a program's flag, a place in a URL.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::{MASK, code, compile, is_plain};

/// How the name of a secret ends. `tokens` is no such name.
const NAME: &str = concat!(
    "(?:(?i-u:pass(?:word|wd|phrase)|(?:store|key|alias|ssh)_?(?:pass|pwd)|[_.;-](?:pwd|pass)|_auth|secret|token",
    "|credentials?|authorization|key-data",
    "|(?:api|access|secret|private|signing|encryption|auth|account|app|master|license|subscription)[_-]?key)",
    "|[a-z]Pwd",
    // Environment variables.
    "|(?:PASSWORD|SECRET|TOKEN|_KEY)(?:_[A-Z0-9]+)*)",
);
const CHINESE_NAME: &str = "(?:密码|密碼|口令|密钥|秘钥|私钥|密鑰|金鑰|令牌|凭证|授权码)";
/// Names that harmless values have too. opencode's `auth.json` and Docker's `config.json` keep secrets under them.
const VAGUE_NAME: &str = "(?:key|refresh|access|auth)";
/// In quotes, perhaps inside JSON text. The closing quote may have been cut off.
const QUOTED: &str = concat!(
    r#"\\+"((?:[^"\\\r\n]|\\\\\\"|\\[^"\r\n])*)"#,
    r#"|"((?:[^"\\\r\n]|\\.)*)|'([^'\r\n]*)|`([^`\r\n]*)|“([^”\r\n]*)|「([^」\r\n]*)"#,
);
/// A character of a value without quotes, and the same but for the brackets that open a structure.
const BARE: &str = r#"(?:[^\s"'`,;\\，。；、）]|\\+[^\s"'nrt\\])"#;
const BARE_START: &str = r#"(?:[^\s"'`,;\\，。；、）{\[]|\\+[^\s"'nrt\\])"#;
/// Whatever may lie between two members: quotes, commas, line breaks, their escapes and line numbers.
const GAP: &str = r"(?:[^A-Za-z]|\\[nrt]){1,48}";
/// A program's other arguments, and the space before its next one.
const ARGUMENTS: &str = r"(?:[^\n|&]|\\\r?\n)*?";
const SPACE: &str = r"(?:[ \t]|[\\^`]\r?\n)+";

/// Patterns whose groups are secrets. They are compiled when a text first has the hint.
struct Family {
    hint: Regex,
    write: fn(&str) -> Vec<String>,
    patterns: OnceLock<Vec<Regex>>,
    is_secret: fn(&str) -> bool,
}

static FAMILIES: LazyLock<[Family; 6]> = LazyLock::new(|| {
    let family = |hint: &str, write: fn(&str) -> Vec<String>, is_secret: fn(&str) -> bool| Family {
        hint: compile(hint),
        write,
        patterns: OnceLock::new(),
        is_secret,
    };
    [
        family(NAME, named, is_value),
        family(CHINESE_NAME, named_in_chinese, is_value),
        family(&format!(r#"{VAGUE_NAME}\\*["']? *[:=]"#), vaguely_named, is_key),
        family("mysql|mariadb|sshpass|login|redis-cli|mongo|curl|zip|7z|pass:", flags, is_value),
        family("://|[?&][A-Za-z-]+=|hook", in_urls, is_value),
        family(r#"(?i-u:bearer|cookie)|(?:api|oauth|wellknown)\\*""#, in_credentials, is_value),
    ]
});

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for family in FAMILIES.iter().filter(|family| family.hint.is_match(text)) {
        let patterns = family.patterns.get_or_init(|| {
            let bare = format!(r#"[{{\[]*{BARE_START}{BARE}*(?:[,;]+{BARE}+|["'][A-Za-z0-9]{BARE}*)*"#);
            (family.write)(&format!("(?:{QUOTED}|({bare}))")).iter().map(|pattern| compile(pattern)).collect()
        });
        for found in patterns.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            let values = found.iter().skip(1).flatten().filter_map(|value| narrow(text, value.range()));
            let values = values.filter(|value| (family.is_secret)(&text[value.clone()]));
            secrets.extend(values.flat_map(|value| with_further_words(text, value)));
        }
    }
    secrets
}

/// Whether a member of this name holds a secret, whatever its value looks like.
pub fn is_secret_name(name: &str) -> bool {
    static ENDING: LazyLock<Regex> =
        LazyLock::new(|| compile(&format!("(?:{NAME}|{CHINESE_NAME}|(?i-u:^pass|^pwd|cookie))$")));
    ENDING.is_match(name)
}

pub fn is_vague_name(name: &str) -> bool {
    matches!(name, "key" | "refresh" | "access" | "auth")
}

pub fn is_random(value: &str) -> bool {
    value.len() >= 8
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._~+/=|:-".contains(&byte))
        && !is_plain(value)
}

/// Whether a value under a vague name is a secret. Most are not: they are a table's number, or words such as
/// `X-Frame-Options`.
pub fn is_key(value: &str) -> bool {
    let is_number = value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_digit());
    let humps = value.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let is_words = value.contains(['-', '_', '.'])
        && value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_.".contains(&byte))
        && value.contains(|letter: char| letter.is_ascii_lowercase())
        && humps.count() * 6 <= value.len();
    is_random(value) && !is_number && !is_words
}

/// Whether what stands in a secret's place could be one, and is no type, keyword or reference to one kept elsewhere.
fn is_value(value: &str) -> bool {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        compile(concat!(
            r"^(?:\s.*|(?:true|false|null|undefined|None|nil|[Ss]tring|str|number|boolean|async|await|new|0|Bearer|Basic",
            // What a manual writes in a secret's place.
            r"|string;|<[a-z]+(?:[ _-][a-z]+|[A-Z][a-z]+)*>|(?:your|YOUR)(?:[_-][A-Za-z]+)+|x{3,}|[a-z_-]{0,7}\.\.\.",
            r"|Bearer (?:\.\.\.|\{env:[A-Z0-9_]+\}|\$\{[A-Za-z0-9_.]+\})|\$[A-Z]+(?:_[A-Z0-9]+)+",
            // A call, such as `store.get(` or `readToken(`.
            r"|[a-z]+(?:\.[A-Za-z]+|[A-Z][a-z]+)+\(.*",
            // A prompt for a password ends no line, so a build's next words may follow it.
            r"|BUILD|COMPILE|ERROR:?|FAILED|FAILURE:?|WARN(?:ING)?:?|error:?|warning:?",
            r"|--[a-z-]+|\$\{[A-Za-z0-9_.]+\}|\$[A-Z_]+|%[A-Z_]+%|\{env:[A-Z0-9_]+\}|process\.env\.[A-Z0-9_]+)[?)\]}>]*)$",
        ))
    });
    value.strip_prefix(MASK).unwrap_or(value).contains(char::is_alphanumeric) && !HARMLESS.is_match(value)
}

/// Leaves out of a value what belongs to the text around it.
fn narrow(text: &str, value: Range<usize>) -> Option<Range<usize>> {
    let (before, found) = (&text[..value.start], &text[value.clone()]);
    if before.trim_end_matches(' ').ends_with("\":") {
        return Some(value.start..value.start + found.trim_end_matches([']', '}']).len());
    }
    // A build names its tasks `:module:task`, and a module may well be called `token`.
    let is_name = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    let start = before.strip_suffix(':').and_then(|name| name.trim_end_matches(is_name).strip_suffix(':'));
    let is_task = start.is_some_and(|start| start.chars().next_back().is_none_or(|last| " '".contains(last)));
    let is_syntax = before.trim_end_matches([' ', ':', '\\', '"', '\'', '`']).ends_with("xpected token");
    (!is_task && !is_syntax && !code::is_code(text, &value, is_secret_name)).then_some(value)
}

/// In YAML and in a properties file a password goes on to the end of its line, spaces included. A shell's variable doesn't,
/// and shows itself by its capitals, or by a path, a flag or an operator that follows. Each word is a secret by itself,
/// since a stream has let the space before it go.
fn with_further_words(text: &str, value: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    const LONGEST_KEY: usize = 200;
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        compile(concat!(
            // What `grep` and `cat -n` put before a line.
            r"^(?:[^\s:]+[:-][0-9]+[:-])?[^A-Za-z#*/]*",
            r"[A-Za-z0-9_.-]*(?:(?i-u:pass(?:word|phrase))(?:: +| = )|[Pp]ass(?:word|phrase)=)$",
        ))
    });
    static WORDS: LazyLock<Regex> = LazyLock::new(|| compile(r#"^(?: [^ \t\r\n"'#\\./~&|<>=-][^ \t\r\n"\\]*)+"#));
    let lead = text[..value.start].bytes().rev().take(LONGEST_KEY).take_while(|&byte| byte != b'\n').count();
    let key = text.get(value.start - lead..value.start).filter(|key| lead < LONGEST_KEY && KEY.is_match(key));
    let words = key.and_then(|_| WORDS.find(&text[value.end..]));
    let further = words.into_iter().flat_map(|words| words.as_str().split(' ').skip(1)).scan(value.end, |end, word| {
        *end += 1 + word.len();
        Some(*end - word.len()..*end)
    });
    std::iter::once(value).chain(further)
}

fn named(value: &str) -> Vec<String> {
    vec![
        // `name: value` and `name = value`, perhaps in JSON, in Markdown or as a subscript.
        format!(r#"{NAME}\\*["'*`]*\]?[ \t]*(?:=>|[:=：]=*)(?:\*\*)?[ \t]*{value}"#),
        // A declaration with a type, and a default after a lookup.
        format!(r"{NAME}\??: *[A-Za-z]+\?? *= *{value}"),
        format!(r"{NAME}[^\n]{{0,80}}?(?:\?:|\?\?|\|\|) *(?:{QUOTED})"),
        // Gradle's `name "value"`, and a name that is itself a string, followed by its value.
        format!(
            r#"{NAME}(?:[ (]+|["'],\s*|\.set\()(?:"((?:[^"\\\n]|\\.)*)(?:"(?:$|[^:])|\\?$)|'([^'\n]*)(?:'(?:$|[^:])|$)|\\"([^"\\\n]*)(?:\\"(?:$|[^:])|\\?$))"#
        ),
        // Kubernetes' and Android's pairs of a name and a value, in either order.
        format!(r#"{NAME}(?:\\*"|'|\r?\n|\\[rn]|,)(?:{GAP})?(?:[a-z]+:)?value\\*["']?[:=] *{value}"#),
        format!(
            r#"value\\*["']?: *{value}(?:[^A-Za-z{{}}-]|\\[nrt]){{1,48}}name\\*["']?: *\\*["']?[A-Za-z0-9_.-]*{NAME}(?-u:\b)"#
        ),
        // A YAML block, an XML element, a flag and a header with its scheme.
        format!(r"{NAME}: *[|>][+-]?\r?\n[ \t]+([^\r\n]+)"),
        format!(r#"<[^<>/\n]*{NAME}\\?"?>([^<\r\n]+)"#),
        format!(r#"(?:^|[\s"'])(?:-[A-Za-z0-9_.-]*{NAME}|-pass|-pwd){SPACE}{value}"#),
        format!(r#"(?i-u:authorization)[\\"' :=]{{1,8}}(?i-u:basic|bearer|token|digest|bot) +{value}"#),
        // `.netrc`, and a setting made by a command.
        format!(r"(?:login +[^\s]+\s+password|(?:config|configure) +set +[^\s]*{NAME}) +{value}"),
    ]
}

fn named_in_chinese(value: &str) -> Vec<String> {
    vec![
        format!(r#"{CHINESE_NAME}\\*["'*`]*[ \t]*(?:是|为|為)?[:=：](?:\*\*)?[ \t　]*{value}"#),
        format!(r"{CHINESE_NAME}(?:就?是|(?:设置?|改)?[为為成]) *(?:{QUOTED}|([!-~]+))"),
    ]
}

fn vaguely_named(_: &str) -> Vec<String> {
    vec![format!(r#"(?:^|[^A-Za-z0-9_.-]|\\[nt]){VAGUE_NAME}\\*["']? *[:=] *\\*["']?([A-Za-z0-9._~+/=|:-]+)"#)]
}

fn flags(value: &str) -> Vec<String> {
    vec![
        format!(r"(?-u:\b)(?:mysql|mariadb|7z)[a-z]*(?-u:\b){ARGUMENTS}[ \t]-p{value}"),
        format!(r"sshpass(?: +-[A-Za-oq-z])* +-p *{value}"),
        format!(
            r"(?:(?:docker|podman|nerdctl|buildah|skopeo|oras|registry|az|oc|cf) +login|mongo(?:sh|dump|restore)?)(?: {ARGUMENTS})?[ \t]-p[ =]*{value}"
        ),
        format!(r"(?:redis-cli{ARGUMENTS} -a|zip{ARGUMENTS} -P){SPACE}{value}"),
        format!(r#"curl {ARGUMENTS}(?:-u *|--(?:proxy-)?user[ =])\\?['"]?[^\s:]+:([^\s'"\\]+)"#),
        // apksigner, bundletool and OpenSSL.
        format!(r#"pass(?:in|out)?[ =]+["']?pass:{value}"#),
    ]
}

fn in_urls(_: &str) -> Vec<String> {
    let hooks = [
        r"hooks\.slack\.com/(?:services|workflows|triggers)",
        r"open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/(?:v2/)?hook",
        r"discord(?:app)?\.com/api/webhooks",
        r"webhook\.office\.com/webhookb2",
    ];
    vec![
        r#"://[^/\s:@"\\]*:([^/\s"\\]+)@"#.into(),
        r"://([A-Za-z0-9_.-]{16,})(?::x-oauth-basic)?@".into(),
        r#"(?:[?&]|&amp;)(?i-u:key|ak|sk|auth|pass|pwd|sig|sign|(?:x-[a-z]+-)?signature)=([^\s&#"'`\\<>)]+)"#.into(),
        format!(r"(?:{})/([A-Za-z0-9/@_-]+)", hooks.join("|")),
    ]
}

fn in_credentials(value: &str) -> Vec<String> {
    let member = format!(r#"{GAP}(?:key|refresh|access)\\*": *{value}"#);
    vec![
        r"(?i-u:bearer) +([A-Za-z0-9._~+/=-]*[0-9A-Z_.-][A-Za-z0-9._~+/=-]{7,}|[A-Za-z0-9._~+/=-]{16,}|[a-z]{4,}[0-9][A-Za-z0-9._~+/=-]*)"
            .into(),
        r#"(?i-u:cookie)\\*["']?: *\\*["']?([^\r\n"'\\]+)"#.into(),
        // An entry of opencode's `auth.json`.
        format!(r#"type\\*": *\\*"(?:api|oauth|wellknown){member}(?:{member})?"#),
    ]
}
