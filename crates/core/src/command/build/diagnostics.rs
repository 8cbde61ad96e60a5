//! The errors that compilers, linkers and test runners print, as far as one line and the next few tell them.

use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex, RegexSet};

use crate::snapshot::BuildError;

pub const MAX_ERRORS: usize = 10;
/// In characters.
const MAX_MESSAGE: usize = 300;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Only a failing build prints it.
    Proof,
    /// An error, though a test that passes may print the like.
    Plain,
    /// It sums up or wraps others, and is kept only where they are not in view.
    Fallback,
    /// No error, although a later pattern would take it for one.
    Summary,
}

/// The first that fits a line counts. Groups are named after `BuildError`'s members; an empty message is on the next line.
const PATTERNS: &[(Kind, &str)] = &[
    (
        Kind::Summary,
        r"^error: (?:aborting due to|(?:doc)?test failed|[0-9]+ targets? failed|fatalError|script )|: error: (?:linker command failed|ld returned)|^● Console$",
    ),
    (Kind::Fallback, r"^error: (?<message>could not compile .*)"),
    // tsc, MSVC and C#.
    (
        Kind::Proof,
        r"^(?<file>.+?)\((?<line>[0-9]+)(?:,[0-9]+)?\) ?: (?:fatal )?error (?<code>[A-Z]+[0-9]+):? ?(?<message>.*)",
    ),
    (Kind::Proof, r"^(?<file>.+?):(?<line>[0-9]+):[0-9]+ - error (?<code>TS[0-9]+): (?<message>.*)"),
    (Kind::Proof, r"^(?:fatal )?error (?<code>[A-Z]+[0-9]+): (?<message>.*)"),
    // gcc, clang, javac, swiftc, AAPT, Dart, and rustc in short.
    (
        Kind::Proof,
        r"^(?:ERROR: ?)?(?<file>.+?):(?<line>[0-9]+)(?::[0-9-]+)?: (?:AAPT: )?(?:fatal )?(?:[Ee]rror|错误)(?:\[(?<code>E[0-9]+)\])?[:：] ?(?<message>.+)",
    ),
    (Kind::Proof, r"^error\[(?<code>E[0-9]+)\]: (?<message>.*)"),
    // Kotlin, new and old.
    (
        Kind::Proof,
        r"^(?:e:|\[ERROR\]) (?:file://)?(?<file>.+?\.kts?):(?: \()?(?<line>[0-9]+)(?::|, )[0-9]+(?:\):?)? (?<message>.*)",
    ),
    (Kind::Proof, r"^\[ERROR\] (?<file>.+?):\[(?<line>[0-9]+),[0-9]+\] (?:error: )?(?<message>.*)"),
    (Kind::Proof, r"^(?:vet: )?(?<file>[^ ]+\.go):(?<line>[0-9]+):[0-9]+: (?<message>.*)"),
    (Kind::Proof, r"^go: (?<message>(?:cannot |go\.mod file not found|errors parsing|no required module).*)"),
    (Kind::Proof, r"^(?<message>no packages to test)$"),
    (Kind::Proof, r"^Type error: (?<message>.+)"),
    // Linkers and generators.
    (
        Kind::Proof,
        r"^(?:[^ ]*ld: )?(?<file>[^ :]+)(?::(?<line>[0-9]+))?(?::\([^)]*\))?: (?<message>(?:undefined reference to|multiple definition of) .*)",
    ),
    (
        Kind::Proof,
        r"^(?:[^ ]*[/\\])?(?:ld|ld\.lld|lld|lld-link|ninja|xcodebuild|cc1|cc1plus|gcc|g\+\+|clang|clang\+\+)(?:\.exe)?: (?:fatal )?error: (?<message>.*)",
    ),
    (
        Kind::Proof,
        r"^(?:[^ ]*/)?ld: (?<message>(?:cannot find|library|framework|symbol\(s\) not found|[0-9]+ duplicate symbol).*)",
    ),
    (Kind::Proof, r"^CMake Error(?: at (?<file>.+?):(?<line>[0-9]+)[^:]*| in [^ ]+)?: ?(?<message>.*)"),
    (Kind::Proof, r"make(?:\[[0-9]+\])?: \*\*\* (?<message>No (?:rule to make|targets).*)"),
    (Kind::Plain, r"hap-sign-tool: error: (?<message>.*)"),
    (Kind::Proof, r"^Error Message: (?<message>.*) At File: (?<file>.+?):(?<line>[0-9]+):[0-9]+$"),
    // Tests.
    (Kind::Proof, r"^(?:FAILED|ERROR) (?<file>[^ ]+\.py)::(?<message>.*)"),
    (Kind::Proof, r"^(?<message>test [^ ]+ \.\.\. FAILED)$"),
    (Kind::Proof, r"^--- (?<message>FAIL: [^ ]+)"),
    (Kind::Plain, r"^(?:not ok [0-9]+ - |● |\(fail\) )(?<message>.+)"),
    (Kind::Plain, r"^FAIL +(?<file>[^ ]+) > (?<message>.*)"),
    (Kind::Plain, r"^(?<message>[A-Za-z][^ ]* > .+ FAILED)$"),
    (Kind::Plain, r"^(?:ERROR|Jest): (?<message>(?:Coverage (?:failure:|for)|.* coverage threshold for) .*)"),
    (Kind::Plain, r"^(?<message>Module not found: .+)"),
    (Kind::Plain, r"^error: (?<message>[^'|].*)"),
    // What is left where no compiler got to speak.
    (Kind::Fallback, r"^\* What went wrong:(?<message>)$"),
    (Kind::Fallback, r"^\[ERROR\] (?<message>.+?)(?: -> \[Help 1\]|, please .*\[Help 1\])$"),
    (Kind::Fallback, r"^---- (?<message>[^ ]+) stdout ----$"),
    (Kind::Fallback, r"^(?:E +)?(?<message>[A-Za-z.]*(?:Error|Exception)(?: \[[A-Z_]+\])?: .+)"),
    (Kind::Fallback, r"^(?:npm (?:error|ERR!) (?<message>Missing script.*))"),
    (Kind::Fallback, r"^(?:Error Message|ERROR): (?<message>.+)"),
    (
        Kind::Fallback,
        r"^(?<message>.*(?:command not found.*|: not found|is not recognized as .*|不是内部或外部命令.*|: Permission denied|: No such file or directory))$",
    ),
    (Kind::Fallback, r"^(?:g|mingw32-)?make(?:\[[0-9]+\])?: \*\*\* (?<message>.*)"),
];

