-- The tables of ../postgres, which describes the columns, less what only replicas need.

CREATE TABLE meta (
    singleton        INTEGER PRIMARY KEY CHECK (singleton = 1),
    keys_fingerprint TEXT,
    first_revision   INTEGER NOT NULL
) STRICT;
INSERT INTO meta (singleton, first_revision) VALUES (1, 1);

CREATE TABLE clusters (
    uid         BLOB PRIMARY KEY,
    name        TEXT NOT NULL,
    revision    INTEGER NOT NULL,
    token       INTEGER NOT NULL,
    floor       INTEGER NOT NULL,
    floor_token INTEGER NOT NULL,
    swept       INTEGER NOT NULL,
    expired     INTEGER NOT NULL,
    removed     INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX clusters_name ON clusters (name);

CREATE TABLE log (
    revision   INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    token      INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    operation  INTEGER NOT NULL,
    retention  INTEGER NOT NULL,
    cluster    BLOB NOT NULL,
    key        TEXT NOT NULL,
    author     TEXT NOT NULL,
    key_id     TEXT,
    cascade_id BLOB,
    body       BLOB NOT NULL,
    PRIMARY KEY (cluster, revision)
) STRICT;
CREATE UNIQUE INDEX log_versions ON log (key, cluster, version);
CREATE INDEX log_cascades ON log (cascade_id) WHERE cascade_id IS NOT NULL;
CREATE INDEX log_encrypted ON log (cluster, revision) WHERE key_id IS NOT NULL;

CREATE TABLE live (
    revision INTEGER NOT NULL,
    cluster  BLOB NOT NULL,
    key      TEXT NOT NULL,
    PRIMARY KEY (cluster, key)
) STRICT, WITHOUT ROWID;
