//! The files and programs that tests come from.

use super::table::Table;
use crate::eval::host::Worksheet;
use crate::eval::read::{Fault, Loaded, Loader, Source, extension_of};
use crate::eval::script::{Runner, Script, Signature, read_program};
use crate::json::{Json, Node};

const GENERATOR: Signature = Signature::new(&[], Some("generate_tests"));

/// The whole file, or each of its rows. `sheet` is what followed the `#` of a workbook's path.
pub async fn read_tests_file(
    loader: &mut Loader<'_>,
    path: &str,
    sheet: Option<&str>,
    place: Node<'_>,
) -> Loaded<Vec<Source>> {
    match extension_of(path).as_str() {
        "csv" | "tsv" | "txt" => {
            let text = loader.text(path, place)?;
            Table { path, used: &loader.used_variables, warnings: &mut loader.found.warnings }
                .read_text(&text)
        }
        "xlsx" | "xlsm" => {
            let sheet = read_worksheet(loader, path, sheet, place).await?;
            Table { path, used: &loader.used_variables, warnings: &mut loader.found.warnings }
                .read_worksheet(sheet)
        }
        "jsonl" | "ndjson" => {
            let text = loader.text(path, place)?;
            let rows = text.lines().zip(1..).filter(|(row, _)| !row.trim().is_empty());
            rows.map(|(row, line)| Source::row(path, line, row)).collect()
        }
        "yaml" | "yml" | "json" => Ok(vec![loader.source(path, place)?]),
        other @ ("xls" | "ods" | "numbers") => Err(Fault::at(
            place,
            format!("`.{other}` workbooks are not supported; save the sheet as `.xlsx` or CSV UTF-8"),
        )),
        other => {
            let message =
                format!("`.{other}` files of tests are not supported; use CSV, XLSX, YAML, JSON or JSONL");
            Err(Fault::at(place, message))
        }
    }
}

async fn read_worksheet(
    loader: &mut Loader<'_>,
    path: &str,
    wanted: Option<&str>,
    place: Node<'_>,
) -> Loaded<Worksheet> {
    let reader = loader.around.workbooks.as_ref();
    let reader = reader
        .ok_or_else(|| Fault::at(place, "this host reads no workbooks; save the sheet as CSV UTF-8"))?;
    let sheets = reader.read(&loader.bytes(path, place)?).await;
    let sheets = sheets.map_err(|why| {
        Fault::in_file(path, None, format!("this is not a workbook that can be read: {why}"))
    })?;
    let names: Vec<_> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
    let index = match wanted {
        Some(wanted) => names
            .iter()
            .position(|name| name == wanted)
            .or_else(|| wanted.parse::<usize>().ok()?.checked_sub(1)),
        None => Some(0),
    };
    if let (None, [first, _, ..]) = (wanted, names.as_slice()) {
        loader.warn(format!("{path}: only the sheet `{first}` is read; `{path}#NAME` reads another"));
    }
    index.and_then(|index| sheets.into_iter().nth(index)).ok_or_else(|| {
        Fault::at(
            place,
            format!("`{path}` has no sheet `{}`; it has {}", wanted.unwrap_or("1"), names.join(", ")),
        )
    })
}

/// What a program returns. None while programs may not run.
pub async fn generate_tests(
    loader: &mut Loader<'_>,
    reference: &str,
    config: Option<Json>,
    place: Node<'_>,
) -> Loaded<Option<Source>> {
    let script = Script::File(read_program(loader, reference, place)?);
    let runner = Runner::new(loader.around, loader.options, None);
    if runner.programs().is_none() {
        return Ok(None);
    }
    let name = script.source();
    let returned = runner.call(&script, GENERATOR, &Json::default(), config.into_iter().collect()).await;
    let returned = returned.map_err(|why| Fault::at(place, why))?;
    let tests = returned.required(&name).map_err(|why| Fault::at(place, why))?;
    Source::generated(name.trim_start_matches("file://"), tests.raw()).map(Some)
}
