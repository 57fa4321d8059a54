//! Vectors made by hashing a text's words and their three-letter pieces: texts that share words come
//! out close, and meaning plays no part.

use crate::catalog::ScriptStep;
use crate::chat::{Error, Usage, estimate_tokens};
use crate::json::Writer;
use crate::wire::kinds::{Form, usage_json};

const DIMENSIONS: u64 = 256;
const MOST_DIMENSIONS: u64 = 4096;
const MOST_TEXTS: usize = 2048;
/// A whole word counts for more than each of its pieces.
const WORD_WEIGHT: f64 = 2.0;

/// The texts of `form`. A list of tokens is read as the text of its numbers.
pub fn texts(form: &Form) -> Vec<String> {
    form.inputs().into_iter().map(|input| input.as_string().unwrap_or_else(|| input.raw().into())).collect()
}

pub fn reply(form: &Form, texts: &[String], step: &ScriptStep) -> Result<String, Error> {
    let dimensions = form.number("dimensions").unwrap_or(DIMENSIONS);
    if !(1..=MOST_DIMENSIONS).contains(&dimensions) || texts.len() > MOST_TEXTS {
        let limits =
            format!("at most {MOST_TEXTS} texts are embedded at once, in 1 to {MOST_DIMENSIONS} dimensions");
        return Err(Error::invalid(limits));
    }
    let mut out = Writer::default();
    out.object().field("object", "list").field("model", form.fields().get("model")).key("data").array();
    for (index, text) in texts.iter().enumerate() {
        out.object().field("object", "embedding").field("index", index);
        out.field("embedding", &vector(text, dimensions as usize)[..]).end_object();
    }
    let read = estimate_tokens(texts.iter().map(|text| text.chars().count()).sum());
    let usage = Usage::tokens(step.input_tokens.unwrap_or(read), 0);
    Ok(out.end_array().field("usage", usage_json(&usage)).end_object().take())
}

/// Of length one.
fn vector(text: &str, dimensions: usize) -> Vec<f64> {
    let mut vector = vec![0.0; dimensions];
    let mut add = |feature: &[char], weight: f64| {
        let seed = feature
            .iter()
            .fold(0, |seed: u64, letter| seed.wrapping_mul(0x0011_0001).wrapping_add((*letter).into()));
        let mut hash = fastrand::Rng::with_seed(seed);
        if let Some(place) = vector.get_mut(hash.u32(..) as usize % dimensions) {
            *place += if hash.bool() { weight } else { -weight };
        }
    };
    for word in
        text.to_lowercase().split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
    {
        let letters: Vec<_> = [' '].into_iter().chain(word.chars()).chain([' ']).collect();
        add(&letters, WORD_WEIGHT);
        letters.windows(3).for_each(|piece| add(piece, 1.0));
    }
    let length = vector.iter().map(|value| value * value).sum::<f64>().sqrt();
    if length == 0.0 {
        return vec![(dimensions as f64).sqrt().recip(); dimensions];
    }
    vector.into_iter().map(|value| value / length).collect()
}
