//! Turns home folders into `~`: this machine's, and those of the usual shapes from any other.

use std::borrow::Cow;
use std::path::Path;

use regex::Regex;

const SHORT: &str = "${before}~${end}${slash}${rest}";

pub struct Homes {
    paths: Regex,
    /// Agents name a project's folder after its whole path, as in `-home-li-app`. Nothing shows where the user's name
    /// ends in that, so all of it goes.
    flattened: Regex,
}

impl Homes {
    pub fn new(own: &Path) -> Self {
        let own = own.to_string_lossy();
        let names: Vec<String> = own.split(['/', '\\']).filter(|name| !name.is_empty()).map(regex::escape).collect();
        let mut shapes = Vec::new();
        if !names.is_empty() {
            let lead = if own.starts_with('/') { "/" } else { "" };
            let case = if crate::paths::is_of_windows(&own) { "i" } else { "" };
            shapes.push(format!(r"{lead}(?{case}:{})(?<end>$|[^A-Za-z0-9_.-]|\.(?:\s|$))", names.join(r"[/\\]+")));
        }
        // A Windows name may hold a space, which only a separator after it shows to be part of it.
        let name = r#"[^/\\\s"'`<>|:*?,;()\[\]]+"#;
        shapes.push(format!(
            r"(?i:(?:[a-z]:|/mnt/[a-z]|/[a-z])[/\\]+users)[/\\]+(?:{name} {name}(?<slash>[/\\])|{name})"
        ));
        shapes.push(format!(r"/(?:home|Users)/{name}"));
        shapes.push(r"/root(?<rest>/|$)".into());
        let pattern = format!(r"(?<before>^|[^A-Za-z0-9_.~-]|\\[nt]|-[IL])(?:{})", shapes.join("|"));
        let [paths, flattened] =
            [pattern, flattened(&own)].map(|pattern| Regex::new(&pattern).expect("a valid pattern"));
        Self { paths, flattened }
    }

    pub fn shorten<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !text.contains(['/', '\\', '-', '%']) {
            return text.into();
        }
        match self.flattened.replace_all(text, "${before}${parent}${space}~") {
            Cow::Borrowed(text) => self.paths.replace_all(text, SHORT),
            Cow::Owned(text) => self.paths.replace_all(&text, SHORT).into_owned().into(),
        }
    }
}

fn flattened(own: &str) -> String {
    let rest = r#"[^/\\\s"'`<>|,;()]*"#;
    // Agents drop a letter beyond ASCII, or else keep it or turn it into a dash.
    let or_own = or_spelling(own, |letter| letter.is_ascii_alphanumeric()) + &or_spelling(own, char::is_alphanumeric);
    let home = format!("(?:(?:mnt-)?[A-Za-z]-+[Uu]sers-|home-|Users-{or_own}){rest}");
    // A path with a drive has no dash before it.
    let on_drive = format!("(?:[A-Za-z]--[Uu]sers-{}){rest}", if own.get(1..2) == Some(":") { &or_own } else { "" });
    [
        format!(r"(?<before>[/\\])(?:-+{home}|{on_drive})"),
        // Cursor leaves out the first dash.
        format!(r"(?<parent>\.cursor[/\\]+projects[/\\]+){home}"),
        // In a listing. A flag such as `--home-dir` is none.
        format!(r"(?<space>^|\s)(?:-{home}|--{home}--|{on_drive})"),
        r"%2F(?:home|Users)%2F[A-Za-z0-9_.-]+".into(),
    ]
    .join("|")
}

/// `|` and a pattern for the words of `path`, or nothing where one word would match too much.
fn or_spelling(path: &str, is_in_word: fn(char) -> bool) -> String {
    let spelled = |word: &str| -> String {
        word.chars().map(|letter| if letter.is_ascii() { letter.into() } else { format!("[{letter}-]") }).collect()
    };
    let words: Vec<String> =
        path.split(|letter| !is_in_word(letter)).filter(|word| !word.is_empty()).map(spelled).collect();
    if words.len() > 1 { format!("|(?i:{})", words.join("[-_. ]+")) } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_windows_home_goes_in_any_case() {
        assert_eq!(Homes::new(Path::new(r"D:\Profiles\Li")).shorten("d:/profiles/li/app"), "~/app");
        assert_eq!(Homes::new(Path::new("/data/Li")).shorten("/data/li/app /data/Li/app"), "/data/li/app ~/app");
    }

    #[test]
    fn a_flattened_home_goes_wherever_it_is_and_however_it_is_spelled() {
        for (own, folder) in [
            ("/home/other", "C--users-li-app"),
            (r"D:\Profiles\li", "D--Profiles-li-app"),
            (r"D:\Profiles\li", "d--profiles-li-app"),
            (r"D:\Profiles\li", "--D--Profiles-li-app--"),
            (r"D:\资料\li", "D-----li-app"),
            (r"D:\资料\li", "D-li-app"),
            ("/data/资料/li", "-data-li-app"),
            (r"D:\资料\李", "--D--资料-李-app--"),
        ] {
            let text = format!(r"projects\{folder}\7.jsonl {folder} D--Games-app");
            assert_eq!(Homes::new(Path::new(own)).shorten(&text), r"projects\~\7.jsonl ~ D--Games-app", "{folder}");
        }
    }
}
