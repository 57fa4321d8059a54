use fairlead::catalog::{Catalog, Presets, RunFacts, Settings};
use fairlead::chat::ErrorClass;
use fairlead::select::Circuits;

#[test]
fn circuits_still_open_after_very_many_agents_have_each_failed_once() {
    let model = Catalog::load("{}", Presets::All).unwrap().model("ollama/a").unwrap();
    let (offering, circuits) = (&model.offerings[0], Circuits::default());
    let settings = Settings::default().resolve(RunFacts::default());
    let fail = |agent: &str| circuits.end(offering, Some(agent), Some(ErrorClass::Server), &settings, 0);
    (0..10_000).for_each(|number| fail(&number.to_string()));
    let agents = ["a", "b", "c", "d", "e"];
    agents.repeat(3).into_iter().for_each(fail);
    assert_eq!(agents.map(|agent| circuits.is_open(offering, Some(agent), 1)), [true; 5]);
}
