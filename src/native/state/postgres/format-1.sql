-- Postgres's format 1. It runs with `fairlead` as the search path.

-- Bytewise order, as in SQLite, whatever the database's collation.
CREATE DOMAIN string AS text COLLATE "C";

CREATE TABLE format (version integer NOT NULL);
INSERT INTO format VALUES (0);

-- An object's revision changes with every commit that writes to it.
CREATE TABLE objects (name string PRIMARY KEY, revision bigint NOT NULL, commits bigint NOT NULL)
    WITH (fillfactor = 50);

-- What an object's last commits changed, so that other replicas need not read all of it again.
CREATE TABLE notes (
    object string, slot bigint, previous bigint NOT NULL, revision bigint NOT NULL, note string NOT NULL,
    PRIMARY KEY (object, slot)
) WITH (fillfactor = 50);

-- Each connection's last commit, for when its answer was lost.
CREATE TABLE receipts (connection string PRIMARY KEY, number bigint NOT NULL, written_at timestamptz NOT NULL)
    WITH (fillfactor = 50);

CREATE FUNCTION current_object() RETURNS text LANGUAGE sql STABLE
    AS $$ SELECT current_setting('fairlead.object') $$;

-- Begins a transaction on an object. The first row describes the object. The rest are the notes that were
-- left since `known`, oldest first.
CREATE FUNCTION enter(target text, known bigint)
RETURNS TABLE (revision bigint, version integer, now_ms bigint, previous bigint, note text)
LANGUAGE plpgsql AS $$
BEGIN
    -- All are local to the transaction, so they hold behind a pooler too.
    PERFORM set_config('search_path', 'fairlead', true), set_config('fairlead.object', target, true),
        set_config('idle_in_transaction_session_timeout', '5s', true), set_config('lock_timeout', '8s', true),
        set_config('statement_timeout', '10s', true), set_config('jit', 'off', true);
    -- Every statement has an index, and a table's other rows are other objects'.
    PERFORM set_config('enable_seqscan', 'off', true);
    PERFORM pg_advisory_xact_lock(hashtextextended('fairlead:' || target, 0));
    revision := coalesce((SELECT o.revision FROM fairlead.objects o WHERE o.name = target), 0);
    version := (SELECT f.version FROM fairlead.format f);
    now_ms := date_part('epoch', clock_timestamp()) * 1000;
    RETURN NEXT;
    IF known NOT IN (0, revision) THEN
        RETURN QUERY SELECT n.revision, NULL::integer, NULL::bigint, n.previous, n.note::text
            FROM fairlead.notes n WHERE n.object = target AND n.revision > known ORDER BY n.revision;
    END IF;
END $$;

