//! Which tools a request offered. 2.x says so; 1.x names all that it has, and the rules by which it hides some.

use regex::Regex;
use serde_json::Value;

use crate::hash;
use crate::snapshot::OfferedTool;
use crate::source::fields::Fields;

/// The tools that the one permission `edit` covers.
const EDITORS: [&str; 3] = ["edit", "write", "apply_patch"];

/// `session_rules` are 1.x's for this session, which come after its agent's.
pub fn offered(data: Fields, session_rules: &[Value]) -> Option<Vec<OfferedTool>> {
    let agent_rules = data.value["rules"].as_array().into_iter().flatten();
    let rules: Vec<Rule> = agent_rules.chain(session_rules).filter_map(Rule::of).collect();
    let is_hidden = |name: &str| {
        let permission = if EDITORS.contains(&name) { "edit" } else { name };
        rules.iter().rfind(|rule| rule.covers(permission)).is_some_and(|rule| rule.hides)
            || data.value["switches"][name] == false
            || data.value["apiModel"].as_str().is_some_and(|model| !suits(name, model))
    };
    let tools = data.value["tools"].as_object()?.iter().filter(|(name, _)| !is_hidden(name)).map(|(name, tool)| {
        let (digest, bytes) = hash::of_json(tool);
        OfferedTool { name: name.clone(), digest: Some(digest), bytes: Some(bytes) }
    });
    Some(tools.collect())
}

struct Rule<'a> {
    permission: &'a str,
    hides: bool,
}

impl<'a> Rule<'a> {
    fn of(rule: &'a Value) -> Option<Self> {
        let hides = rule["pattern"] == "*" && rule["action"] == "deny";
        Some(Self { permission: rule["permission"].as_str()?, hides })
    }

    fn covers(&self, permission: &str) -> bool {
        if self.permission == "*" || !self.permission.contains(['*', '?']) {
            return self.permission == "*" || self.permission == permission;
        }
        let pattern = regex::escape(self.permission).replace(r"\*", ".*").replace(r"\?", ".");
        Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(permission))
    }
}

/// 1.x's definitions name no session, so those made for one model are among another's.
fn suits(tool: &str, model: &str) -> bool {
    let writes_patches = model.contains("gpt-") && !model.contains("oss") && !model.contains("gpt-4");
    match tool {
        // It only answers a call that the model got wrong.
        "invalid" => false,
        "apply_patch" => writes_patches,
        "edit" | "write" => !writes_patches,
        _ => true,
    }
}
