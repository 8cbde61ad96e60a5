//! Which files of a project are its own code: no tests, build configuration, dependencies or generated files.

use std::path::Path;

use metrics_core::snapshot::RootKind;

pub const MANIFEST: &str = "AndroidManifest.xml";

/// Folders that hold no module of the project's own.
const NOT_MODULES: &[&str] = &["build", "hvigor", "gradle", "spotless"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Ets,
    Ts,
    Js,
    C,
    Cpp,
    Kotlin,
    Java,
    Xml,
}

impl Language {
    pub fn of(file_name: &str) -> Option<Self> {
        let (stem, extension) = file_name.rsplit_once('.')?;
        let is_declaration_or_test =
            stem.rsplit_once('.').is_some_and(|(_, mark)| matches!(mark, "d" | "test" | "spec" | "min"));
        let language = match extension {
            "ets" => Self::Ets,
            "ts" | "tsx" | "mts" | "cts" => Self::Ts,
            "js" | "jsx" | "mjs" | "cjs" => Self::Js,
            "c" | "h" => Self::C,
            "cpp" | "cc" | "cxx" | "hpp" | "hh" | "hxx" => Self::Cpp,
            "kt" => Self::Kotlin,
            "java" => Self::Java,
            "xml" => Self::Xml,
            _ => return None,
        };
        (!is_declaration_or_test).then_some(language)
    }

    pub fn belongs_in(self, kind: RootKind) -> bool {
        matches!(self, Self::Kotlin | Self::Java | Self::Xml) == (kind == RootKind::Android)
    }
}

pub fn is_business_code(kind: RootKind, root: &Path, file: &Path, language: Language) -> bool {
    let names: Vec<&str> = file.strip_prefix(root).into_iter().flatten().filter_map(|name| name.to_str()).collect();
    let Some((&name, folders)) = names.split_last() else { return false };
    if kind == RootKind::Other {
        return is_plain_code(folders, name);
    }
    // Packages may be called `test` or `build`, so those words count by position only.
    let is_source_set = |index: &usize| match folders[*index..] {
        ["src", set, ..] if set == "main" || is_test_set(set) => true,
        ["src", _] => name == MANIFEST,
        ["src", _, "java" | "kotlin" | "res", ..] => true,
        _ => false,
    };
    // Projects from before Gradle keep their packages directly in `src`.
    let is_plain_layout = kind == RootKind::Android && !folders.contains(&"build");
    let sources = (0..folders.len())
        .find(is_source_set)
        .or_else(|| folders.iter().position(|folder| is_plain_layout && *folder == "src"));
    let (module, inside) = folders.split_at(sources.unwrap_or(folders.len()));
    if module.iter().any(|folder| NOT_MODULES.contains(folder) || kind == RootKind::HarmonyOs && *folder == "libs") {
        return false;
    }
    match (kind, inside) {
        (_, [_, set, ..]) if is_test_set(set) => false,
        (RootKind::Android, [_, _, rest @ ..]) if language == Language::Xml => {
            rest.first() == Some(&"res") || rest.is_empty() && name == MANIFEST
        }
        (RootKind::Android, [_, _, rest @ ..]) => !matches!(rest.first(), Some(&("res" | "assets" | "resources"))),
        (RootKind::HarmonyOs, [_, _, "ets" | "cpp" | "js", ..]) => true,
        // A library's entry point sits at its module's root.
        (RootKind::HarmonyOs, []) => {
            matches!(name, "Index.ets" | "index.ets" | "Index.ts" | "index.ts") && file.parent().is_some_and(is_module)
        }
        _ => false,
    }
}

fn is_module(folder: &Path) -> bool {
    folder.join("oh-package.json5").exists() || folder.join("src").join("main").exists()
}

fn is_test_set(set: &str) -> bool {
    set == "mock"
        || set.contains("Test")
        || set.strip_prefix("test").is_some_and(|variant| !variant.starts_with(char::is_lowercase))
}

/// The conventions of a repository that is neither kind of project.
fn is_plain_code(folders: &[&str], name: &str) -> bool {
    const ANYWHERE: &[&str] = &["__mocks__", "__test__", "__tests__", "rawfile", "third_party", "vendor"];
    const OUTSIDE_SOURCES: &[&str] = &["build", "coverage", "dist", "hvigor", "out", "target", "test", "tests"];
    let sources = folders.iter().position(|folder| *folder == "src");
    let is_test =
        sources.and_then(|index| folders.get(index + 1)).is_some_and(|set| is_test_set(set) || *set == "tests");
    let is_configuration =
        name.contains(".config.") || ["hvigorfile.ts", "hvigorconfig.ts", "BuildProfile.ets"].contains(&name);
    let is_foreign = folders.iter().any(|folder| ANYWHERE.contains(folder))
        || folders[..sources.unwrap_or(folders.len())].iter().any(|folder| OUTSIDE_SOURCES.contains(folder));
    !is_test && !is_configuration && !is_foreign
}
