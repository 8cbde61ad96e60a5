//! The build tools, and which of their uses build.

use crate::command::shell::{Command, is_among};

pub const HVIGOR: &str = "hvigor";

pub struct Tool {
    pub name: &'static str,
    programs: Words,
    uses: Uses,
    /// Arguments with which it only lists, plans, cleans or watches.
    idling: Words,
    /// Options whose value is the next word.
    valued: Words,
    /// The dialect in which it says that it passed; `None` where it runs other tools, which speak for it.
    pub dialect: Option<&'static str>,
}

/// Which uses of a program build.
enum Uses {
    Any,
    /// Its first operand is one of these.
    Subcommands(Words),
    /// One of these is among its arguments.
    Tasks(Words),
    /// It is given no targets, or one that is no chore.
    Targets,
    /// It runs a package's script of a building name.
    Scripts,
    /// It is given a source file.
    Sources,
}

/// Blank-separated words, where `*` ends a prefix.
type Words = &'static str;

const fn tool(name: &'static str, programs: Words, uses: Uses, idling: Words, valued: Words) -> Tool {
    Tool { name, programs, uses, idling, valued, dialect: Some(name) }
}

const fn runner(name: &'static str, programs: Words, uses: Uses, idling: Words, valued: Words) -> Tool {
    Tool { name, programs, uses, idling, valued, dialect: None }
}

const HVIGOR_TASKS: &[&str] = &["assembleHap", "assembleApp", "assembleHar", "assembleHsp", "PreviewBuild"];
const GRADLE_TASKS: &str = "build buildD* buildR* assemble* bundle* compile* test* check connected* installD* installR* \
    bootJar jar shadowJar allTests jvmTest linkDebug* linkRelease*";
const SCRIPTS: &str = "t build* test* compile* typecheck* type-check* check check:* check-types rebuild";
const CHORES: &str = "help list info version fmt format print-* show-* list-* clean* distclean mrproper uninstall";
const SOURCES: &str = "c cc cpp cxx m mm o java kt rs swift";
/// With these no tool builds anything, whatever else it is given.
const IDLING: &str = "--help --version -h -help -version -? /? --dry-run --dry-run=* --dryRun --list --list-tests --listTests \
    --watch --watchAll --init --showConfig --collect-only";

const CARGO_OPTIONS: &str = "--color --config --manifest-path -C -Z";
const GRADLE_OPTIONS: &str = "--configuration --exclude-task --project-dir --task --tests -p -x";
const MAKE_OPTIONS: &str = "--directory --file -C -I -f -l";
const SCRIPT_OPTIONS: &str = "--cwd --dir --filter --prefix --workspace -C -F workspace";
const XCODE_IDLING: &str = "-checkFirstLaunchStatus -create-xcframework -download* -dry-run -enumerate-tests -export* -find* \
    -license -list -n -resolvePackageDependencies -runFirstLaunch -show* -usage";
const XCODE_OPTIONS: &str = "-arch -archivePath -configuration -derivedDataPath -destination -project -resultBundlePath \
    -scheme -sdk -target -workspace";

