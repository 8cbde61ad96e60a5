//! Programs and keywords that only start another program: prefixes, runners, interpreters and shells.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::program::{Command, is_among};
use crate::snapshot::Millis;

pub enum Launched<'a> {
    /// Another program, with its arguments.
    Program(&'a [String]),
    /// A command line, and the options of the shell that reads it.
    Script { text: String, options: &'a [String] },
}

/// Each member is a list of blank-separated words.
struct Launcher {
    names: &'static str,
    /// One of these must come first, as in `uv run`.
    subcommands: &'static str,
    /// Options whose value is the next word.
    valued: &'static str,
    /// How many words of its own come before the program, such as a duration or an image.
    operands: usize,
}

const fn launcher(names: &'static str, subcommands: &'static str, valued: &'static str, operands: usize) -> Launcher {
    Launcher { names, subcommands, valued, operands }
}

const UV_OPTIONS: &str = "--cache-dir --config-file --default-index --directory --env-file --extra --extra-index-url \
    --from --group --index --index-url --no-extra --no-group --only-group --package --project --python --with \
    --with-editable --with-requirements -i -p -w";
const CONTAINER_OPTIONS: &str = "--add-host --cap-add --container --cpus --device --entrypoint --env --env-file --file \
    --gpus --label --memory --mount --name --namespace --net --network --platform --profile --project-name --publish \
    --pull --shm-size --user --volume --workdir -c -e -f -l -m -n -p -u -v -w";
const PACKAGE_OPTIONS: &str = "--cwd --dir --filter --package --prefix --registry --workspace -C -F -p";

const LAUNCHERS: &[Launcher] = &[
    // The shells' own words.
    launcher("! . @call builtin call command do elif else exec if noglob source then until while", "", "", 0),
    // Prefixes.
    launcher("ccache chronic corepack nohup sccache setsid unbuffer winpty", "", "", 0),
    launcher("arch cross-env env", "", "--chdir --unset -C -arch -u", 0),
    launcher("doas sudo", "", "--group --user -D -g -u", 0),
    launcher("gtime time", "", "--format --output -f -o", 0),
    launcher("gtimeout timeout", "", "--kill-after --signal -k -s", 1),
    launcher("ionice nice stdbuf", "", "-c -e -i -n -o", 0),
    launcher("caffeinate", "", "-t -w", 0),
    launcher("chrt flock taskset", "", "--timeout -w", 1),
    launcher("script", "", "", 1),
    launcher("xargs", "", "-I -L -P -d -n", 0),
    launcher("xcrun", "", "--sdk --toolchain -sdk -toolchain", 0),
    launcher("xvfb-run", "", "--server-args -n -s", 0),
    launcher("start", "", "/d", 0),
    launcher("rtk", "err proxy summary test", "", 0),
    launcher("rtk", "", "", 0),
    // Environments and toolchains.
    launcher("bear dotenv env-cmd", "", "--output -c -e -f -v", 0),
    launcher("asdf bundle fnm goenv jenv pyenv rbenv", "exec", "--using", 0),
    launcher("direnv nvm", "exec", "", 1),
    launcher("rustup", "run", "", 1),
    launcher("fvm", "", "", 0),
    launcher("devbox doppler dotenvx infisical op volta", "run", "--config --env-file --node --project -c -f -p", 0),
    launcher("uv", "run", UV_OPTIONS, 0),
    launcher("uvx", "", UV_OPTIONS, 0),
    launcher(
        "hatch pdm pipenv pipx pixi poetry rye",
        "run",
        "--directory --environment --project --spec -C -P -e -p",
        0,
    ),
    launcher("conda mamba micromamba", "run", "--cwd --name --prefix -n -p", 0),
    launcher("coverage", "run", "--data-file --include --omit --rcfile --source", 0),
    launcher("bunx npx pnpx", "", PACKAGE_OPTIONS, 0),
    launcher("c8 nyc", "", "--reporter -r", 0),
    launcher("bun npm pnpm yarn", "dlx exec x", PACKAGE_OPTIONS, 0),
    // Interpreters.
    launcher("java", "", "--class-path -classpath -cp", 0),
    launcher("node ts-node tsx", "", "--import --loader --require -r", 0),
    launcher("py pypy python", "", "-W -X", 0),
    // Other machines.
    launcher("docker docker-compose kubectl podman", "exec run", CONTAINER_OPTIONS, 1),
    launcher("wsl", "", "--cd --distribution --user -d -u", 0),
    launcher("ssh", "", "-F -J -i -l -o -p", 1),
];

/// Most programs are none of them, and reading through the table to learn that is most of the work of parsing.
static NAMES: LazyLock<HashSet<&str>> =
    LazyLock::new(|| LAUNCHERS.iter().flat_map(|row| row.names.split_ascii_whitespace()).collect());

const POSIX_SHELLS: &str = "ash bash dash fish ksh sh zsh";
const WINDOWS_SHELLS: &str = "cmd powershell pwsh";

/// What `name` starts with these arguments, if anything. How it does so is noted in `outer`.
pub fn launched<'a>(name: &str, arguments: &'a [String], outer: &mut Command) -> Option<Launched<'a>> {
    let after = |flags: &str| arguments.iter().position(|word| is_among(flags, word)).map(|at| &arguments[at + 1..]);
    let first = arguments.first()?.as_str();
    let script = |text: String| Some(Launched::Script { text, options: &[] });
    match name {
        "eval" | "iex" | "invoke-expression" => return script(arguments.join(" ")),
        "mise" | "rtx" if is_among("exec x", first) => return after("--").map(Launched::Program),
        "nix" => return after("-c --command").map(Launched::Program),
        "nix-shell" => return script(after("--command --run")?.first()?.clone()),
        "start-process" => {
            outer.is_detached = true;
            let words = arguments.iter().filter(|word| !word.starts_with('-') || word.contains([' ', ',']));
            return script(
                words
                    .map(|word| if word.contains(['/', '\\']) { quoted(word) } else { word.replace(',', " ") + " " })
                    .collect(),
            );
        }
        "script" if first.starts_with('-') && after("-c -qc -qec -qfc -qefc").is_some() => {
            outer.is_detached = true;
            return script(after("-c -qc -qec -qfc -qefc")?.first()?.clone());
        }
        // These ask where a program is, or are Node's own runners.
        "command" if is_among("-v -V", first) => return None,
        "xcrun" if after("--find -f -find").is_some() => return None,
        "node" | "tsx"
            if arguments.iter().take_while(|word| word.starts_with('-')).any(|word| is_among("--run --test", word)) =>
        {
            return None;
        }
        _ if is_among(POSIX_SHELLS, name) || is_among(WINDOWS_SHELLS, name) => return shell(name, arguments),
        _ => {}
    }
    // `python3.12` is `python`.
    let unversioned = name.trim_end_matches(|last: char| last == '.' || last.is_ascii_digit());
    if !NAMES.contains(name) && !NAMES.contains(unversioned) {
        return None;
    }
    let mut candidates = LAUNCHERS.iter().filter(|row| is_among(row.names, name) || is_among(row.names, unversioned));
    let (inner, operands) = candidates.find_map(|row| row.inner(arguments))?;
    let own = &arguments[..arguments.len() - inner.len()];
    let has = |words: &str| own.iter().any(|word| is_among(words, &word.to_lowercase()));
    outer.is_detached |= match name {
        "!" | "setsid" | "script" => true,
        "start" => !has("/wait"),
        "docker" | "docker-compose" | "podman" => has("--detach -d -dit -itd"),
        _ => false,
    };
    if name.ends_with("timeout") {
        outer.time_limit = operands.and_then(time_limit);
    }
    if name == "ssh" { script(inner.join(" ")) } else { Some(Launched::Program(inner)) }
}

