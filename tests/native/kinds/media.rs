use fairlead::chat::ModelKind::{Image, Speech, Transcription};
use fairlead::engine::kinds::Output;
use fairlead::wire::kinds::Form;
use serde_json::{Value, json};

use super::{as_client, call, message, post, rig};
use crate::support::{Sent, Served};

/// The form that a provider would read.
fn received(sent: &Sent) -> Form {
    Form::read("/images/edits", &sent.headers["content-type"], sent.bytes.clone()).unwrap()
}

fn gemini(mime_type: &str, data: &str) -> Served {
    let parts = json!([{ "inlineData": { "mimeType": mime_type, "data": data } }]);
    Served::json(json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] }))
}

#[test]
fn images_are_counted_as_returned_and_stay_out_of_the_record() {
    let rig = rig("image", json!({ "image": 0.04 }), json!({}));
    rig.world.serve("a", [Served::error(500, "down")]);
    rig.world.serve(
        "c",
        [Served::json(json!({ "data": [{ "b64_json": "UElYRUxT" }, { "url": "https://c.test/2.png" }] }))],
    );
    let result = call(&rig, Image, json!({ "model": "one", "prompt": "a boat", "n": 3 }));
    assert_eq!(rig.world.sent()[1].body, json!({ "prompt": "a boat", "n": 3, "model": "one-at-c" }));
    assert_eq!(result["value"][0], json!({ "type": "image", "data": "UElYRUxT", "mimeType": "image/png" }));
    assert_eq!((&result["usage"]["images"], &result["totalCostUsd"]), (&json!(2), &json!(0.08)));
    assert!(!result["record"].to_string().contains("UElYRUxT"));
}

#[test]
fn a_budget_reserves_every_image_asked_for() {
    let rig = rig("image", json!({ "image": 0.04 }), json!({}));
    rig.world.serve("a", [Served::json(json!({ "data": [{ "b64_json": "AA==" }] }))]);
    let draw = |n| call(&rig, Image, json!({ "model": "one", "text": "a boat", "n": n, "budget": "small" }));
    assert_eq!(draw(2)["error"]["class"], "budget_exceeded");
    let more =
        json!({ "model": "one", "text": "x", "budget": "small", "vendorOptions": { "a": { "n": 9 } } });
    assert!(message(&call(&rig, Image, more)).contains("cannot set `n`"));
    assert_eq!(draw(1)["success"], true);
    assert_eq!(draw(1)["error"]["class"], "budget_exceeded");
    assert_eq!(rig.world.called(), ["a"]);
}

#[test]
fn an_edit_sends_its_source_and_mask_and_a_files_name_stays_a_name() {
    let rig = rig("image", json!({ "image": 0.04 }), json!({}));
    rig.world.serve("a", [Served::json(json!({ "data": [{ "b64_json": "AA==" }] }))]);
    let source = json!({ "data": "/wD+", "mimeType": "image/png", "name": "x\"\r\nname=\"model" });
    let mask = json!({ "data": "AQI=", "mimeType": "image/png" });
    let text = "\r\n--fairlead-form-boundary--\r\n";
    call(&rig, Image, json!({ "model": "one", "text": text, "images": [source], "mask": mask }));
    let sent = &rig.world.sent()[0];
    let form = received(sent);
    assert_eq!(sent.url, "https://a.test/v1/images/edits");
    assert_eq!(
        serde_json::from_str::<Value>(form.fields().raw()).unwrap(),
        json!({ "prompt": text, "model": "one-at-a" })
    );
    assert_eq!(
        (&*form.upload("image").unwrap().bytes, &*form.upload("mask").unwrap().name),
        (&[255, 0, 254][..], "mask.png")
    );
}

