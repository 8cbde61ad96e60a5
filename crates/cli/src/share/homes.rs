//! Turns home folders into `~`: this machine's, and those of the usual shapes from any other.

use std::borrow::Cow;
use std::path::Path;

use regex::Regex;

pub struct Homes(Regex);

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
        Self(Regex::new(&pattern).expect("a valid pattern"))
    }

    pub fn shorten<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if text.contains(['/', '\\']) {
            self.0.replace_all(text, "${before}~${end}${slash}${rest}")
        } else {
            text.into()
        }
    }
}
