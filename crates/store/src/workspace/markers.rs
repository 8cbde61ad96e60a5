//! The files that mark a folder as the root of a project.

use std::path::Path;

pub const GRADLE_MARKERS: [&str; 3] = ["settings.gradle", "settings.gradle.kts", "gradlew"];

/// Modules have the root's build files too, so only these two folders mark it.
pub fn is_harmonyos(folder: &Path) -> bool {
    let has = |path: &str| folder.join(path).exists();
    has("AppScope")
        || has("hvigor") && (has("build-profile.json5") || folder.join("hvigor").join("hvigor-config.json5").exists())
}

pub fn is_gradle(folder: &Path) -> bool {
    GRADLE_MARKERS.iter().any(|marker| folder.join(marker).is_file())
}