/// The first row that a command fits is its tool.
const TOOLS: &[Tool] = &[
    tool(HVIGOR, "hvigorw hvigor", Uses::Tasks("assemble* PreviewBuild test onDeviceTest"), "tasks taskTree", ""),
    tool(HVIGOR, "devecocli", Uses::Subcommands("build run"), "clean", ""),
    tool(HVIGOR, "flutter", Uses::Tasks("hap har"), "", ""),
    Tool {
        dialect: Some("cargo-test"),
        ..tool("cargo", "cargo cross", Uses::Subcommands("test t nextest"), "--no-run list", CARGO_OPTIONS)
    },
    tool(
        "cargo",
        "cargo cross",
        Uses::Subcommands("build b check c clippy test t zigbuild"),
        "--unit-graph --build-plan",
        CARGO_OPTIONS,
    ),
    tool("gradle", "gradle gradlew gw", Uses::Tasks(GRADLE_TASKS), "-m -v --task-graph --test-dry-run", GRADLE_OPTIONS),
    tool(
        "maven",
        "mvn mvnw mvnd",
        Uses::Tasks("compile test-compile test package verify integration-test install deploy"),
        "-v",
        "-P -f -pl",
    ),
    tool("xcodebuild", "xcodebuild", Uses::Targets, XCODE_IDLING, XCODE_OPTIONS),
    tool("tsc", "tsc tsgo vue-tsc", Uses::Any, "--all --clean --dry --listFilesOnly -v -w", ""),
    tool(
        "pytest",
        "pytest py.test",
        Uses::Any,
        "--cache-show --co --collectonly --fixtures* --markers --setup-plan -V",
        "",
    ),
    tool("unittest", "unittest", Uses::Any, "", ""),
    tool("jest", "jest", Uses::Any, "--clearCache -v", ""),
    tool("vitest", "vitest", Uses::Any, "dev init list watch -v", ""),
    tool("mocha", "mocha", Uses::Any, "--list-* -V", ""),
    tool("node", "node tsx", Uses::Tasks("--test"), "", ""),
    tool("vite", "vite", Uses::Subcommands("build"), "", ""),
    tool("next", "next", Uses::Subcommands("build"), "", ""),
    tool("astro", "astro", Uses::Subcommands("build"), "", ""),
    tool("nuxt", "nuxi nuxt", Uses::Subcommands("build generate"), "", ""),
    tool("angular", "ng", Uses::Subcommands("build"), "", ""),
    tool("webpack", "webpack", Uses::Any, "configtest help info init serve version watch -v -w", ""),
    tool("playwright", "playwright", Uses::Subcommands("test"), "--ui", ""),
    tool("deno", "deno", Uses::Subcommands("check test"), "", ""),
    tool("platformio", "pio platformio", Uses::Subcommands("run test"), "--list-targets clean monitor", ""),
    tool("bazel", "bazel bazelisk", Uses::Subcommands("build test"), "--nobuild", ""),
    tool("sbt", "sbt", Uses::Tasks("assembly compile package test testOnly*"), "", ""),
    tool("rspec", "rspec", Uses::Any, "-v", ""),
    tool("phpunit", "phpunit", Uses::Any, "--list-*", ""),
    tool("mix", "mix", Uses::Subcommands("compile test"), "", ""),
    tool("tox", "tox", Uses::Any, "config list -a -l", ""),
    tool("zig", "zig", Uses::Subcommands("build build-exe build-lib test"), "--fetch -l", ""),
    tool("go", "go", Uses::Subcommands("build test vet"), "-list -list=* -n", "-C"),
    tool("swift", "swift", Uses::Subcommands("build test"), "--show-bin-path list -l", ""),
    tool("dotnet", "dotnet", Uses::Subcommands("build msbuild pack publish test"), "-t", ""),
    tool("dotnet", "msbuild", Uses::Any, "-t:Clean -t:Restore /t:Clean /t:Restore /version", ""),
    tool("flutter", "flutter", Uses::Subcommands("build test"), "--config-only", ""),
    tool("ctest", "ctest", Uses::Any, "--print-labels --show-only* -N", ""),
    tool("gcc", "cc c++ gcc g++", Uses::Sources, "-### -E -M -MM", ""),
    tool("clang", "clang clang++", Uses::Sources, "-### -E -M -MM", ""),
    tool("javac", "javac", Uses::Sources, "", ""),
    tool("kotlinc", "kotlinc", Uses::Sources, "", ""),
    tool("rustc", "rustc", Uses::Sources, "--print*", ""),
    tool("swiftc", "swiftc", Uses::Sources, "", ""),
    runner("npm", "npm", Uses::Scripts, "", "--prefix --workspace -C -w"),
    runner("pnpm", "pnpm", Uses::Scripts, "", SCRIPT_OPTIONS),
    runner("yarn", "yarn", Uses::Scripts, "", SCRIPT_OPTIONS),
    runner("bun", "bun", Uses::Scripts, "", SCRIPT_OPTIONS),
    runner("node", "node", Uses::Scripts, "", ""),
    runner("turbo", "turbo", Uses::Scripts, "--dry --dry=* --graph*", SCRIPT_OPTIONS),
    runner("nx", "nx", Uses::Tasks("build test --target=build --target=test"), "--graph* generate graph show", ""),
    runner("just", "just", Uses::Scripts, "--show -l -n -s", "--justfile -f"),
    runner("task", "task", Uses::Scripts, "--dry --summary -l -n", "--dir -d"),
    runner(
        "make",
        "make gmake mingw32-make",
        Uses::Targets,
        "--just-print --print-* --question --recon -n -np -nq -p -pn -pq* -q -qp -v",
        MAKE_OPTIONS,
    ),
    runner("ninja", "ninja", Uses::Targets, "-n -t", MAKE_OPTIONS),
    runner("meson", "meson", Uses::Subcommands("compile test"), "--clean", "-C"),
    runner("cmake", "cmake", Uses::Tasks("--build"), "--list-presets -n clean help", ""),
];

/// The tool with which a command builds, if it does.
pub fn tool_of(command: &Command) -> Option<&'static Tool> {
    if command.arguments.iter().any(|argument| fits(IDLING, argument)) {
        return None;
    }
    rows(command).find_map(|tool| tool.building(command))
}

