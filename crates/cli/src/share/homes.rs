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
            shapes.push(format!(r"{lead}{}(?<end>$|[^A-Za-z0-9_.-]|\.(?:\s|$))", names.join(r"[/\\]+")));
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
    let words: Vec<&str> =
        own.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let own = if words.len() > 1 { format!("|{}", words.join("[-_. ]+")) } else { String::new() };
    let home = format!("(?:(?:mnt-)?[A-Za-z]-+[Uu]sers-|home-|Users-{own}){rest}");
    [
        format!(r"(?<before>[/\\])(?:-+{home}|[A-Za-z]--Users-{rest})"),
        // Cursor leaves out the first dash.
        format!(r"(?<parent>\.cursor[/\\]+projects[/\\]+){home}"),
        // In a listing. A flag such as `--home-dir` is none.
        format!(r"(?<space>^|\s)(?:-{home}|--{home}--|[A-Za-z]--Users-{rest})"),
        r"%2F(?:home|Users)%2F[A-Za-z0-9_.-]+".into(),
    ]
    .join("|")
}
