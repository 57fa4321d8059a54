//! The metrics' names, and Prometheus' text format.

use std::fmt::Display;

use super::counts::{Metrics, Outcomes};
use super::histogram::Histogram;
use super::table::{OTHER, Table};
use crate::limits::METRIC_ROWS;
use crate::select::OfferingStatus;

pub(in crate::gateway::server) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Rows, each after its labels.
type Rows<'a, Row> = [(String, &'a Row)];

pub(in crate::gateway::server) fn write(metrics: &Metrics, offerings: &[OfferingStatus]) -> String {
    let counts = metrics.snapshot();
    let mut page = Page::default();

    let rows = counts.requests.rows();
    page.outcomes("requests_total", "Requests that became runs.", &rows, |row| &row.outcomes);
    page.counter("cache_hits_total", "Requests that the response cache answered.", &rows, |row| {
        row.cache_hits
    });
    page.counter("cache_misses_total", "Requests that it could not answer.", &rows, |row| row.cache_misses);
    let help = "Requests that were turned away before they became runs.";
    page.counter("rejected_requests_total", help, &counts.rejections.rows(), |count| *count);
    let help = "How long runs took, to the end of the reply.";
    page.histogram("request_duration_seconds", help, &counts.durations.rows(), |row| row);

    let rows = counts.offerings.rows();
    page.outcomes("attempts_total", "Calls to providers.", &rows, |row| &row.outcomes);
    let help = "Times that an offering failed, or was skipped for failing, and another was called.";
    page.counter("failovers_total", help, &rows, |row| row.failovers);
    page.counter("hedges_total", "Calls that were raced against a slow one.", &rows, |row| row.hedges);
    let help = "How long streamed calls took to give their first content.";
    page.histogram("time_to_first_content_seconds", help, &rows, |row| &row.first_content);

    let rows = counts.spend.rows();
    page.family(
        "tokens_total",
        "counter",
        "Tokens used. Input leaves out what a provider's cache read or wrote.",
    );
    for (labels, row) in &rows {
        let usage = &row.usage;
        page.sample("tokens_total", format_args!("{labels},type=\"input\""), usage.input_tokens);
        page.sample("tokens_total", format_args!("{labels},type=\"output\""), usage.output_tokens);
        page.sample("tokens_total", format_args!("{labels},type=\"cache_read\""), usage.cache_read_tokens);
        page.sample("tokens_total", format_args!("{labels},type=\"cache_write\""), usage.cache_write_tokens);
    }
    page.counter("spend_usd_total", "What calls cost, in US dollars.", &rows, |row| row.cost.as_usd());
    let help = "Calls that have no price, and so are missing from the spend.";
    page.counter("unpriced_attempts_total", help, &rows, |row| row.unpriced_calls);

    let mut circuits = Table::<2, u64>::new(["model", "vendor"], METRIC_ROWS);
    for OfferingStatus { model, vendor, open_circuits, .. } in offerings {
        // The names are those that the counters have, which leaves out the ones that clients made up.
        let is_named = counts.offerings.has([model, vendor]);
        if is_named || *open_circuits > 0 {
            let model = if is_named { model } else { OTHER };
            circuits.update([model, vendor], |open| *open += u64::from(*open_circuits));
        }
    }
    page.family("open_circuits", "gauge", "Clients for whom an offering's circuit is open.");
    for (labels, open) in circuits.rows() {
        page.sample("open_circuits", labels, open);
    }
    page.0
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP fairlead_{name} {help}\n# TYPE fairlead_{name} {kind}\n");
    }

    fn sample(&mut self, name: impl Display, labels: impl Display, value: impl Display) {
        self.0 += &format!("fairlead_{name}{{{labels}}} {value}\n");
    }

    fn counter<Row, Value: Display>(
        &mut self,
        name: &str,
        help: &str,
        rows: &Rows<Row>,
        read: fn(&Row) -> Value,
    ) {
        self.family(name, "counter", help);
        for (labels, row) in rows {
            self.sample(name, labels, read(row));
        }
    }

    fn outcomes<Row>(&mut self, name: &str, help: &str, rows: &Rows<Row>, read: fn(&Row) -> &Outcomes) {
        self.family(name, "counter", help);
        for (labels, row) in rows {
            let Outcomes { completed, refused, failed, cancelled } = read(row);
            for (status, count) in
                [("completed", completed), ("refused", refused), ("failed", failed), ("cancelled", cancelled)]
            {
                self.sample(name, format_args!("{labels},status=\"{status}\""), count);
            }
        }
    }

    fn histogram<Row>(&mut self, name: &str, help: &str, rows: &Rows<Row>, read: fn(&Row) -> &Histogram) {
        let seconds = |ms: u64| ms as f64 / 1000.0;
        self.family(name, "histogram", help);
        let bucket = format!("{name}_bucket");
        for (labels, histogram) in rows.iter().map(|(labels, row)| (labels, read(row))) {
            for (bound_ms, count) in histogram.buckets() {
                self.sample(&bucket, format_args!("{labels},le=\"{}\"", seconds(bound_ms)), count);
            }
            self.sample(&bucket, format_args!("{labels},le=\"+Inf\""), histogram.count);
            self.sample(format_args!("{name}_sum"), labels, seconds(histogram.sum_ms));
            self.sample(format_args!("{name}_count"), labels, histogram.count);
        }
    }
}