#[test]
fn what_no_model_could_answer_fails_uncalled() {
    let rig_for = |kind: &str| rig(kind, Value::Null, json!({}));
    let rig = rig_for("image");
    let file = json!({ "data": "", "mimeType": "audio/wav" });
    for (kind, request, expected) in [
        (Image, json!({ "text": " " }), "a `prompt`"),
        (Image, json!({ "text": "x", "n": 0 }), "`n` from 1 to 10"),
        (Image, json!({ "text": "x", "mask": file }), "a source image"),
        (Speech, json!({ "text": "\n" }), "not blank"),
        (Transcription, json!({ "audio": file }), "not empty"),
    ] {
        let rig = rig_for(kind.as_str());
        assert!(message(&call(&rig, kind, request)).contains(expected), "{expected}");
        assert!(rig.world.sent().is_empty());
    }
    assert!(
        post(&rig, "/images/generations", r#"{"model":"one","prompt":"x","stream":true}"#)
            .contains("not streamed")
    );
    assert!(
        post(&rig, "/images/generations", r#"{"model":"one","prompt":"x","models":["y"]}"#)
            .contains("not passed on")
    );
    assert!(rig.world.called().is_empty());
}

#[test]
fn speech_is_priced_by_its_characters() {
    let rig = rig("speech", json!({ "characters": 15 }), json!({}));
    rig.world.serve("a", [Served::bytes(200, [255, 251]).header("content-type", "audio/mpeg")]);
    let result = call(&rig, Speech, json!({ "model": "one", "text": "Déjà\n", "voice": "v" }));
    assert_eq!((&result["output"], &result["value"]["format"]), (&json!([255, 251]), &json!("mp3")));
    assert_eq!((&result["usage"]["characters"], &result["totalCostUsd"]), (&json!(5), &json!(0.000075)));
}

#[test]
fn an_error_or_a_web_page_with_a_success_status_is_not_audio() {
    let rig = rig("speech", json!({ "characters": 15 }), json!({}));
    rig.world.serve("a", [Served::bytes(200, "<html>").header("content-type", "text/html")]);
    rig.world.serve("c", [Served::error(200, "backend gone").header("content-type", "application/json")]);
    let result = call(&rig, Speech, json!({ "model": "one", "text": "x" }));
    assert!(message(&result).contains("backend gone"));
    assert_eq!((rig.world.called().len(), &result["totalCostUsd"]), (2, &json!(0.0)));
}

#[test]
fn gemini_draws_one_image_a_call_and_speaks_a_playable_file() {
    let drawing = rig("image", json!({ "image": 0.04 }), json!({}));
    drawing.world.serve("g", [gemini("image/jpeg", "AA=="), gemini("image/jpeg", "AQ==")]);
    let result =
        call(&drawing, Image, json!({ "model": "gem", "text": "a boat", "n": 2, "quality": "high" }));
    assert_eq!(result["value"][1], json!({ "type": "image", "data": "AQ==", "mimeType": "image/jpeg" }));
    assert_eq!(result["dropped"], json!(["quality"]));

    let speaking = rig("speech", json!({ "characters": 15 }), json!({}));
    speaking.world.serve("g", [gemini("audio/L16;codec=pcm;rate=16000", "AQI=")]);
    let result = call(&speaking, Speech, json!({ "model": "gem", "text": "hi" }));
    let wav = b"RIFF\x26\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\x02\0\0\0\x01\x02";
    assert_eq!((&result["output"], &result["value"]["format"]), (&json!(wav[..]), &json!("wav")));
}

#[test]
fn a_transcript_is_priced_by_the_reported_seconds() {
    let rig = rig("transcription", json!({ "minute": 0.006 }), json!({}));
    rig.world.serve(
        "a",
        [Served::json(json!({ "text": "Ahoy", "usage": { "type": "duration", "seconds": 90 } }))],
    );
    let result = call(
        &rig,
        Transcription,
        json!({ "model": "one", "audio": { "data": "AQI=", "mimeType": "audio/mpeg" } }),
    );
    assert_eq!(
        (&result["value"], &result["totalCostUsd"]),
        (&json!({ "text": "Ahoy", "seconds": 90.0 }), &json!(0.009))
    );
    assert_eq!(received(&rig.world.sent()[0]).upload("file").unwrap().name, "file.mp3");
}

fn multipart(fields: &[(&str, &str)]) -> String {
    let part = |(head, content): &(&str, &str)| {
        format!("--b\r\ncontent-disposition: form-data; {head}\r\n\r\n{content}\r\n")
    };
    fields.iter().map(part).collect::<String>() + "--b--\r\n"
}

#[test]
fn a_clients_upload_gets_its_subtitles_back_and_an_estimated_cost() {
    let rig = rig("transcription", json!({ "minute": 0.006 }), json!({}));
    rig.world.serve("a", [Served::bytes(200, "WEBVTT").header("content-type", "text/vtt")]);
    let body = multipart(&[
        ("name=\"model\"", "one"),
        ("name=response_format", "vtt"),
        ("filename=\"a;b.wav\"; name=\"file\"", "RIFF"),
    ]);
    let result =
        as_client(&rig, "/audio/transcriptions", "multipart/form-data; boundary=\"b\"", body.as_bytes());
    assert!(
        matches!(result.output.as_deref(), Some(Output::Bytes { mime_type, bytes }) if mime_type == "text/vtt" && bytes == b"WEBVTT")
    );
    assert!(result.usage.unwrap().estimated && result.total_cost_usd.unwrap().0 > 0);
    assert_eq!(received(&rig.world.sent()[0]).upload("file").unwrap().name, "a;b.wav");
}

#[test]
fn a_multipart_body_that_a_provider_could_read_another_way_is_refused() {
    let rig = rig("transcription", Value::Null, json!({}));
    let (model, file) = (("name=\"model\"", "one"), ("name=\"file\"; filename=\"a.wav\"", "RIFF"));
    let whole = multipart(&[model, file]);
    for (body, expected) in [
        (multipart(&[model, file, ("name=\"Model\"", "two")]), "repeated"),
        (multipart(&[model, file, ("name=\"model\"; filename=\"m\"", "two")]), "may be files"),
        (whole[..whole.len() - 9].into(), "cut or malformed"),
    ] {
        let result =
            as_client(&rig, "/audio/transcriptions", "multipart/form-data; boundary=b", body.as_bytes());
        assert!(result.error.as_ref().unwrap().message.contains(expected), "{expected}");
    }
    assert!(rig.world.called().is_empty());
}

#[test]
fn vendor_options_merge_into_what_was_written_and_null_removes() {
    let rig = rig("image", json!({ "image": 0.04 }), json!({}));
    rig.world.serve("g", [gemini("image/png", "AA==")]);
    rig.world.serve("a", [Served::json(json!({ "data": [{ "b64_json": "AA==" }] }))]);
    let options = json!({ "g": { "generationConfig": { "seed": 1 } }, "a": { "size": null } });
    for model in ["gem", "one"] {
        call(&rig, Image, json!({ "model": model, "text": "x", "size": "8x8", "vendorOptions": options }));
    }
    let sent = rig.world.sent();
    assert_eq!(sent[0].body["generationConfig"], json!({ "responseModalities": ["IMAGE"], "seed": 1 }));
    assert_eq!(sent[1].body, json!({ "prompt": "x", "model": "one-at-a" }));
}
