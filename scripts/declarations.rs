//! Writes the TypeScript declarations and the catalog's JSON Schema into the folder that is named.

use std::any::TypeId;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use fairlead::{catalog, chat, engine, govern, host, prompt, record, select};
use ts_rs::{Config, TS, TypeVisitor};

/// Declares each type that it visits, and every type that those name.
struct Declarations {
    config: Config,
    seen: HashSet<TypeId>,
    by_name: BTreeMap<String, String>,
    clashes: Vec<String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if !self.seen.insert(TypeId::of::<T>()) {
            return;
        }
        if T::output_path().is_some() {
            let name = T::ident(&self.config);
            let text = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
            if self.by_name.insert(name.clone(), text.clone()).is_some_and(|other| other != text) {
                self.clashes.push(name);
            }
        }
        T::visit_dependencies(self);
        T::visit_generics(self);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("name the output folder")?);
    let mut types = Declarations {
        config: Config::new().with_large_int("number"),
        seen: HashSet::new(),
        by_name: BTreeMap::new(),
        clashes: Vec::new(),
    };
    types.visit::<catalog::CatalogSpec>();
    types.visit::<catalog::PromptSpec>();
    types.visit::<catalog::CatalogError>();
    types.visit::<catalog::Settings>();
    types.visit::<catalog::ProviderSettings>();
    types.visit::<chat::Media>();
    types.visit::<chat::Parameters>();
    types.visit::<chat::Tool>();
    types.visit::<chat::ToolChoice>();
    types.visit::<prompt::Attachment>();
    types.visit::<engine::Details>();
    types.visit::<engine::RunResult>();
    types.visit::<engine::RenderResult>();
    types.visit::<engine::Inspection>();
    types.visit::<engine::LiveCheck>();
    types.visit::<engine::StreamEvent>();
    types.visit::<engine::ToolAbilities>();
    types.visit::<engine::ToolReview>();
    types.visit::<engine::Progress>();
    types.visit::<engine::RunInfo>();
    types.visit::<engine::FailoverQuery>();
    types.visit::<engine::OrderQuery>();
    types.visit::<engine::ThinkingQuery>();
    types.visit::<engine::DriverCall>();
    types.visit::<engine::DriverEvent>();
    types.visit::<engine::DriverFailure>();
    types.visit::<engine::kinds::DecideInput>();
    types.visit::<engine::kinds::DecisionAnswer>();
    types.visit::<engine::kinds::EmbedInput>();
    types.visit::<engine::kinds::ImageInput>();
    types.visit::<engine::kinds::RankedDocument>();
    types.visit::<engine::kinds::RerankInput>();
    types.visit::<engine::kinds::SpeechInput>();
    types.visit::<engine::kinds::TranscribeInput>();
    types.visit::<engine::kinds::Transcript>();
    types.visit::<govern::AuditEvent>();
    types.visit::<govern::BudgetStatus>();
    types.visit::<govern::Charge>();
    types.visit::<govern::Counters>();
    types.visit::<govern::EffortQuery>();
    types.visit::<govern::Hold>();
    types.visit::<govern::Signal>();
    types.visit::<govern::Admission>();
    types.visit::<record::RunRecord>();
    types.visit::<select::CredentialQuery>();
    types.visit::<host::LogEntry>();
    types.visit::<host::library::HookSpec>();
    types.visit::<host::library::Operation>();
    types.visit::<catalog::BuiltInModel>();
    types.visit::<fairlead::eval::Options>();
    types.visit::<fairlead::eval::Plan>();
    types.visit::<fairlead::eval::Results>();
    types.visit::<fairlead::eval::EndpointRequest>();
    types.visit::<fairlead::eval::EndpointResponse>();
    types.visit::<fairlead::eval::ProgramJob>();
    types.visit::<fairlead::eval::SandboxJob>();
    types.visit::<fairlead::eval::Worksheet>();
    types.visit::<fairlead::eval::SuiteProblem>();
    types.visit::<fairlead::eval::report::Format>();
    types.visit::<fairlead::govern::AdminEvent>();
    types.visit::<fairlead::gateway::server::DeletedBudget>();
    types.visit::<fairlead::gateway::server::KeyRequest>();
    types.visit::<fairlead::gateway::server::OwnBudget>();
    types.visit::<fairlead::gateway::state::periods::PeriodSpend>();
    types.visit::<fairlead::import::Imported>();
    types.visit::<fairlead::gateway::server::Names>();
    types.visit::<fairlead::gateway::server::NewKey>();
    types.visit::<fairlead::gateway::server::Page<fairlead::gateway::server::IssuedKey>>();
    types.visit::<fairlead::gateway::server::Offerings>();
    types.visit::<fairlead::gateway::server::Stats>();
    if !types.clashes.is_empty() {
        return Err(format!("two types are each declared as {}", types.clashes.join(", ")).into());
    }
    std::fs::write(folder.join("types.ts"), types.by_name.into_values().collect::<Vec<_>>().join("\n"))?;

    std::fs::write(folder.join("catalog.schema.json"), catalog::json_schema())?;
    Ok(())
}
