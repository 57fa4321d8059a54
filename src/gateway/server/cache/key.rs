//! What makes two requests the same.

use sha2::{Digest, Sha256};

use crate::catalog::{Catalog, fill_url};
use crate::engine::{CacheQuery, Subject};
use crate::host::Environment;
use crate::json::encode;

pub(super) type Key = [u8; 32];

/// Each field is preceded by its length, so that no two lists of fields have the same bytes.
#[derive(Default)]
pub(super) struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, field: impl AsRef<[u8]>) -> &mut Self {
        self.0.update((field.as_ref().len() as u64).to_le_bytes());
        self.0.update(field);
        self
    }

    pub fn finish(self) -> Key {
        self.0.finalize().into()
    }
}

/// All that a key depends on besides the request.
pub(super) struct Scope<'a> {
    /// The id of the client's key. Two issued keys may have one name, so the name would not do.
    pub key_id: &'a str,
    /// The digest of the route's part of the catalog.
    pub sources: Key,
    pub catalog: &'a Catalog,
    pub environment: &'a dyn Environment,
}

pub(super) fn key_of(scope: Scope, query: CacheQuery) -> Key {
    let mut hasher = Hasher::default();
    // Another version may send another request, or write another reply.
    hasher.add(env!("CARGO_PKG_VERSION")).add(scope.key_id).add(scope.sources);
    for vendor in scope.catalog.vendors.values() {
        let url = fill_url(&vendor.base_url, &|name| scope.environment.variable(name));
        hasher.add(url.as_deref().unwrap_or_default());
    }
    let details = &query.request.details;
    hasher.add(encode(&(&details.user, details.pinned, details.effort_ceiling)));
    match query.subject {
        Subject::Client(client) => {
            hasher.add(client.protocol.as_str()).add(encode(&client.headers)).add(client.body().raw());
        }
        Subject::Rendered(messages) => {
            hasher.add("prompt").add(query.prompt.map_or("", |prompt| &prompt.name));
            // A judge or a child prompt may read variables that the messages do not show.
            hasher.add(query.request.data.as_ref().map_or("", |data| data.raw())).add(encode(&messages));
        }
        Subject::Kind { form, for_client } => {
            hasher.add(form.path).add(query.request.model.as_deref().unwrap_or_default());
            hasher.add([u8::from(for_client)]).add(form.fields().raw());
            for upload in form.uploads.iter() {
                hasher.add(&upload.field).add(&upload.name).add(&upload.mime_type).add(&upload.bytes);
            }
        }
    }
    hasher.finish()
}
