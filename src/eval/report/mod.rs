//! A run, written for people and programs. Whatever came from a model or a case stays text in each.

mod csv;
mod escape;
mod figures;
mod html;
mod junit;
mod terminal;

pub use self::figures::{dollars, duration, percent};
pub use self::terminal::terminal;
use super::result::Results;
use crate::json::encode;

words! {
    #[cfg_attr(feature = "declarations", ts(rename = "ExportFormat"))]
    pub enum Format { Json = "json", Csv = "csv", Junit = "junit", Html = "html" }
}

pub fn export(results: &Results, format: Format) -> String {
    match format {
        Format::Json => encode(results) + "\n",
        Format::Csv => csv::write(results),
        Format::Junit => junit::write(results),
        Format::Html => html::write(results),
    }
}
