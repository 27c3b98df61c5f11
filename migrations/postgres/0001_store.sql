-- docs/storage.md explains the format. Times are microseconds since 1970.

CREATE TABLE meta (
    singleton        boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    keys_fingerprint text,            -- of the keys folder this database belongs to
    first_revision   bigint NOT NULL, -- where a new cluster starts
    lineage          text NOT NULL    -- see current_lineage()
);

-- Every commit updates one row here. No index may cover a column that changes, and pages are left half
-- empty, so that the update stays on its page even while an old snapshot holds off vacuum.
CREATE TABLE clusters (
    uid         bytea PRIMARY KEY,
    name        text NOT NULL,
    revision    bigint NOT NULL,
    token       bigint NOT NULL, -- of the commit that reached `revision`
    floor       bigint NOT NULL, -- the log is complete above this revision
    floor_token bigint NOT NULL,
    swept       bigint NOT NULL, -- what the changes up to here replaced is gone, unless it is history
    expired     bigint NOT NULL, -- what the changes up to here replaced is gone
    contended   boolean NOT NULL DEFAULT false, -- a replica lost a race since the last commit
    removed     boolean NOT NULL DEFAULT false  -- the row stays, so that the uid cannot come back
) WITH (fillfactor = 50);
CREATE INDEX clusters_name ON clusters (name);

-- Every row is deleted in the end, and at its default pace autovacuum falls behind a busy cluster.
CREATE TABLE log (
    revision   bigint NOT NULL,
    version    bigint NOT NULL, -- counts the changes of one key
    token      bigint NOT NULL, -- random, shared by the rows of one commit
    written_at bigint NOT NULL,
    operation  smallint NOT NULL, -- 0 create, 1 update, 2 delete
    retention  smallint NOT NULL, -- 0 until compacted, 1 history
    cluster    bytea NOT NULL,
    key        text COLLATE "C" NOT NULL,
    author     text NOT NULL,
    key_id     text,  -- the key that encrypts the body
    cascade_id bytea,
    body       bytea NOT NULL, -- for a delete, the last body
    PRIMARY KEY (cluster, revision)
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000);
ALTER TABLE log ALTER COLUMN body SET STORAGE MAIN;
-- The key leads so that the planner never takes this index for a range of revisions.
CREATE UNIQUE INDEX log_versions ON log (key, cluster, version);
CREATE INDEX log_cascades ON log (cascade_id) WHERE cascade_id IS NOT NULL;
CREATE INDEX log_encrypted ON log (cluster, revision) WHERE key_id IS NOT NULL;

CREATE TABLE live (
    revision bigint NOT NULL,
    cluster  bytea NOT NULL,
    key      text COLLATE "C" NOT NULL,
    PRIMARY KEY (cluster, key)
) WITH (fillfactor = 80);

CREATE FUNCTION now_micros() RETURNS bigint LANGUAGE sql AS $$
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
$$;

-- System identifier, timeline and table: a failover, a point-in-time recovery and a restored dump each change one.
CREATE FUNCTION current_lineage() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    -- Reading the control file would double a barrier's cost, and a primary's backend never outlives the answer.
    server text := nullif(current_setting('bcs.server', true), '');
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'this server is a standby' USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    IF server IS NULL THEN
        server := (pg_control_system()).system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8);
        PERFORM set_config('bcs.server', server, false);
    END IF;
    RETURN server || '/' || to_regclass('clusters')::oid;
END $$;

INSERT INTO meta (first_revision, lineage) VALUES (1, current_lineage());

-- After a change of lineage, moves every cluster past any revision that a client may have seen.
-- The clock keeps two restores of one backup apart.
CREATE FUNCTION check_lineage() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    found_lineage text := current_lineage();
    clock bigint;
    fresh_token bigint;
BEGIN
    IF found_lineage = (SELECT lineage FROM meta) THEN
        RETURN;
    END IF;
    clock := now_micros();
    fresh_token := (random() * 9e18)::bigint;
    UPDATE meta SET lineage = found_lineage, first_revision = greatest(first_revision + 4294967296, clock)
    WHERE lineage <> found_lineage;
    IF FOUND THEN
        UPDATE clusters SET
            revision = greatest(revision + 4294967296, clock), token = fresh_token,
            floor = greatest(revision + 4294967296, clock), floor_token = fresh_token
        WHERE NOT removed;
    END IF;
END $$;

-- The settings on the functions below pin their plans: one made while the tables were small would
-- otherwise go on scanning them whole as they grow.

-- The barrier and the poll. Returns a row for each view, by its place in the arrays, that is not up to date.
CREATE FUNCTION heads(uids bytea[], revisions bigint[], tokens bigint[], floors bigint[])
RETURNS TABLE (place bigint, head bigint, floor bigint, removed boolean, token_at bigint)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
SET lock_timeout = '3s'
AS $$
BEGIN
    PERFORM check_lineage();
    RETURN QUERY
    SELECT v.place, coalesce(c.revision, 0), coalesce(c.floor, 0), coalesce(c.removed, false),
        CASE v.revision WHEN c.revision THEN c.token WHEN c.floor THEN c.floor_token
            ELSE (SELECT l.token FROM log l WHERE l.cluster = v.uid AND l.revision = v.revision) END
    FROM unnest(uids, revisions, tokens, floors) WITH ORDINALITY AS v (uid, revision, token, floor, place)
    LEFT JOIN LATERAL (SELECT * FROM clusters WHERE clusters.uid = v.uid LIMIT 1) c ON true
    WHERE (c.revision, c.token, c.floor, c.removed) IS DISTINCT FROM (v.revision, v.token, v.floor, false);
