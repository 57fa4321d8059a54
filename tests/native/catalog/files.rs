use fairlead::catalog::CatalogError;
use fairlead::catalog::files::bundle;
use fairlead::chat::Role;

use super::{file, load, load_files, usd};

const TRIAGE: &str =
    "---\nmodel: ollama/a\noutputExample: { équipe: x }\n---\n\nClassez: {{ ticket }}\n\n---\nMerci\n";

#[test]
fn a_prompt_file_is_front_matter_and_a_template_that_knows_its_line() {
    let files = [("app/prompts/help/triage.md", TRIAGE), ("prompts\\bare.MD", "Hi\n")];
    let catalog = load_files("", &files).unwrap();
    let template = &catalog.prompts["help/triage"].templates[0];
    assert_eq!(template.source, "Classez: {{ ticket }}\n\n---\nMerci");
    assert_eq!(template.origin, Some(("app/prompts/help/triage.md".into(), 6)));
    assert_eq!(catalog.prompts["bare"].templates[0].source, "Hi");
    let later = CatalogError::in_prompt(&catalog, "help/triage", "outputExample", "bad".into());
    assert_eq!(later.to_string(), "app/prompts/help/triage.md:3: prompts.help/triage.outputExample: bad");
}

#[test]
fn templates_in_yaml_know_the_line_on_which_their_text_starts() {
    let catalog = load("prompts:\n  a:\n    template: one\n  b:\n    template: |\n      one\n      two\n");
    let line = |name: &str| catalog.prompts[name].templates[0].origin.as_ref().unwrap().1;
    assert_eq!((line("a"), line("b")), (3, 6));
}

#[test]
fn role_markers_split_a_body_into_messages() {
    let body = "<!-- system -->\nBe brief.\n<!-- a note -->\n\n<!--User-->\n\n2+2\n<!-- assistant -->\n4\n";
    let catalog = load_files("", &[("prompts/a.md", body)]).unwrap();
    let templates = catalog.prompts["a"].templates.iter();
    let seen: Vec<_> =
        templates.map(|it| (it.role.unwrap(), &*it.source, it.origin.as_ref().unwrap().1)).collect();
    assert_eq!(
        seen,
        [(Role::System, "Be brief.\n<!-- a note -->", 2), (Role::User, "2+2", 7), (Role::Assistant, "4", 9)]
    );
}

#[test]
fn faults_in_a_prompt_file_point_into_it() {
    for (text, expected) in [
        (
            "---\nmodel: ollama/a\ntemprature: 1\n---\nHi",
            "prompts/a.md:3:1: prompts.a.temprature: unknown key",
        ),
        ("---\nmodel: ollama/a\nHi", "prompts/a.md:1:1: the front matter never ends"),
        ("---\ntemplate: a\n---\nb", "prompts/a.md:2:1: the file's body is the template"),
        ("Hi\n<!-- user -->\nthere", "prompts/a.md:1:1: this text has no role"),
    ] {
        let error = load_files("", &[("prompts/a.md", text)]).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    let twice = load_files("prompts: { a: {} }", &[("prompts/a.md", "Hi")]).unwrap_err();
    assert!(twice.message.starts_with("fairlead.yaml also has"), "{twice}");
}

#[test]
fn files_as_editors_save_them_give_the_same_catalog() {
    let yaml = "prompts:\n  café:\n    template: |\n      Olá\n\n      {{ x }}\n    model: ollama/a\n";
    let bundled = |change: &dyn Fn(&str) -> String| {
        bundle(Some(file("f.yaml", &change(yaml))), vec![file("prompts/t.md", &change(TRIAGE))]).unwrap()
    };
    let clean = bundled(&str::to_owned);
    assert!(clean.contains(r#""Olá\n\n{{ x }}\n""#), "{clean}");
    for ending in ["\r\n", "\r", "  \n", " \t\r\n"] {
        assert_eq!(bundled(&|text| format!("\u{feff}{}", text.replace('\n', ending))), clean);
    }
}

#[test]
fn a_bundle_bundles_to_itself() {
    let once = bundle(None, vec![file("prompts/t.md", TRIAGE)]).unwrap();
    assert_eq!(bundle(Some(file("catalog.json", &once)), Vec::new()).unwrap(), once);
    assert_eq!(bundle(None, Vec::new()).unwrap(), "{}");
}

#[test]
fn anchors_can_live_under_an_x_key() {
    let catalog = load("x-slow: &slow { timeoutMs: .inf, seed: 1 }\nroutes: { a: { <<: *slow, seed: 2 } }");
    let options = &catalog.prompts["a"].options;
    assert_eq!((options.settings.timeout_ms.unwrap().as_limit(), options.parameters.seed), (None, Some(2)));
}

#[test]
fn a_small_price_is_exact_however_it_is_written() {
    for written in ["3e-1", "3.0E-01", "0.3", ".3", "+0.30"] {
        let catalog = load(&format!("models: {{ m: {{ vendor: xai, price: {{ input: {written} }} }} }}"));
        assert_eq!(catalog.models["m"].offerings[0].price.as_ref().unwrap().input, usd(0.3));
    }
}
