//! One page that needs no other file. It is whole without its script, which only filters it.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::escape::escaped;
use super::figures::{
    NOTHING, case_title, counted, dollars, duration, figures, grid, headline, interval, needs_attention,
    percent, whole_cost, worst,
};
use crate::eval::result::{AssertionResult, CaseInfo, Cell, CellStatus, Results};
use crate::eval::values::{SHOWN_CHARACTERS, clip};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const SHORT_TABLE: usize = 12;
const PREVIEW_CHARACTERS: usize = 280;

/// Whether each case and column that changed got worse.
type Changes = IndexMap<(usize, usize), bool>;

pub fn write(results: &Results) -> String {
    let title = escaped(results.description.as_deref().unwrap_or("Evaluation"));
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'",
        STANDARD.encode(Sha256::digest(SCRIPT))
    );
    let warnings: String =
        results.warnings.iter().map(|it| format!("<p class=warning>{}</p>", escaped(it))).collect();
    format!(
        "<!doctype html>\n<html lang=en><head><meta charset=utf-8>\
         <meta http-equiv=Content-Security-Policy content=\"{policy}\">\
         <meta name=viewport content=\"width=device-width,initial-scale=1\"><title>{title}</title><style>{STYLE}</style></head>\n\
         <body><main>{}{warnings}\n{}\n{}\n{}</main><script>{SCRIPT}</script></body></html>\n",
        header(results, &title),
        summary(results),
        cases(results),
        prompts(results),
    )
}

fn header(results: &Results, title: &str) -> String {
    let totals = &results.totals;
    let (day, at) = (crate::calendar::day(results.started_at), crate::calendar::utc(results.started_at));
    let started = format!("{day} {:02}:{:02} UTC", at.hour(), at.minute());
    let mut shape =
        format!("{} × {}", counted(results.cases.len(), "case"), counted(results.columns.len(), "column"));
    shape.extend((results.repeat > 1).then(|| format!(" × {} repeats", results.repeat)));
    let facts = [started, shape, duration(totals.elapsed_ms)].into_iter().chain(whole_cost(results));
    let parts = [
        ("pass", totals.passed),
        ("fail", totals.failed),
        ("error", totals.errors),
        ("skipped", totals.skipped),
    ];
    let parts = parts.iter().filter(|(_, count)| *count > 0);
    format!(
        "<header><div><h1>{title}</h1><p class=facts>{}</p></div><p class=\"verdict {}\">{}</p></header><div class=totals>{}</div>",
        facts.collect::<Vec<_>>().join(" · "),
        if results.success { "pass" } else { "fail" },
        headline(results),
        parts
            .map(|(status, count)| format!("<i class={status} style=flex-grow:{count}></i>"))
            .collect::<String>(),
    )
}

fn summary(results: &Results) -> String {
    let figures = figures(results);
    let mut out = String::from(
        "<h2>Columns</h2><div class=\"card scroll\" tabindex=0><table class=summary><thead><tr><th>Column<th>Pass rate<th class=left>95% interval",
    );
    out.extend(results.comparison.as_ref().map(|_| "<th>Against baseline"));
    out.extend(figures.iter().map(|(heading, _)| format!("<th>{}", escaped(heading))));
    out += "<tbody>";
    for (at, (column, summary)) in results.columns.iter().zip(&results.summaries).enumerate() {
        let rate = summary.pass_rate.map_or_else(|| NOTHING.into(), percent);
        let plot = summary.pass_rate.zip(summary.interval).map(|(rate, (low, high))| {
            format!("<span class=range style=\"--low:{low:.4};--high:{high:.4};--rate:{rate:.4}\"></span>")
        });
        out += &format!(
            "<tr><th scope=row>{}<td class=rate>{rate}<td class=left>{}{}",
            escaped(&column.label),
            plot.unwrap_or_default(),
            interval(summary)
        );
        if let Some(comparison) = &results.comparison {
            let change = comparison.columns.iter().find(|change| change.column == at).map(|change| {
                let points = (change.after - change.before) * 100.0;
                if points.abs() < f64::EPSILON {
                    return "<span class=skipped>no change</span>".into();
                }
                let class = if points < 0.0 { "fail" } else { "pass" };
                format!("<b class={class}>{points:+.1} points</b> <small>p = {:.2}</small>", change.p_value)
            });
            out += &format!("<td>{}", change.as_deref().unwrap_or("new"));
        }
        out.extend(figures.iter().filter_map(|(_, texts)| texts.get(at)).map(|text| format!("<td>{text}")));
    }
    out + "</table></div>"
}

