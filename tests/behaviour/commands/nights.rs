//! Two made-up nights of the same four jobs.
//!
//! | Job   | Monday                            | Tuesday                              |
//! |-------|-----------------------------------|--------------------------------------|
//! | notes | red: four builds fail the same way | green, after one fix by a subagent  |
//! | mail  | dead, while a permission waited   | stuck on the same permission         |
//! | maps  | green                             | green, but it reads one file 4 times |
//! | chat  | green, on a subscription          | green, on a model with no price      |

use serde_json::json;

use super::machine::{Machine, at};
use crate::story::Story;

pub const GREEN: &str = "> hvigor BUILD SUCCESSFUL in 41 s";
pub const RED: &str = "1 ERROR: 10505001 ArkTS Compiler Error\n\
    Error Message: Cannot find name 'router'. At File: /work/app/Index.ets:3:1\n\n\
    > hvigor ERROR: BUILD FAILED in 38 s";

/// A story on a model with a perfect cache, where four bytes of a result are a token of the next prompt.
pub struct Job {
    pub story: Story,
    pub model: &'static str,
    /// If it is, the host reports $3 for a million tokens of input, $15 of output and $0.30 of cache reads.
    pub is_billed: bool,
    cached: u64,
    fresh: u64,
}

pub fn two_nights() -> Machine {
    let mut machine = Machine::new();
    machine.configure(json!({ "prices": { "mock/plan": { "input": 3, "output": 15, "cacheRead": 0.3 } } }));

    let mut notes = Job::new("mon-notes", "03-02 22:00");
    notes.read("Index.ets", 2000);
    for _ in 0..4 {
        notes.edit("Index.ets").build(RED);
    }
    machine.record(notes.end("I could not fix the build."));
    machine.record(Job::new("mon-mail", "03-02 22:10").read("Inbox.kt", 3000).ask_to_delete());
    machine.record(Job::new("mon-maps", "03-02 22:20").read("Map.kt", 3000).edit("Map.ets").build(GREEN).end("Done."));
    machine.record(Job::new("mon-chat", "03-02 22:30").on_plan("plan").edit("Chat.ets").build(GREEN).end("Done."));

    let mut notes = Job::new("tue-notes", "03-03 22:00");
    notes.edit("Index.ets").build(RED).delegate("ses_fixer", |fixer| _ = fixer.edit("Index.ets")).build(GREEN);
    machine.record(notes.end("已修复 router 的导入，构建通过。"));
    machine.record_live(Job::new("tue-mail", "03-03 22:10").read("Inbox.kt", 3000).ask_to_delete());
    let mut maps = Job::new("tue-maps", "03-03 22:20");
    for _ in 0..4 {
        maps.read("Map.kt", 3000);
    }
    machine.record(maps.edit("Map.ets").build(GREEN).end("Done."));
    machine.record(Job::new("tue-chat", "03-03 22:30").on_plan("unheard").edit("Chat.ets").build(GREEN).end("Done."));
    machine
}

impl Job {
    /// Starts the run `id`, such as `mon-notes`, at a local time such as "03-02 22:00".
    pub fn new(id: &str, start: &str) -> Self {
        let (mut story, app) = (Story::starting(id, at(start), id.starts_with("tue")), id.rsplit('-').next().unwrap());
        story.describe("session.renamed", json!({ "title": format!("Port the {app} app") }));
        story.prompt(&format!("Port the {app} app to HarmonyOS"));
        Self { story, model: "alpha", is_billed: true, cached: 0, fresh: 10_000 }
    }

    /// From here on it uses a model for which the host reports a cost of 0.
    pub fn on_plan(&mut self, model: &'static str) -> &mut Self {
        (self.model, self.is_billed) = (model, false);
        self
    }

    pub fn read(&mut self, file: &str, tokens: usize) -> &mut Self {
        self.tool("read", &json!({ "filePath": file }), &"val\n".repeat(tokens), None, 200)
    }

    pub fn edit(&mut self, file: &str) -> &mut Self {
        let input = json!({ "filePath": file, "newString": format!("change {}", self.story.events.len()) });
        self.tool("edit", &input, "Edit applied", None, 200)
    }

    pub fn shell(&mut self, command: &str, output: &str) -> &mut Self {
        self.tool("bash", &json!({ "command": command }), output, Some(0), 200)
    }

    pub fn build(&mut self, output: &str) -> &mut Self {
        self.tool("bash", &json!({ "command": "hvigorw assembleHap" }), output, Some((output != GREEN).into()), 40_000)
    }

    /// A step that hands `work` to a subagent.
    pub fn delegate(&mut self, child: &str, work: impl FnOnce(&mut Self)) -> &mut Self {
        let root = self.story.root.clone();
        self.begin_step("Handing over.").story.delegate(child);
        let context = (std::mem::take(&mut self.cached), std::mem::replace(&mut self.fresh, 4000));
        work(self);
        self.end("Fixed.");
        (self.cached, self.fresh) = context;
        self.story.on(&root).result(child, "Fixed.", None);
        self.end_step("Fixed.")
    }

    /// The story stops in a step that waits for a permission.
    pub fn ask_to_delete(&mut self) -> &Story {
        self.begin_step("Cleaning up.").story.call("delete", "bash", &json!({ "command": "rm -r build" })).ask("delete")
    }

    pub fn end(&mut self, answer: &str) -> &Story {
        self.begin_step(answer).end_step("").story.idle()
    }

    fn tool(
        &mut self,
        tool: &str,
        input: &serde_json::Value,
        output: &str,
        exit: Option<i64>,
        millis: i64,
    ) -> &mut Self {
        let id = format!("call{}", self.story.events.len());
        self.begin_step("Working.").story.call(&id, tool, input).wait(millis).result(&id, output, exit);
        self.end_step(output)
    }

    fn begin_step(&mut self, text: &str) -> &mut Self {
        self.story.step_as("build", self.model).wait(2000).say(text).wait(8000).said(text);
        self
    }

    fn end_step(&mut self, result: &str) -> &mut Self {
        const OUTPUT: u64 = 200;
        let cost = (self.fresh * 30 + OUTPUT * 150 + self.cached * 3) as f64 / 1e7;
        let cache = json!({ "read": self.cached, "write": 0 });
        let tokens = json!({ "input": self.fresh, "output": OUTPUT, "reasoning": 0, "cache": cache });
        self.story.finish_with(&tokens, if self.is_billed { cost } else { 0.0 });
        (self.cached, self.fresh) = (self.cached + self.fresh, OUTPUT + result.len() as u64 / 4);
        self
    }
}
