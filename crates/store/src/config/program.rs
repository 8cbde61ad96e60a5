//! The `notify` option: a program and its arguments.

use std::path::{Path, PathBuf};

use serde_json::Value;

#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
}

impl Program {
    /// The words are taken whole or not at all, since a command that lacks one of them is another command.
    pub(super) fn read(value: &Value, project: &Path) -> Result<Option<Self>, &'static str> {
        const EXPECTED: &str = r#"expected a program and its arguments, such as ["node", "notify.mjs"]"#;
        if matches!(value, Value::Null | Value::Bool(false)) {
            return Ok(None);
        }
        let words: Option<Vec<&str>> = value.as_array().and_then(|words| words.iter().map(Value::as_str).collect());
        let Some([name, arguments @ ..]) = words.as_deref() else { return Err(EXPECTED) };
        if name.is_empty() {
            return Err(EXPECTED);
        }
        // Systems differ on where a relative path starts. A bare name is looked up in `PATH`.
        let path = if name.contains(['/', '\\']) { project.join(name) } else { name.into() };
        Ok(Some(Self {
            path,
            arguments: arguments.iter().map(|&word| word.into()).collect(),
            directory: project.into(),
        }))
    }
}