fn cases(results: &Results) -> String {
    let changes = results.comparison.iter().flat_map(|it| it.regressions.iter().chain(&it.fixes));
    let changes: Changes = changes.map(|it| ((it.case, it.column), it.after < it.before)).collect();
    let mut filters = IndexMap::from([("all", 0), ("failing", 0), ("differing", 0), ("regressed", 0)]);
    let mut rows = String::new();
    for (index, (case, row)) in results.cases.iter().zip(grid(results)).enumerate() {
        let statuses: indexmap::IndexSet<_> =
            row.iter().filter_map(|repeats| Some(worst(repeats)?.status)).collect();
        let has_regressed = (0..row.len()).any(|column| changes.get(&(index, column)) == Some(&true));
        let holds =
            [true, row.iter().flatten().any(|cell| needs_attention(cell)), statuses.len() > 1, has_regressed];
        let tags = filters.iter_mut().zip(holds).filter(|(_, holds)| *holds).map(|((name, count), _)| {
            *count += 1;
            *name
        });
        rows += &format!(
            "\n<tr data-tags=\"{}\">{}",
            tags.collect::<Vec<_>>().join(" "),
            case_heading(index, case)
        );
        for (column, repeats) in row.iter().enumerate() {
            rows += "<td>";
            rows.extend(repeats.iter().map(|one| cell(one, changes.get(&(index, column)).copied())));
        }
    }
    let filters = filters.iter().filter(|(_, count)| **count > 0).map(|(name, count)| {
        let checked = if *name == "all" { " checked" } else { "" };
        format!("<label><input type=radio name=show value={name}{checked}><span>{name} <small>{count}</small></span></label>")
    });
    // A long table scrolls by itself, which keeps its headings in view.
    let tall = if results.cases.len() > SHORT_TABLE { " tall" } else { "" };
    let headings: String =
        results.columns.iter().map(|column| format!("<th>{}", escaped(&column.label))).collect();
    format!(
        "<div class=bar><h2>Cases</h2><form hidden><fieldset aria-label=Show>{}</fieldset>\
         <input type=search name=search placeholder=\"Search cases and outputs\" aria-label=Search></form></div>\
         <div class=\"card scroll{tall}\" tabindex=0><table class=cases style=--columns:{}><thead><tr><th>Case{headings}<tbody>{rows}</table>\
         <p id=none hidden>No case matches.</p></div>",
        filters.collect::<String>(),
        results.columns.len(),
    )
}

fn case_heading(index: usize, case: &CaseInfo) -> String {
    let title = (case.description.is_some() || case.vars.is_empty())
        .then(|| format!("<b>{}</b>", escaped(&case_title(index, case))));
    let vars = case.vars.iter().map(|(name, value)| {
        format!("<dt>{}<dd>{}", escaped(name), escaped(&clip(value, PREVIEW_CHARACTERS)))
    });
    format!(
        "<th scope=row><div class=case><small>{}</small><div>{}<dl>{}</dl></div></div>",
        index + 1,
        title.unwrap_or_default(),
        vars.collect::<String>()
    )
}

fn cell(cell: &Cell, got_worse: Option<bool>) -> String {
    let status = cell.status;
    let change = match got_worse {
        Some(true) if status != CellStatus::Pass => "<b class=\"change fail\">↓ regressed</b>",
        Some(false) if status == CellStatus::Pass => "<b class=\"change pass\">↑ fixed</b>",
        _ => "",
    };
    let score =
        if cell.score > 0.0 && cell.score < 1.0 { format!(" {:.2}", cell.score) } else { String::new() };
    let reason = (status != CellStatus::Pass).then(|| {
        format!("<span class=\"reason {status}\">{}</span>", escaped(&clip(&cell.reason, PREVIEW_CHARACTERS)))
    });
    let block = |heading: &str, text: &str| {
        format!("<h3>{heading}</h3><pre>{}</pre>", escaped(&clip(text, SHOWN_CHARACTERS)))
    };
    let mut details = assertions(&cell.assertions);
    details
        .extend((cell.assertions.is_empty() && needs_attention(cell)).then(|| block("Error", &cell.reason)));
    details.extend((!cell.output.is_empty()).then(|| block("Output", &cell.output)));
    details.extend((!cell.prompt.is_empty()).then(|| block("Prompt", &cell.prompt)));
    let tokens = cell
        .input_tokens
        .zip(cell.output_tokens)
        .map(|(read, written)| format!("{read} tokens in, {written} out"));
    let facts: Vec<_> = tokens.into_iter().chain(cell.cost_usd.map(dollars)).collect();
    let cached = if cell.cached == Some(true) { " · cached" } else { "" };
    details += &format!("<small>{}</small>", facts.join(" · "));
    format!(
        "<details><summary><span class=line><b class=\"badge {status}\">{status}{score}</b><small>{}{cached}</small></span>\
         <span class=output>{}</span>{}{change}</summary>{details}</details>",
        cell.latency_ms.map(duration).unwrap_or_default(),
        escaped(&clip(cell.output.trim(), PREVIEW_CHARACTERS)),
        reason.unwrap_or_default(),
    )
}

fn assertions(results: &[AssertionResult]) -> String {
    let item = |it: &AssertionResult| {
        let weight =
            if it.weight == 1.0 { String::new() } else { format!(" <small>weight {}</small>", it.weight) };
        let (status, name, reason) = (it.status, escaped(&it.name), escaped(&it.reason));
        let code = it.code.as_ref().map_or_else(String::new, |code| format!("<pre>{}</pre>", escaped(code)));
        format!(
            "<li><code class={status} title={status}>{name}</code>{weight} {reason}{code}{}",
            assertions(&it.children)
        )
    };
    if results.is_empty() {
        String::new()
    } else {
        format!("<ul>{}</ul>", results.iter().map(item).collect::<String>())
    }
}

fn prompts(results: &Results) -> String {
    let templates: IndexMap<_, _> =
        results.columns.iter().map(|column| (&column.prompt, &column.template)).collect();
    let cards = templates.iter().map(|(name, text)| {
        format!(
            "<section class=card><h3>{}</h3><pre>{}</pre></section>",
            escaped(name),
            escaped(&clip(text, SHOWN_CHARACTERS))
        )
    });
    format!("<h2>Prompts</h2><div class=prompts>{}</div>", cards.collect::<String>())
}