-- The last statement of a transaction that has written.
CREATE FUNCTION leave(old_revision bigint, new_revision bigint, new_note text, writer text, serial bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE count bigint;
BEGIN
    INSERT INTO objects VALUES (current_object(), new_revision, 1)
        ON CONFLICT (name) DO UPDATE SET revision = new_revision, commits = objects.commits + 1
        RETURNING commits INTO count;
    IF new_note IS NOT NULL THEN
        INSERT INTO notes VALUES (current_object(), count % 64, old_revision, new_revision, new_note)
            ON CONFLICT (object, slot) DO UPDATE SET previous = old_revision, revision = new_revision, note = new_note;
    END IF;
    INSERT INTO receipts VALUES (writer, serial, now())
        ON CONFLICT (connection) DO UPDATE SET number = serial, written_at = now();
    RETURN count;
END $$;

-- What the objects' statements use of SQLite's: total(), json_each() and ->> on text.

CREATE AGGREGATE total(float8) (SFUNC = float8pl, STYPE = float8, INITCOND = '0');

-- Escapes NUL within JSON's strings as statement.rs does in plain text.
CREATE FUNCTION escaped_json(text) RETURNS json LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(replace(replace($1, E'\\\\', E'\\u005c'),
        E'\\u0001', E'\\u0001\\u0002'), E'\\u0000', E'\\u0001\\u0001')::json
$$;

-- STRICT keeps it from being inlined, and with ROWS 1 a join starts from it, as in SQLite.
CREATE FUNCTION json_each(text) RETURNS TABLE (value text) LANGUAGE sql IMMUTABLE STRICT ROWS 1
    AS $$ SELECT * FROM json_array_elements_text(fairlead.escaped_json($1)) $$;

CREATE FUNCTION json_member(text, text) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$ SELECT fairlead.escaped_json($1) ->> $2 $$;

CREATE OPERATOR ->> (LEFTARG = text, RIGHTARG = text, FUNCTION = json_member);

-- An index's entry holds about 2,700 bytes, and a name that a client chose may be longer.
CREATE FUNCTION digest(text) RETURNS bytea LANGUAGE sql IMMUTABLE
    AS $$ SELECT sha256(decode(replace($1, E'\\', E'\\\\'), 'escape')) $$;

-- The objects' tables. Each has the columns of its namesake in gateway/state/schema.rs, in their order.

CREATE DOMAIN object_name AS text COLLATE "C" NOT NULL DEFAULT current_object();

-- A float, so that an absurd count from a provider cannot overflow it.
CREATE DOMAIN tally AS float8 NOT NULL DEFAULT 0;

CREATE TABLE all_leases (
    id string, period string NOT NULL, expires_at bigint NOT NULL, lapsed bigint NOT NULL, hold string NOT NULL,
    object object_name, PRIMARY KEY (object, id)
);
CREATE TABLE all_spend (
    period string NOT NULL, model string NOT NULL, agent string NOT NULL,
    amount string NOT NULL, estimated string NOT NULL, tokens string NOT NULL, object object_name
) WITH (fillfactor = 70);
CREATE UNIQUE INDEX ON all_spend (object, period, digest(model), agent);
CREATE TABLE all_past_days (LIKE all_spend INCLUDING INDEXES);

CREATE TABLE all_keys (
    id string, hash string NOT NULL, body string NOT NULL,
    object object_name, PRIMARY KEY (object, id), UNIQUE (object, hash)
);
CREATE TABLE all_seal (id bigint, secret string NOT NULL, object object_name, PRIMARY KEY (object, id));
CREATE TABLE all_budgets (name string, body string NOT NULL, object object_name, PRIMARY KEY (object, name));
CREATE TABLE all_alerts (
    cause string, budget string NOT NULL, resets_at bigint, raised_at bigint NOT NULL,
    claimed_until bigint NOT NULL, body string, object object_name, PRIMARY KEY (object, cause)
);
CREATE INDEX ON all_alerts (object, raised_at) WHERE body IS NOT NULL;

CREATE TABLE all_seconds (
    slot bigint, second bigint NOT NULL, count bigint NOT NULL, tokens bigint NOT NULL, ended bigint NOT NULL,
    object object_name, PRIMARY KEY (object, slot)
) WITH (fillfactor = 70);
CREATE TABLE all_in_flight (
    id string, expires_at bigint NOT NULL, tokens bigint NOT NULL, object object_name, PRIMARY KEY (object, id)
);

CREATE TABLE all_probe (id bigint, written_at bigint NOT NULL, object object_name, PRIMARY KEY (object, id));

CREATE TABLE all_facets (
    id bigint GENERATED BY DEFAULT AS IDENTITY, log string NOT NULL, key string NOT NULL,
    object object_name, PRIMARY KEY (object, id)
);
CREATE INDEX ON all_facets USING hash (key);
CREATE TABLE all_runs (
    position bigint, id string NOT NULL, revision bigint NOT NULL, facet bigint NOT NULL, labels string,
    parent string, alive_until bigint, parts bigint NOT NULL, counts string, body string NOT NULL,
    object object_name, PRIMARY KEY (object, position)
);
CREATE INDEX ON all_runs (object, facet, id) WHERE alive_until IS NULL;
CREATE INDEX ON all_runs (object, facet, id) WHERE alive_until IS NOT NULL;
CREATE INDEX ON all_runs (object, parent, id) WHERE parent IS NOT NULL;
CREATE TABLE all_parts (
    id string, number bigint, text string NOT NULL, object object_name, PRIMARY KEY (object, id, number)
);
CREATE TABLE all_audit (
    facet bigint, id string, parent string NOT NULL, body string NOT NULL,
    object object_name, PRIMARY KEY (object, facet, id)
);
CREATE TABLE all_batches (id string, object object_name, PRIMARY KEY (object, id));
CREATE TABLE all_metadata (
    retention_days bigint, shard_count bigint NOT NULL, counted_through bigint NOT NULL, running_from bigint,
    is_upgrading bigint NOT NULL, object object_name PRIMARY KEY
);
CREATE TABLE all_rollups (
    day string NOT NULL, model string NOT NULL, client string NOT NULL,
    runs tally, errors tally, cancelled tally, served_by_fallback tally, attempts tally,
    failed_attempts tally, failovers tally, refusals tally, budget_denials tally, unpriced_attempts tally,
    estimated_attempts tally, input_tokens tally, output_tokens tally, cache_read_tokens tally,
    cache_write_tokens tally, micro_usd tally, pico_usd tally, latency_ms tally, within_25 tally,
    within_50 tally, within_100 tally, within_250 tally, within_500 tally, within_1000 tally,
    within_2000 tally, within_3500 tally, within_6000 tally, within_10000 tally, within_20000 tally,
    within_40000 tally, within_80000 tally, within_160000 tally, within_320000 tally, within_640000 tally,
    shed tally, rate_limited tally, forbidden tally,
    cache_hits tally, cache_misses tally, labels string NOT NULL, object object_name
);
CREATE UNIQUE INDEX ON all_rollups (object, day, client, digest(model), digest(labels));

CREATE TABLE all_answers (
    key string, stored_at bigint NOT NULL, expires_at bigint NOT NULL, bytes bigint NOT NULL,
    object object_name, PRIMARY KEY (object, key)
);
CREATE INDEX ON all_answers (object, stored_at);
CREATE INDEX ON all_answers (object, expires_at);
CREATE TABLE all_answer_parts (
    key string, number bigint, text string NOT NULL, object object_name, PRIMARY KEY (object, key, number)
);
CREATE TABLE all_claims (
    key string, holder string NOT NULL, expires_at bigint NOT NULL, object object_name, PRIMARY KEY (object, key)
);
CREATE TABLE all_cache_size (id bigint, bytes bigint NOT NULL, object object_name, PRIMARY KEY (object, id));