END $$;

-- A whole commit in one call, so that no client ever holds the row lock. The keys are distinct.
-- `appended_after` is null for a refusal. `give_way` asks the winner to let a refused replica through.
CREATE FUNCTION commit_batch(
    cluster_uid bytea, view_revision bigint, view_token bigint, new_token bigint,
    read_keys text[], read_prefixes text[],
    keys text[], operations smallint[], bodies bytea[], authors text[], key_ids text[],
    retentions smallint[], cascade_ids bytea[],
    OUT appended_after bigint, OUT give_way boolean
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_sort = off SET jit = off
SET lock_timeout = '3s'
AS $$
DECLARE
    c clusters;
    clock bigint;
BEGIN
    give_way := false;
    PERFORM check_lineage();
    SELECT * INTO c FROM clusters WHERE uid = cluster_uid FOR NO KEY UPDATE;
    IF NOT FOUND OR c.removed OR view_revision < c.floor THEN
        RETURN;
    END IF;

    IF view_revision = c.revision THEN
        IF view_token <> c.token THEN
            RETURN;
        END IF;
    ELSIF view_token IS DISTINCT FROM (CASE view_revision WHEN c.floor THEN c.floor_token
        ELSE (SELECT token FROM log WHERE cluster = cluster_uid AND revision = view_revision) END)
    THEN
        RETURN;
    ELSIF EXISTS (
        SELECT FROM log WHERE cluster = cluster_uid AND revision > view_revision
            AND (key = ANY (keys) OR key = ANY (read_keys) OR key ^@ ANY (read_prefixes))
    ) THEN
        -- Only a hint, so not worth a flush.
        PERFORM set_config('synchronous_commit', 'off', true);
        UPDATE clusters SET contended = true WHERE uid = cluster_uid AND NOT contended;
        RETURN;
    END IF;

    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    clock := now_micros();

    INSERT INTO log (revision, version, token, written_at, operation, retention, cluster, key, author, key_id, cascade_id, body)
    SELECT c.revision + w.place,
        1 + coalesce((SELECT l.version FROM log l WHERE l.key = w.key AND l.cluster = cluster_uid
                      ORDER BY l.version DESC LIMIT 1), 0),
        new_token, clock, w.operation, w.retention, cluster_uid, w.key, w.author, w.key_id, w.cascade_id, w.body
    FROM unnest(keys, operations, bodies, authors, key_ids, retentions, cascade_ids)
        WITH ORDINALITY AS w (key, operation, body, author, key_id, retention, cascade_id, place);

    IF 0 = ANY (operations) THEN
        INSERT INTO live (revision, cluster, key)
        SELECT c.revision + w.place, cluster_uid, w.key
        FROM unnest(keys, operations) WITH ORDINALITY AS w (key, operation, place) WHERE w.operation = 0;
    END IF;
    IF 1 = ANY (operations) THEN
        -- An upsert, since a join would leave the planner a choice.
        INSERT INTO live (revision, cluster, key)
        SELECT c.revision + w.place, cluster_uid, w.key
        FROM unnest(keys, operations) WITH ORDINALITY AS w (key, operation, place) WHERE w.operation = 1
        ON CONFLICT (cluster, key) DO UPDATE SET revision = excluded.revision;
    END IF;
    IF 2 = ANY (operations) THEN
        DELETE FROM live WHERE cluster = cluster_uid AND key = ANY (ARRAY(
            SELECT w.key FROM unnest(keys, operations) AS w (key, operation) WHERE w.operation = 2));
    END IF;

    UPDATE clusters SET revision = revision + cardinality(keys), token = new_token, contended = false
    WHERE uid = cluster_uid;
    appended_after := c.revision;
    give_way := c.contended;
END $$;

-- Deletes what the changes in a span of revisions have replaced, but for `keep` versions of history.
-- Left to itself, the planner reads the whole log for each span once a few keys have many versions.
CREATE FUNCTION delete_replaced(cluster_uid bytea, after bigint, through bigint, keep bigint)
RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
BEGIN
    DELETE FROM log WHERE cluster = cluster_uid AND revision = ANY (ARRAY(
        SELECT unnest(ARRAY(
            SELECT old.revision FROM log old
            WHERE old.key = gone.key AND old.cluster = cluster_uid AND old.version <= gone.version))
        FROM (
            SELECT key, max(version - CASE WHEN retention = 1 AND keep > 0 THEN keep
                                           WHEN operation = 2 THEN 0 ELSE 1 END) AS version
            FROM log WHERE cluster = cluster_uid AND revision > after
                AND revision <= (SELECT least(through, floor) FROM clusters WHERE uid = cluster_uid)
            GROUP BY key
        ) AS gone WHERE gone.version > 0));
END $$;
