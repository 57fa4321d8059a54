//! Reading a suite. Whatever is not supported is refused here, by name, before anything is spent.

mod cases;
mod files;
mod header;
mod hooks;
mod load;
mod metrics;
mod plan;
mod prompts;
mod settings;
mod sheet;
mod table;
mod test;
mod vars;

pub use cases::Case;
pub use hooks::Hook;
pub use load::{Suite, load};
pub use prompts::{CONVERSATION, Prompt, PromptBody};
