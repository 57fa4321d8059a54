//! The kinds of provider. The first that claims an id reads it.

use super::provider::{Backend, Spec};
use super::{echo, http, model, program};
use crate::eval::read::{Loaded, Loader};

pub struct ProviderKind {
    pub claims: fn(id: &str) -> bool,
    pub read: fn(&mut Loader, &Spec) -> Loaded<Box<dyn Backend>>,
}

const KINDS: [ProviderKind; 3] = [
    ProviderKind { claims: echo::claims, read: echo::read },
    ProviderKind { claims: http::claims, read: http::read },
    ProviderKind { claims: program::claims, read: program::read },
];
const MODEL: ProviderKind = ProviderKind { claims: |_| true, read: model::read };

pub fn kind_of(id: &str) -> ProviderKind {
    KINDS.into_iter().find(|kind| (kind.claims)(id)).unwrap_or(MODEL)
}