/// The tool that a command starts, whether it builds or not.
pub fn known_tool(command: &Command) -> Option<&'static Tool> {
    rows(command).next()
}

/// Whether a command runs a package's script, of any name.
pub fn runs_package_script(command: &Command) -> bool {
    rows(command).any(|tool| matches!(tool.uses, Uses::Scripts) && tool.script(command).is_some())
}

fn rows(command: &Command) -> impl Iterator<Item = &'static Tool> {
    let program = program_of(command);
    TOOLS.iter().filter(move |tool| is_among(tool.programs, program))
}

fn program_of(command: &Command) -> &str {
    let (path, program) = (&command.path, command.program());
    if path.starts_with(['$', '%']) && !path.contains('/') {
        // A program held in a variable shows what it is by its name or its task.
        let name = path.trim_start_matches("$env:").trim_matches(['$', '%', '{', '}', '(', ')']);
        return if name.contains(HVIGOR) || command.has_any(HVIGOR_TASKS) { HVIGOR } else { name };
    }
    // As in `aarch64-linux-gnu-gcc-12`.
    program
        .split('-')
        .find(|part| {
            is_among("gcc g++ clang clang++", part)
                && !program.contains("clang-format")
                && !program.contains("clang-tidy")
        })
        .unwrap_or(program)
}

impl Tool {
    /// Itself, or the tool that it runs by name, as in `pnpm tsc`.
    fn building(&'static self, command: &Command) -> Option<&'static Self> {
        let mut operands = self.operands(command).map(|(_, operand)| operand).peekable();
        let builds = match self.uses {
            Uses::Any => true,
            Uses::Subcommands(words) => operands.next().is_some_and(|first| fits(words, first)),
            // A task may carry its module, as in `:app:assembleDebug`.
            Uses::Tasks(words) => {
                self.words(command).any(|(_, word)| fits(words, word.rsplit(':').next().unwrap_or(word)))
            }
            Uses::Targets => {
                operands.peek().is_none() || operands.any(|target| !fits(CHORES, target) && !target.ends_with("clean"))
            }
            Uses::Sources => operands.any(|file| {
                file.starts_with(['$', '@'])
                    || file.rsplit_once('.').is_some_and(|(_, extension)| is_among(SOURCES, extension))
            }),
            Uses::Scripts => {
                let (index, script) = self.script(command)?;
                let inner = command.starting_at(index);
                if known_tool(&inner).is_some() {
                    // A chain of runners is not followed, so that a long one can't exhaust the stack.
                    return rows(&inner).filter(|tool| tool.dialect.is_some()).find_map(|tool| tool.building(&inner));
                }
                fits(SCRIPTS, script) && !script.split([':', '-']).any(|part| is_among("clean help list watch", part))
            }
        };
        (builds && !command.arguments.iter().any(|argument| fits(self.idling, argument))).then_some(self)
    }

    /// The script that a package manager is asked for, and its place among the arguments.
    fn script<'a>(&self, command: &'a Command) -> Option<(usize, &'a str)> {
        const OWN_SUBCOMMANDS: &str =
            "add audit ci help i info init install list ls outdated remove uninstall update view why";
        let mut operands =
            self.operands(command).skip_while(|(_, word)| is_among("foreach recursive workspaces", word));
        let first = operands.next()?;
        match (self.name, first.1) {
            (_, "run" | "run-script") => operands.next(),
            ("node", _) => command.has_any(&["--run"]).then_some(first),
            ("npm", script) => is_among("t test", script).then_some(first),
            (_, script) => (!is_among(OWN_SUBCOMMANDS, script)).then_some(first),
        }
    }

    /// The arguments, by index, less the values of options.
    fn words<'a>(&self, command: &'a Command) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        let (valued, mut is_value) = (self.valued, false);
        command.arguments.iter().map(String::as_str).enumerate().filter(move |(_, word)| {
            let takes_value = is_among(valued, word);
            let was_value = std::mem::replace(&mut is_value, takes_value);
            !was_value && !takes_value
        })
    }

    /// Those that are neither options, numbers nor settings.
    pub fn operands<'a>(&self, command: &'a Command) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        self.words(command)
            .filter(|(_, word)| !word.starts_with(['-', '+']) && !word.contains('=') && word.parse::<u64>().is_err())
    }
}

pub fn fits(words: &str, word: &str) -> bool {
    words
        .split_ascii_whitespace()
        .any(|listed| listed.strip_suffix('*').map_or(listed == word, |start| word.starts_with(start)))
}
