//! A run as a terminal shows it: the grid, what failed and why, and each column's figures.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape::visible;
use super::figures::{
    NOTHING, case_title, counted, duration, figures, grid, headline, interval, needs_attention, percent,
    whole_cost, worst,
};
use crate::eval::result::{Cell, CellStatus, Results};
use crate::eval::values::clip;

/// A longer grid shows only rows that did not pass, and no more than this.
const GRID_ROWS: usize = 25;
const LISTED: usize = 10;
const NARROWEST_CELL: usize = 8;
const WIDEST_LABEL: usize = 40;
const GAP: &str = "  ";

const PLAIN: &str = "";
const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";

/// A table's cell: a styled start, and plain text after it.
struct Entry(&'static str, String, String);

struct Screen {
    out: String,
    width: usize,
    has_color: bool,
}

pub fn terminal(results: &Results, width: usize, has_color: bool) -> String {
    let mut screen = Screen { out: String::new(), width: width.clamp(40, 240), has_color };
    if let Some(description) = &results.description {
        screen.line(BOLD, description, "");
        screen.out.push('\n');
    }
    screen.grid(results);
    screen.failures(results);
    screen.summary(results);
    screen.comparison(results);
    let cost = whole_cost(results).map(|cost| format!(", for {cost}")).unwrap_or_default();
    let spent = format!(" in {}{cost}", duration(results.totals.elapsed_ms));
    screen.line(if results.success { GREEN } else { RED }, &headline(results), &spent);
    screen.out
}

fn mark(status: CellStatus) -> (&'static str, &'static str) {
    match status {
        CellStatus::Pass => (GREEN, "✓"),
        CellStatus::Fail => (RED, "✗"),
        CellStatus::Error => (YELLOW, "!"),
        CellStatus::Skipped => (DIM, NOTHING),
    }
}

/// On one line, safe, and no wider than `width`.
fn fitted(text: &str, width: usize) -> String {
    let text = visible(&clip(text, 1000)).replace("\r\n", "\n").replace(['\n', '\r'], "↵").replace('\t', " ");
    if text.width() <= width {
        return text;
    }
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain((width > 0).then_some('…')).collect()
}

fn entry(repeats: &[&Cell]) -> Entry {
    let Some(cell) = worst(repeats) else { return Entry(PLAIN, String::new(), String::new()) };
    let (style, sign) = mark(cell.status);
    let passed = repeats.iter().filter(|cell| cell.status == CellStatus::Pass).count();
    let start =
        if repeats.len() > 1 { format!("{sign} {passed}/{} ", repeats.len()) } else { format!("{sign} ") };
    let start = if cell.cached == Some(true) { start + "(cached) " } else { start };
    Entry(style, start, clip(if cell.output.is_empty() { &cell.reason } else { cell.output.trim() }, 1000))
}

impl Screen {
    /// Writes an entry, and returns how wide it came out.
    fn write(&mut self, style: &str, start: &str, rest: &str, width: usize) -> usize {
        let start = fitted(start, width);
        let rest = fitted(rest, width.saturating_sub(start.width()));
        match self.has_color && !style.is_empty() {
            true => self.out.extend(["\u{1b}[", style, "m", &start, "\u{1b}[0m", &rest]),
            false => self.out.extend([start.as_str(), &rest]),
        }
        start.width() + rest.width()
    }

    fn line(&mut self, style: &str, start: &str, rest: &str) {
        self.write(style, start, rest, self.width);
        self.out.push('\n');
    }

    /// Columns are as wide as their content, up to `widest`.
    fn table(&mut self, rows: &[Vec<Entry>], widest: usize) {
        let natural = |at| {
            rows.iter()
                .filter_map(|row| row.get(at))
                .map(|it: &Entry| fitted(&[&*it.1, &it.2].concat(), widest).width())
                .max()
        };
        let widths: Vec<_> = (0..).map_while(natural).collect();
        for row in rows {
            for (Entry(style, start, rest), width) in row.iter().zip(&widths) {
                let used = self.write(style, start, rest, *width);
                self.out.extend([&" ".repeat(width.saturating_sub(used)), GAP]);
            }
            self.out.truncate(self.out.trim_end_matches(' ').len());
            self.out.push('\n');
        }
    }

    fn grid(&mut self, results: &Results) {
        let widest = (self.width / (results.columns.len() + 1)).saturating_sub(GAP.len());
        let (grid, is_long) = (grid(results), results.cases.len() > GRID_ROWS);
        let cases = results.cases.iter().zip(&grid).enumerate();
        let shown =
            cases.filter(|(_, (_, row))| !is_long || row.iter().flatten().any(|cell| needs_attention(cell)));
        let heading = |text: &str| Entry(BOLD, text.into(), String::new());
        let mut rows = vec![
            ["Case"].into_iter().chain(results.columns.iter().map(|it| &*it.label)).map(heading).collect(),
        ];
        for (index, (case, row)) in shown.take(GRID_ROWS) {
            let title = Entry(DIM, format!("{} ", index + 1), case_title(index, case));
            rows.push([title].into_iter().chain(row.iter().map(|repeats| entry(repeats))).collect());
        }
        if rows.len() == 1 || widest < NARROWEST_CELL {
            return;
        }
        self.table(&rows, widest);
        if is_long {
            self.line(
                DIM,
                &format!("and {} more", counted(results.cases.len() + 1 - rows.len(), "case")),
                "",
            );
        }
        self.out.push('\n');
    }

    fn place(results: &Results, case: usize, column: usize) -> String {
        let title = results.cases.get(case).map(|info| case_title(case, info)).unwrap_or_default();
        let label = results.columns.get(column).filter(|_| results.columns.len() > 1);
        let label =
            label.map(|column| format!(" [{}]", clip(&column.label, WIDEST_LABEL))).unwrap_or_default();
        format!("{}{label} {title}", case.saturating_add(1))
    }

    fn more(&mut self, total: usize) {
        if total > LISTED {
            self.line(DIM, &format!("and {} more", total - LISTED), "");
        }
        if total > 0 {
            self.out.push('\n');
        }
    }

    fn failures(&mut self, results: &Results) {
        let failures = || results.cells.iter().filter(|cell| needs_attention(cell));
        for cell in failures().take(LISTED) {
            let (style, sign) = mark(cell.status);
            self.line(style, &format!("{sign} "), &Self::place(results, cell.case, cell.column));
            self.out.push_str(GAP);
            self.write(PLAIN, "", &cell.reason, 4 * self.width);
            self.out.push('\n');
        }
        self.more(failures().count());
    }

    fn summary(&mut self, results: &Results) {
        let figures = figures(results);
        let headings = ["", "Pass rate", "95% interval"].into_iter().chain(figures.iter().map(|it| &*it.0));
        let mut rows = vec![headings.map(|text| Entry(BOLD, text.into(), String::new())).collect::<Vec<_>>()];
        for (at, (column, summary)) in results.columns.iter().zip(&results.summaries).enumerate() {
            let rate = summary.pass_rate.map_or_else(|| NOTHING.into(), percent);
            let texts = [column.label.clone(), rate, interval(summary)].into_iter();
            let texts = texts.chain(figures.iter().filter_map(|(_, texts)| texts.get(at).cloned()));
            rows.push(texts.map(|text| Entry(PLAIN, String::new(), text)).collect());
        }
        self.table(&rows, WIDEST_LABEL);
        self.out.push('\n');
    }

    fn comparison(&mut self, results: &Results) {
        let Some(comparison) = &results.comparison else { return };
        let (worse, better) = (counted(comparison.regressions.len(), "regression"), comparison.fixes.len());
        self.line(
            BOLD,
            "Against the baseline: ",
            &format!("{worse}, {better} fixed, {} not in it", comparison.unmatched),
        );
        for change in &comparison.columns {
            let label = results.columns.get(change.column).map_or("", |column| &column.label);
            let (before, after) = (percent(change.before), percent(change.after));
            self.line(PLAIN, "", &format!("{GAP}{before} → {after} (p = {:.2}){GAP}{label}", change.p_value));
        }
        for change in comparison.regressions.iter().take(LISTED) {
            self.line(RED, "↓ ", &Self::place(results, change.case, change.column));
        }
        self.more(comparison.regressions.len().max(1));
    }
}
