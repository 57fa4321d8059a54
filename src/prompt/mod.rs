//! From a prompt and its data to the messages that one model is sent.

mod attachment;
mod compose;
mod fit;
mod media;
#[cfg(feature = "tools")]
mod needs;
mod placeholders;
mod prefill;
mod standalone;
mod template;
mod templates;

pub use attachment::Attachment;
pub use compose::{Rendered, compose};
pub use fit::{FitInput, Fitted, fit};
#[cfg(feature = "tools")]
pub use needs::{Needs, NeedsFinder};
pub use placeholders::{RenderInput, User};
pub use prefill::PrefillJoin;
pub use standalone::{CustomFilters, Standalone};
pub use templates::Templates;
