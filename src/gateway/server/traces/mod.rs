//! OpenTelemetry traces, sent over OTLP/HTTP.

mod export;
mod otlp;
mod spans;

pub(super) use export::Exporter;
pub(super) use otlp::Span;
pub(super) use spans::write;