impl Launcher {
    /// The words of the program that it starts, and its own last operand.
    fn inner<'a>(&self, mut words: &'a [String]) -> Option<(&'a [String], Option<&'a str>)> {
        let (mut needs_subcommand, mut operands, mut operand) = (!self.subcommands.is_empty(), self.operands, None);
        loop {
            let (word, rest) = words.split_first()?;
            let is_switch = self.names == "start" && (word.is_empty() || word.starts_with('/'));
            words = if is_among(self.valued, word) {
                rest.get(1..)?
            } else if word.starts_with('-') || is_switch || needs_subcommand && is_among("compose tool", word) {
                rest
            } else if needs_subcommand && word == "workspace" {
                rest.get(1..)?
            } else if std::mem::take(&mut needs_subcommand) {
                is_among(self.subcommands, word).then_some(rest)?
            } else if operands > 0 {
                (operands, operand) = (operands - 1, Some(word.as_str()));
                rest
            } else {
                return Some((words, operand));
            };
        }
    }
}

/// A shell runs the command line that it is given, or a file.
fn shell<'a>(name: &str, arguments: &'a [String]) -> Option<Launched<'a>> {
    let is_posix = is_among(POSIX_SHELLS, name);
    let mut index = 0;
    while let Some(word) = arguments.get(index) {
        let (option, rest) = (word.to_lowercase(), &arguments[index + 1..]);
        let letters = word.strip_prefix('-').filter(|letters| is_posix && !letters.starts_with('-'));
        if letters.is_some_and(|letters| letters.contains('c')) {
            return Some(Launched::Script { text: rest.first()?.clone(), options: &arguments[..=index] });
        } else if !is_posix && is_among("-c -command /c //c /k", &option) {
            let text = match rest {
                [line] => line.clone(),
                words => words.iter().map(|word| quoted(word)).collect(),
            };
            return Some(Launched::Script { text, options: &[] });
        } else if letters.is_some_and(|letters| letters.ends_with('o'))
            || !is_posix && is_among("-ep -executionpolicy -windowstyle -workingdirectory", &option)
        {
            index += 2;
        } else if word.starts_with('-') || name == "cmd" && word.starts_with('/') {
            index += 1;
        } else if name == "powershell"
            && rest.is_empty()
            && !arguments[..index].iter().any(|word| word.eq_ignore_ascii_case("-file"))
        {
            return Some(Launched::Script { text: word.clone(), options: &[] });
        } else {
            return Some(Launched::Program(&arguments[index..]));
        }
    }
    None
}

fn quoted(word: &str) -> String {
    format!("'{word}' ")
}

fn time_limit(text: &str) -> Option<Millis> {
    let number = text.trim_end_matches(['s', 'm', 'h']);
    let unit = match &text[number.len()..] {
        "h" => 3_600_000.0,
        "m" => 60_000.0,
        _ => 1000.0,
    };
    Some((number.parse::<f64>().ok()? * unit) as Millis)
}
