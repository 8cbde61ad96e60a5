//! The language in which a command speaks.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

pub use metrics_core::words::{Language, word, words};

pub fn parser() -> impl TypedValueParser<Value = Language> {
    let names = [
        PossibleValue::new("en").alias("en-US").help("English"),
        PossibleValue::new("zh").aliases(["zh-CN", "zh_CN", "zh-Hans"]).help("Simplified Chinese"),
    ];
    PossibleValuesParser::new(names)
        .map(|name| if name.to_lowercase().starts_with("zh") { Language::Chinese } else { Language::English })
}
