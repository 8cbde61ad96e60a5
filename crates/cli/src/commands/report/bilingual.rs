//! Stores a value in both of the page's languages without repeating what they have in common.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::language::Language;

/// A `T` in English and Chinese. Its JSON is that of `T`, with `{ "en": …, "zh": … }` wherever the two differ.
///
/// The page picks one language while it parses the JSON, so its scripts see a plain `T`, and the schema says so.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Bilingual<T> {
    /// As text, since a tree of values takes ten times the memory, and there is one for each run.
    merged: Box<RawValue>,
    #[serde(skip)]
    of: PhantomData<T>,
}

impl<T: Serialize> Bilingual<T> {
    /// Calls `compose` once in each language.
    pub fn new(compose: impl Fn() -> T) -> Self {
        let [english, chinese] = [Language::English, Language::Chinese].map(|language| json!(language.speak(&compose)));
        Self { merged: to_raw_value(&merge(english, chinese)).expect("a value is JSON"), of: PhantomData }
    }
}

impl<T: JsonSchema> JsonSchema for Bilingual<T> {
    fn inline_schema() -> bool {
        T::inline_schema()
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

fn merge(english: Value, chinese: Value) -> Value {
    match (english, chinese) {
        (Value::Array(english), Value::Array(chinese)) if english.len() == chinese.len() => {
            english.into_iter().zip(chinese).map(|(english, chinese)| merge(english, chinese)).collect()
        }
        (Value::Object(english), Value::Object(chinese)) if english.keys().eq(chinese.keys()) => english
            .into_iter()
            .zip(chinese)
            .map(|((key, english), (_, chinese))| (key, merge(english, chinese)))
            .collect(),
        (english, chinese) if english == chinese => english,
        (english, chinese) => json!({ "en": english, "zh": chinese }),
    }
}
