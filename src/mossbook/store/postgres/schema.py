"""The tables, as numbered migrations. A released migration is never edited; add the next one."""

SCHEMA = "mossbook"

# These follow the SQLite tables, so that most statements serve both. What differs:
# - Where a table has a space, every unique key includes it, so that the table can be partitioned by it.
# - A label may be longer than an index entry can be, so labels are indexed by their hash.
# - No statistics are gathered on text, since PostgreSQL would keep samples that a purge cannot reach.
_FIRST = """
CREATE TABLE migrations (number integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
CREATE TABLE meta (name text PRIMARY KEY, value bigint NOT NULL);
INSERT INTO meta VALUES ('last_key', 0), ('scrubs', 0), ('unscrubbed', 0);

CREATE TABLE spaces (
    id text PRIMARY KEY, name text NOT NULL, aliases text NOT NULL, owner text, merged_into text,
    rowid bigint GENERATED ALWAYS AS IDENTITY
);

CREATE TABLE changes (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    at bigint NOT NULL,
    operation text NOT NULL,
    origin text NOT NULL,
    principal text NOT NULL,
    undoes text,
    group_id text COLLATE "C",
    space_edits text
);
CREATE INDEX changes_by_group ON changes (group_id) WHERE group_id IS NOT NULL;

CREATE TABLE journal (
    space text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    change bigint NOT NULL,
    memories text NOT NULL,
    PRIMARY KEY (space, number),
    UNIQUE (change, space)
);

CREATE TABLE revisions (
    key bigint NOT NULL,
    space text COLLATE "C" NOT NULL,
    memory text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    previous bigint,
    change bigint,
    ended_by bigint,
    since bigint NOT NULL,
    until bigint,
    importance double precision NOT NULL,
    occurred bigint NOT NULL,
    expires bigint,
    turn bigint NOT NULL,
    fingerprint bigint NOT NULL,
    length integer NOT NULL,
    traits integer NOT NULL,
    status text NOT NULL,
    type text NOT NULL,
    category text NOT NULL,
    epistemic text NOT NULL,
    origin text NOT NULL,
    author text,
    session text,
    source_key text,
    terms bytea NOT NULL,
    PRIMARY KEY (key, space),
    UNIQUE (memory, version, space)
);
CREATE INDEX revisions_by_time ON revisions (space, occurred, key);
CREATE INDEX revisions_by_change ON revisions (change, key);
CREATE INDEX revisions_by_fingerprint ON revisions (fingerprint);
CREATE INDEX revisions_by_type ON revisions (type, status, space);
CREATE INDEX revisions_working ON revisions (space, importance) WHERE until IS NULL AND category = 'working';
CREATE INDEX revisions_by_author ON revisions (hashtextextended(author, 0), space);
CREATE INDEX revisions_by_session ON revisions (hashtextextended(session, 0), space, turn);
CREATE INDEX revisions_by_source_key ON revisions (hashtextextended(source_key, 0), space);
ALTER TABLE revisions ALTER author SET STATISTICS 0, ALTER session SET STATISTICS 0,
    ALTER source_key SET STATISTICS 0, ALTER terms SET STATISTICS 0;

CREATE TABLE texts (
    key bigint NOT NULL,
    space text COLLATE "C" NOT NULL,
    reason text,
    details text NOT NULL,
    content text NOT NULL,
    extra jsonb,
    PRIMARY KEY (key, space)
);
CREATE INDEX texts_by_extra ON texts USING gin (extra jsonb_path_ops) WITH (fastupdate = off)
    WHERE extra IS NOT NULL;
ALTER TABLE texts ALTER reason SET STATISTICS 0, ALTER details SET STATISTICS 0,
    ALTER content SET STATISTICS 0, ALTER extra SET STATISTICS 0;

CREATE TABLE tags (
    digest bigint, revision bigint, space text COLLATE "C", tag text NOT NULL,
    PRIMARY KEY (revision, digest, space)
);
CREATE INDEX tags_by_digest ON tags (digest, revision);
ALTER TABLE tags ALTER tag SET STATISTICS 0;

CREATE TABLE links (
    source text COLLATE "C" NOT NULL, target text COLLATE "C" NOT NULL, relation text,
    space text COLLATE "C" NOT NULL
);
CREATE INDEX links_by_source ON links (source);
CREATE INDEX links_by_target ON links (target);
CREATE INDEX links_disputed ON links (space) WHERE relation = 'contradicts';
ALTER TABLE links ALTER relation SET STATISTICS 0;

-- A term's newest holders are in `keys`. When that list grows long it moves to `postings`.
CREATE TABLE frequencies (
    term bigint, memories bigint NOT NULL, space text COLLATE "C", keys bigint[] NOT NULL,
    PRIMARY KEY (term, space)
) WITH (fillfactor = 85);
CREATE TABLE postings (
    term bigint, last bigint, space text COLLATE "C", keys bigint[] NOT NULL, PRIMARY KEY (term, space, last)
);
ALTER TABLE frequencies ALTER keys SET STATISTICS 0;
ALTER TABLE postings ALTER keys SET STATISTICS 0;
CREATE TABLE totals (space text COLLATE "C" PRIMARY KEY, memories bigint NOT NULL, length bigint NOT NULL);

-- Each model has an HNSW index on its rows of `vectors`, made when it is first used.
CREATE TABLE models (
    key integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    dimensions integer NOT NULL,
    embedded_through bigint NOT NULL DEFAULT 0
);
CREATE TABLE vectors (
    revision bigint, model integer, part integer, space text COLLATE "C", vector halfvec NOT NULL,
    PRIMARY KEY (revision, model, part, space)
);
ALTER TABLE vectors ALTER vector SET STORAGE MAIN, ALTER vector SET STATISTICS 0;

CREATE TABLE usage (
    memory text COLLATE "C" PRIMARY KEY,
    retrieved_count bigint NOT NULL DEFAULT 0,
    relevant_count bigint NOT NULL DEFAULT 0,
    last_relevant_date bigint,
    access_count bigint NOT NULL DEFAULT 0,
    last_accessed_at bigint,
    priority double precision,
    sleep_cycles bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 80);
CREATE TABLE marks (memory text COLLATE "C" NOT NULL, occasion text NOT NULL);
CREATE UNIQUE INDEX marks_by_memory ON marks (memory, hashtextextended(occasion, 0));

CREATE TABLE queries (
    key bigserial,
    space text COLLATE "C" NOT NULL,
    at bigint NOT NULL,
    session text,
    strong boolean NOT NULL,
    found text NOT NULL,
    relevant text NOT NULL,
    text text NOT NULL,
    PRIMARY KEY (key, space)
);
ALTER TABLE queries ALTER text SET STATISTICS 0;

CREATE TABLE lessons (
    key bigserial,
    space text COLLATE "C" NOT NULL,
    memory text COLLATE "C" NOT NULL,
    text text NOT NULL,
    model text COLLATE "C",
    vector halfvec,
    PRIMARY KEY (key, space)
);
CREATE UNIQUE INDEX lessons_by_memory ON lessons (memory, space, hashtextextended(text, 0));
CREATE INDEX lessons_by_model ON lessons (model, space, key);
ALTER TABLE lessons ALTER text SET STATISTICS 0, ALTER vector SET STATISTICS 0;

CREATE TABLE tombstones (
    memory text COLLATE "C", space text COLLATE "C", key_digest text COLLATE "C", at bigint NOT NULL,
    PRIMARY KEY (memory, space)
);
CREATE INDEX tombstones_by_key ON tombstones (key_digest);
CREATE INDEX tombstones_by_time ON tombstones (at);

CREATE TABLE records (
    seq bigserial,
    space text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    updated_at bigint NOT NULL,
    quotes text NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (seq, space)
);
CREATE UNIQUE INDEX records_by_key ON records (space, kind, left(key, 200), hashtextextended(key, 0));
ALTER TABLE records ALTER value SET STATISTICS 0;
"""

# Memories may have `paths`, which format 1 cannot read, and stores can be merged.
# Keys come from a sequence, which locks nobody out.
_SECOND = """
INSERT INTO meta VALUES ('replica', floor(random() * 2 ^ 48));
-- Unsent counts have no index here, since every search would then have to update it.
ALTER TABLE usage ADD COLUMN shares text, ADD COLUMN synced bigint;
UPDATE usage
    SET shares = '{"before":[' || concat_ws(',', retrieved_count, relevant_count, access_count) || ']}';
CREATE INDEX records_in_order ON records (space, seq);
CREATE INDEX lessons_in_order ON lessons (space, key);
CREATE INDEX changes_of_spaces ON changes (seq) WHERE space_edits IS NOT NULL;

CREATE INDEX texts_with_paths ON texts (key) WHERE substr(details, 1, 9) = '{"paths":';
CREATE SEQUENCE revision_keys;
SELECT setval('revision_keys', value + 1, false) FROM meta WHERE name = 'last_key';
"""

MIGRATIONS: tuple[str, ...] = (_FIRST, _SECOND)
