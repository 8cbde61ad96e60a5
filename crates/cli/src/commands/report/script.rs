//! Writes JSON that is safe inside HTML.

use serde::Serialize;

/// Serializes `value` for a `<script>` element. Every `<` is escaped, so that recorded text can't close the element.
pub fn embeddable(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the page's maps have text or numbers as keys").replace('<', "\\u003c")
}
