//! No command prints a secret of a run that was stored in clear. Every secret here is made up.

use super::machine::Machine;
use super::nights::{GREEN, Job};
use crate::assert_holds;
use metrics_core::hosts::App;

const KEY: &str = "ghp_Zq7LkZq7LkZq7LkZq7LkZq7LkZq7LkZq7Lk";

#[test]
fn no_command_prints_a_stored_secret_wherever_its_text_is_cut() {
    let mut machine = Machine::new();
    for (index, padding) in [0, 25, 50].into_iter().enumerate() {
        let secrets = format!("{} {KEY} password=Zq7Lk2 upload", "x".repeat(padding));
        let failure = format!(
            "1 ERROR: 10505001 ArkTS Compiler Error\nError Message: {secrets} At File: a.ets:4:10\n> hvigor ERROR: BUILD FAILED in 2 s"
        );
        for batch in ["mon", "tue"] {
            let mut job = Job::new(&format!("{batch}-red{index}"), "03-02 22:00");
            for _ in 0..6 {
                job.shell(&format!("curl {secrets}"), &secrets)
                    .build(&failure)
                    .build(&failure.replace("10505001 ArkTS Compiler Error", "ArkTS:ERROR"));
            }
            machine.record(job.end(&secrets));
        }
        let mut job = Job::new(&format!("tue-live{index}"), "03-04 07:55");
        for _ in 0..6 {
            job.shell(&format!("curl {secrets}"), &secrets);
        }
        machine.record_live(job.story.step());
    }
    assert!(std::fs::read_to_string(machine.folders.snapshot("mon-red0")).unwrap().contains(KEY));
    let mut lines: Vec<String> = [
        "label mon-red0 --tag password=Zq7Lk2",
        "list",
        "summary",
        "check --all --require-green-build",
        "search upload -n 99",
        "diff --batch mon tue",
    ]
    .map(Into::into)
    .into();
    for id in ["mon-red0", "mon-red1", "mon-red2", "tue-live0", "tue-live1", "tue-live2"] {
        lines.extend(["show -d", "why", "check", "diff tue-red0"].map(|command| format!("{command} {id}")));
        let panel =
            metrics_cli::Sidebar::new(App::OPENCODE, &machine.path(""), &machine.environment).read(id).to_string();
        assert!(!panel.contains("Zq"), "{panel}");
    }
    let mut printed = String::new();
    for line in lines.iter().flat_map(|line| [line.clone(), format!("{line} --json")]) {
        let output = machine.run(&line);
        assert!(output.code < 2 || line.starts_with("label") && line.ends_with("json"), "{line}: {}", output.stderr);
        // The home folder's random name may hold the same letters.
        let home = machine.environment.home.file_name().unwrap().to_str().unwrap();
        printed = (output.stdout + &output.stderr).replace(home, "home") + &printed;
        let leak = printed.lines().find(|printed| printed.to_lowercase().contains("zq"));
        assert_eq!(leak, None, "{line}");
    }
    assert!(printed.contains("[masked] password=[masked] upload"));
}

#[test]
fn ids_and_the_keys_of_groups_stay_whole() {
    let (machine, id) = (Machine::new(), "sk-4f2A9c1E5b7D2468aCe0");
    machine.record(Job::new(id, "03-02 22:00").build(GREEN).end("Done."));
    assert_holds!(machine.json("list"), [{ "sessionId": id }]);
    assert_holds!(machine.json("show"), { "session_id": id });
    assert_holds!(machine.json("summary --by job"), { "groups": [{ "key": "4f2A9c1E5b7D2468aCe0" }] });
}
