//! A suite's code. JavaScript that needs nothing from outside runs in the sandbox. Anything else is one of the
//! suite's own programs, which run with the user's rights and so only when the user allows it.

mod code;
mod filters;
mod read;
mod runner;
mod syntax;

pub use code::{Language, Script, ScriptFile, Signature};
pub use filters::read_filters;
pub use read::{is_script_file, read_command, read_file, read_program, read_script, require_sandbox};
pub use runner::{Returned, Runner};
pub use syntax::{check_javascript, check_pattern, find_syntax_errors};
