//! Every limit on what the engine reads or produces. `docs/limits.md` states them for users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const REQUEST_BYTES: usize = 32 * MIB;
/// Request bytes that one gateway isolate holds at once before it sheds load.
pub const BYTES_IN_FLIGHT: usize = 40 * MIB;
/// Only requests below [`SMALL_REQUEST_BYTES`] may use this much more, so large ones cannot shut them out.
pub const SMALL_BYTES_IN_FLIGHT: usize = 4 * MIB;
pub const SMALL_REQUEST_BYTES: usize = 64 * KIB;
pub const ADMIN_REQUEST_BYTES: usize = 64 * KIB;
pub const MULTIPART_PARTS: usize = 256;
/// Images that one request may ask for.
pub const IMAGES: u64 = 10;
/// Calls that one request may be split into, for a model that takes only so many items at once.
pub const SPLIT_CALLS: usize = 2048;
/// Objects that share the gateway's records.
pub const SHARDS: u32 = 256;
/// What the response cache stores, unless `gateway.maxCacheBytes` says otherwise, and the least it may say.
pub const CACHE_BYTES: u64 = 256 * MIB as u64;
pub const LEAST_CACHE_BYTES: u64 = 64 * KIB as u64;
/// Objects that share the response cache. Each holds an equal part of its size.
pub const CACHE_SHARDS: u32 = 4;
/// A longer reply, or stream, is not cached.
pub const CACHED_ANSWER_BYTES: usize = 4 * MIB;
/// Routes, and offerings, that `/metrics` names.
pub const METRIC_ROWS: usize = 500;
/// Pairs of a client and a route, an offering or an error's code that `/metrics` names.
pub const METRIC_CLIENT_ROWS: usize = 5000;
pub const METRIC_LABEL_BYTES: usize = 200;
/// Of `metadata`, and of the stop sequences, in a record without content.
pub const RECORDED_PARAMETER_BYTES: usize = 8 * KIB;
pub const STATS_GROUPS: usize = 20_000;
/// That one shard's stats name for one client in a day.
pub const STATS_MODELS: usize = 100;
/// Users, and values of each tag, that one shard's stats name for one client in a day.
pub const STATS_LABEL_VALUES: usize = 1000;
/// Combinations of model, budget, user and tags, likewise. Tags may take only half of them.
pub const STATS_ROWS: usize = 10_000;
pub const USER_BYTES: usize = 200;
/// On one request, and the length of their header.
pub const TAGS: usize = 10;
pub const TAGS_BYTES: usize = 512;
pub const ALERT_THRESHOLDS: usize = 10;
/// In one Chat Completions reply, or open at once in a Responses stream.
pub const TOOL_CALLS: usize = 4096;
pub const REPLY_BYTES: usize = 128 * MIB;
/// The gateway passes larger embeddings, images and speech on as they arrive, instead of holding them.
pub const HELD_REPLY_BYTES: usize = MIB;
/// What is read of a provider's error body.
pub const ERROR_BODY_BYTES: usize = 64 * KIB;
/// One stream event; an inline image is the largest that providers send.
pub const EVENT_BYTES: usize = 16 * MIB;
/// Reasoning that a stream translated to Chat Completions keeps, to repeat beside its signature.
pub const HELD_REASONING_BYTES: usize = MIB;
pub const JSON_DEPTH: usize = 128;
pub const JSON_VALUES: usize = 1_000_000;
pub const YAML_DEPTH: usize = 64;
/// Values that aliases may add to one YAML document.
pub const YAML_ALIASED_VALUES: usize = 1_000_000;
/// Building 16 bytes counts as a step too, so this bounds a rendering's memory.
pub const TEMPLATE_STEPS: u64 = 5_000_000;
pub const TEMPLATE_OUTPUT_BYTES: usize = 32 * MIB;
/// Operators in one tag, and branches of one `if`. The parser recurses on each and does not count them.
pub const TEMPLATE_CHAIN: usize = 200;
/// Brackets inside one another in a tag. Each takes the parser a dozen stack frames.
pub const TEMPLATE_BRACKETS: usize = 32;
/// What the blocks, branches, brackets and operators around any one place may take together, in about
/// the KiB of stack that an unoptimised parser needs for them. WebAssembly has 1024.
pub const TEMPLATE_STACK: usize = 640;
/// Statements, expressions and macro calls inside one another.
pub const TEMPLATE_NESTING: usize = 400;
pub const PROMPT_DEPTH: usize = 32;
/// Runs started by runs: arms, judges, repairs and prompt-backed models.
pub const RUN_DEPTH: usize = 8;
pub const SCHEMA_STEPS: u64 = 10_000_000;
/// Subschemas in progress at once: a few for each level of the deepest value.
pub const SCHEMA_DEPTH: usize = 5 * JSON_DEPTH;
/// Violations listed for one value.
pub const VIOLATIONS: usize = 100;
pub const PATTERN_BYTES: usize = 256 * KIB;
/// In one compiled pattern, where `a{100}` counts a hundred times.
pub const PATTERN_STATES: usize = 32_768;
pub const PATTERN_GROUPS: usize = 256;
/// Cells in one evaluation.
pub const EVAL_CELLS: usize = 250_000;
pub const EVAL_CONCURRENCY: usize = 256;
/// One `regex`, `javascript` or transform.
pub const EVAL_SCRIPT_MS: u64 = 5000;
/// The product of the two lengths that `levenshtein` compares.
pub const EVAL_EDIT_STEPS: usize = 100_000_000;
