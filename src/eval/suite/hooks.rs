//! A suite's `extensions`: programs that are called before and after the run, and each cell.

use crate::eval::read::{Loaded, Loader, one_or_many};
use crate::eval::script::{Runner, Script, Signature, read_program};
use crate::eval::values::{json_text, object, text_of};
use crate::json::{Json, Kind, Node};

words! {
    pub enum Hook {
        BeforeAll = "beforeAll",
        BeforeEach = "beforeEach",
        AfterEach = "afterEach",
        AfterAll = "afterAll",
    }
}

/// Each script, with the one hook that it is for if its function has that hook's name.
#[derive(Default)]
pub struct Hooks(Vec<(Script, Option<Hook>)>);

impl Hooks {
    pub fn read(loader: &mut Loader, list: Node) -> Loaded<Self> {
        let mut hooks = Vec::new();
        for entry in one_or_many(list) {
            let file = read_program(loader, &text_of(entry), entry)?;
            let only = file.name.as_deref().and_then(Hook::parse);
            hooks.push((Script::File(file), only));
        }
        Ok(Self(hooks))
    }

    pub fn has(&self, hook: Hook) -> bool {
        self.0.iter().any(|(_, only)| only.is_none_or(|only| only == hook))
    }

    /// Gives the context as the scripts, each in turn, have left it.
    pub async fn call(&self, runner: &Runner, hook: Hook, mut context: Json) -> Result<Json, String> {
        let name = hook.as_str();
        for (script, only) in self.0.iter().filter(|(_, only)| only.is_none_or(|only| only == hook)) {
            let (arguments, changes) = match only {
                Some(_) => (vec![context.clone(), object([("hookName", &name)])], 0),
                None => (vec![json_text(name), context.clone()], 1),
            };
            let signature = Signature { changes: Some(changes), ..Signature::TRANSFORM };
            let failed = |why| format!("the hook `{name}` of {} failed: {why}", script.source());
            let returned =
                runner.call(script, signature, &Json::default(), arguments).await.map_err(failed)?;
            if let Some(thrown) = returned.thrown() {
                return Err(failed(thrown));
            }
            if returned.value().kind() == Kind::Object
                && let Some(changed) = returned.value().as_json()
            {
                context = changed;
            }
        }
        Ok(context)
    }
}