static ANY: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(PATTERNS.iter().map(|(_, pattern)| pattern)).expect("valid patterns"));
/// Compiled one by one, since a project meets few of them.
static EACH: [OnceLock<Regex>; PATTERNS.len()] = [const { OnceLock::new() }; PATTERNS.len()];

patterns! {
    // As in `(arkts-no-any-unknown)` and `[-Werror=unused-variable]`.
    RULE = r" (?:\((arkts-[a-z0-9-]+)\)|\[-W(?:error[=,](?:-W)?)?([a-z0-9+=#-]+)\])$";
    RUST_PLACE = r"^--> (.+?):([0-9]+):[0-9]+$";
    RUST_RULE = r"^= note: `(?:#\[(?:deny|forbid)\(([a-z_:]+)\)\]|-D ([a-z:_-]+))`";
}

/// Gathers the first errors of an output.
#[derive(Default)]
pub struct Diagnostics {
    errors: Vec<BuildError>,
    fallbacks: Vec<BuildError>,
    /// The latest error, which the lines after it may add to.
    open: Option<(Kind, BuildError)>,
}

impl Diagnostics {
    /// Returns whether the line proves a failure.
    pub fn read_line(&mut self, line: &str) -> bool {
        if let Some(index) = pattern_of(line) {
            let (kind, is_continued) =
                (PATTERNS[index].0, self.open.as_ref().is_some_and(|(_, open)| open.message.is_empty()));
            if !is_continued {
                self.close();
                let is_wanted = kind != Kind::Summary && self.errors.len() < MAX_ERRORS;
                self.open = is_wanted.then(|| Some((kind, parse_as(index, line)?))).flatten();
                return kind == Kind::Proof;
            }
        }
        let Some((kind, error)) = &mut self.open else { return false };
        if error.message.is_empty() {
            set_message(error, line);
        } else if let Some(cause) =
            line.strip_prefix("> ").filter(|_| *kind == Kind::Fallback && error.message.starts_with("Execution failed"))
        {
            // Gradle names the task first, and then the cause.
            set_message(error, cause);
        } else if let Some(place) = RUST_PLACE.captures(line).filter(|_| error.file.is_none()) {
            (error.file, error.line) = (Some(shortened(&place[1])), place[2].parse::<u32>().ok().map(u64::from));
            return true;
        } else if let Some(rule) = RUST_RULE.captures(line) {
            error.rule.get_or_insert_with(|| either(&rule).replace('-', "_"));
        } else if line.starts_with("warning") {
            self.close();
        }
        false
    }

    pub fn finish(mut self) -> Vec<BuildError> {
        self.close();
        if self.errors.is_empty() { self.fallbacks } else { self.errors }
    }

    fn close(&mut self) {
        let Some((kind, error)) = self.open.take().filter(|(_, error)| !error.message.is_empty()) else { return };
        let list = if kind == Kind::Fallback { &mut self.fallbacks } else { &mut self.errors };
        // Gradle and Maven repeat a compiler's errors in their summaries.
        if list.len() < MAX_ERRORS && !list.contains(&error) {
            list.push(error);
        }
    }
}

/// The error that one line holds.
pub fn parse(line: &str) -> Option<BuildError> {
    parse_as(pattern_of(line)?, line)
}

/// Takes the message, and the rule that ends it.
pub fn set_message(error: &mut BuildError, message: &str) {
    let rule = RULE.captures(message.trim_end());
    error.message =
        shortened(rule.as_ref().and_then(|rule| rule.get(0)).map_or(message, |rule| &message[..rule.start()]));
    error.rule = rule.map(|rule| either(&rule).into()).or(error.rule.take());
}

pub fn shortened(text: &str) -> String {
    let text = text.trim();
    text.char_indices().nth(MAX_MESSAGE).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

fn pattern_of(line: &str) -> Option<usize> {
    ANY.is_match(line).then(|| ANY.matches(line).iter().next()).flatten()
}

fn parse_as(index: usize, line: &str) -> Option<BuildError> {
    let found = EACH[index].get_or_init(|| Regex::new(PATTERNS[index].1).expect("a valid pattern")).captures(line)?;
    let member = |name: &str| found.name(name).map(|text| shortened(text.as_str()));
    let line = member("line").and_then(|digits| digits.parse::<u32>().ok()).map(u64::from);
    let mut error = BuildError { code: member("code"), file: member("file"), line, ..BuildError::default() };
    set_message(&mut error, found.name("message")?.as_str());
    Some(error)
}

/// The one of two alternative groups that took part.
fn either<'a>(found: &Captures<'a>) -> &'a str {
    found.get(1).or(found.get(2)).map_or("", |group| group.as_str())
}
