//! Reads a path in the options. What a shell would have expanded must not become a folder's name inside the project.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Environment;

/// A variable as opencode, a Unix shell, PowerShell or cmd spell it. Real names hold `$` and `%` too, so past the
/// start a bare `$NAME` must be in capitals, and `%NAME%` a whole name.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"(?x-u)
        \$?\{(?i:env):(\w+)\} | \$\{(\w+)\} | \$(?i:env):(\w+)
        | ^\$(\w+) | \$([A-Z_][A-Z0-9_]*)\b
        | ^%(\w+)% | (?P<before>[/\\])%([A-Za-z_]\w{2,})%\B";
    Regex::new(forms).expect("a valid pattern")
});

/// Expands `~` and variables; a relative path starts at `project`.
pub fn read(written: &str, project: &Path, environment: &Environment) -> Result<PathBuf, String> {
    if written.contains(char::REPLACEMENT_CHARACTER) {
        return Err("has garbled characters; save the file that sets it as UTF-8".into());
    }
    if ["$(", "{file:"].iter().any(|form| written.contains(form)) {
        return Err(UNEXPANDED.into());
    }
    let path =
        if written.contains(['$', '%', '{']) { expand(written.trim(), environment)? } else { written.trim().into() };
    let first = path.split(['/', '\\']).next().unwrap_or_default();
    if path.contains("${") || path.contains("{env:") || first.starts_with(['~', '～']) && first != "~" {
        Err(UNEXPANDED.into())
    } else if !cfg!(windows) && first.len() == 2 && first.ends_with(':') {
        Err("is a Windows path, and this is not Windows".into())
    } else {
        Ok(environment.resolve(&path, project))
    }
}

const UNEXPANDED: &str = "only ~/ and variables such as $HOME or {env:HOME} are expanded";

fn expand(written: &str, environment: &Environment) -> Result<String, String> {
    let (mut path, mut done) = (String::new(), 0);
    for found in VARIABLE.captures_iter(written) {
        let (Some(whole), Some(name)) = (found.get(0), found.iter().flatten().last()) else { continue };
        let name = name.as_str();
        // Each system sets only one of these, and a team shares one file.
        let is_home = ["HOME", "USERPROFILE"].iter().any(|home| name.eq_ignore_ascii_case(home));
        let value = environment.text(name).or_else(|| is_home.then(|| environment.home.display().to_string()));
        path += &written[done..found.name("before").map_or(whole.start(), |slash| slash.end())];
        path += &value.ok_or_else(|| format!("the variable {name} is not set"))?;
        done = whole.end();
    }
    Ok(path + &written[done..])
}
