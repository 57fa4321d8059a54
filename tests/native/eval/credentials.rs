use fairlead::eval::without_credentials;

#[test]
fn data_is_kept_whatever_it_is_called() {
    for text in [
        "tests:\n  - vars: { answer_key: b, secretary: Ann, token: the, apiKey: shown, password: hunter2 }\n",
        "providers:\n  - id: a:m\n    config: { prompt_cache_key: team-1, max_tokens: 5, apiKeyEnvar: MY_KEY }\n",
        "providers:\n  - config:\n      headers: { Authorization: 'Bearer {{ env.KEY }}' }\n      body: { token: x }\n",
        r#"{"answer_key": "b", "token": "c", "password": "d"}"#,
        "tests:\n  - assert: [{ type: equals, value: 'https://a.test/?key=1' }]\n",
        "prompts: [unclosed\ntests:\n  - vars: { answer_key: b, token: c }\n",
    ] {
        assert_eq!(without_credentials(text), text);
    }
}

#[test]
fn what_is_used_as_a_credential_is_blanked() {
    for (text, blank) in [
        ("description: é\nproviders:\n  - config: { apiKey: SECRET, temperature: 0 }\n", "\"\""),
        ("- id: http\n  config:\n    signatureAuth:\n      privateKey: SECRET # mine\n", "\"\""),
        ("providers: [{ config: { auth: { type: bearer, token: SECRET } } }]", "\"\""),
        ("providers: [{ config: { headers: { X-Api-Key: SECRET, accept: text } } }]", "\"\""),
        ("env:\n  OPENAI_API_KEY: SECRET\n  PLACE: here\n", "\"\""),
        (
            "shared: &key SECRET\nproviders: [{ config: { apiKey: *key } }, { config: { apiKey: *key } }]",
            "\"\"",
        ),
        (
            "providers: [{ config: { headers: { authorization: 'Bearer {{ pin }}' } } }]\ntests: [{ vars: { pin: SECRET } }]",
            "\"\"",
        ),
        ("prompts: [unclosed\nproviders:\n  - config:\n      apiKey: SECRET\n", "\"\""),
        ("providers: ['https://a.test/chat?key=SECRET&lang=en']", ""),
        (
            "providers:\n  - config:\n      request: |\n        GET / HTTP/1.1\n        Authorization: SECRET\n",
            "",
        ),
    ] {
        assert_eq!(without_credentials(text), text.replace("SECRET", blank));
    }
    let block =
        "providers:\n  - config:\n      privateKey: |\n        SECRET\n        SECRET\n      keep: 1\n";
    let blanked = without_credentials(block);
    assert!(!blanked.contains("SECRET") && blanked.ends_with("\"\"\n      keep: 1\n"), "{blanked}");
}
