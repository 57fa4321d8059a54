//! The JSON scanner against `serde_json`, the three client request readers, and multipart bodies.

#![no_main]

use fairlead::json::Document;
use fairlead::wire::kinds::{self, Form};
use fairlead::wire::{ChatExchange, ChatInput};
use fairlead_fuzz::harness::{CHAT, MESSAGES, RESPONSES, client, json, offering, proxied_request};
use fairlead_fuzz::{MODELS, assert_json, is_json};

fn scan(bytes: &[u8]) {
    let is_valid = str::from_utf8(bytes).is_ok_and(is_json);
    match Document::from_bytes(bytes.to_vec()) {
        Ok(document) => {
            assert!(is_valid);
            if let Ok(text) = serde_json::from_slice::<String>(bytes) {
                assert_eq!(document.root().as_string(), Some(text));
            }
        }
        Err(error) => assert!(!is_valid || error.reason.starts_with("nested more than"), "{error}"),
    }
}

fn relay(body: &str) {
    for protocol in [CHAT, MESSAGES, RESPONSES] {
        let Ok(request) = client(protocol, body) else { continue };
        ChatInput::Proxied(request.clone()).exposure();
        for model in MODELS {
            let exchange = ChatExchange::new(proxied_request(model, request.clone()), Default::default());
            if let Ok(encoded) = exchange.and_then(|mut exchange| exchange.encode()) {
                assert_json(&encoded.body);
            }
        }
    }
}

/// A provider must find in the body that we write the files that we found in the client's.
fn upload(bytes: &[u8]) {
    let Ok(form) = Form::read("/images/edits", "multipart/form-data; boundary=b", bytes.to_vec()) else {
        return;
    };
    let _ = form.check();
    let Ok((encoded, Some(body))) = kinds::encode(&form, &offering("lab/m", json!({})), None) else { return };
    let files = |form: &Form| -> Vec<_> {
        form.uploads.iter().map(|file| (file.field.clone(), file.bytes.clone())).collect()
    };
    match Form::read(form.path, &encoded.headers[0].1, body) {
        Ok(again) => assert_eq!(files(&again), files(&form)),
        Err(error) => assert!(error.message.contains("more than 256 parts"), "{error}"),
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    scan(bytes);
    upload(bytes);
    str::from_utf8(bytes).into_iter().for_each(relay);
});
