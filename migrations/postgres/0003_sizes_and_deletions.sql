-- A cluster's quota is checked against the size of all its bodies in the log. The functions that add and delete
-- rows keep that size.
ALTER TABLE clusters ADD COLUMN bytes bigint NOT NULL DEFAULT 0;
UPDATE clusters SET bytes = sizes.bytes
FROM (SELECT cluster, sum(length(body)) AS bytes FROM log GROUP BY cluster) AS sizes WHERE uid = sizes.cluster;

-- Without this, a list of a collection's deleted objects reads every version in that collection, in all clusters.
CREATE INDEX log_deletions ON log (cluster, key) WHERE operation = 2 AND retention > 0;

DROP FUNCTION commit_batch;

-- A whole commit in one call, so that no client ever holds the row lock.
-- `repeats` says of each row how many rows of the same key come directly before it. Other keys are distinct.
-- `appended_after` is null for a refusal. `give_way` asks the winner to let a refused replica through.
CREATE FUNCTION commit_batch(
    cluster_uid bytea, view_revision bigint, view_token bigint, new_token bigint,
    read_keys text[], read_prefixes text[],
    keys text[], operations smallint[], bodies bytea[], authors text[], key_ids text[],
    retentions smallint[], cascade_ids bytea[], repeats smallint[] DEFAULT '{}',
    OUT appended_after bigint, OUT give_way boolean
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_sort = off SET jit = off
SET lock_timeout = '3s'
AS $$
DECLARE
    c clusters;
    clock bigint;
    added bigint;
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

    WITH inserted AS (
        INSERT INTO log (revision, version, token, written_at, operation, retention, cluster, key, author, key_id, cascade_id, body)
        SELECT c.revision + w.place,
            1 + coalesce(repeats[w.place], 0)
                + coalesce((SELECT l.version FROM log l WHERE l.key = w.key AND l.cluster = cluster_uid
                            ORDER BY l.version DESC LIMIT 1), 0),
            new_token, clock, w.operation, w.retention, cluster_uid, w.key, w.author, w.key_id, w.cascade_id, w.body
        FROM unnest(keys, operations, bodies, authors, key_ids, retentions, cascade_ids)
            WITH ORDINALITY AS w (key, operation, body, author, key_id, retention, cascade_id, place)
        RETURNING length(body) AS size
    ) SELECT sum(size) INTO added FROM inserted;

    IF 0 = ANY (operations) THEN
        INSERT INTO live (revision, cluster, key)
        SELECT c.revision + w.place, cluster_uid, w.key
        FROM unnest(keys, operations) WITH ORDINALITY AS w (key, operation, place) WHERE w.operation = 0;
    END IF;
    IF 1 = ANY (operations) THEN
        -- An upsert, since a join would leave the planner a choice. Of a key's rows it takes the last.
        INSERT INTO live (revision, cluster, key)
        SELECT c.revision + w.place, cluster_uid, w.key
        FROM unnest(keys, operations) WITH ORDINALITY AS w (key, operation, place)
        WHERE w.operation = 1 AND coalesce(repeats[w.place + 1], 0) = 0
        ON CONFLICT (cluster, key) DO UPDATE SET revision = excluded.revision;
    END IF;
    IF 2 = ANY (operations) THEN
        DELETE FROM live WHERE cluster = cluster_uid AND key = ANY (ARRAY(
            SELECT w.key FROM unnest(keys, operations) AS w (key, operation) WHERE w.operation = 2));
    END IF;

    UPDATE clusters
    SET revision = revision + cardinality(keys), token = new_token, contended = false, bytes = bytes + added
    WHERE uid = cluster_uid;
    appended_after := c.revision;
    give_way := c.contended;
END $$;

-- The migration before this one explains which rows go. The cluster's row is locked only after they have gone.
CREATE OR REPLACE FUNCTION delete_replaced(cluster_uid bytea, after bigint, through bigint, keep bigint, keep_minor bigint)
RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
DECLARE
    freed bigint;
BEGIN
    WITH deleted AS (
        DELETE FROM log WHERE cluster = cluster_uid AND revision = ANY (ARRAY(
            SELECT unnest(ARRAY(
                SELECT old.revision FROM (
                    SELECT revision, version, operation, retention,
                        count(*) FILTER (WHERE retention IN (1, 3)) OVER later AS later_major,
                        count(*) FILTER (WHERE retention = 2) OVER later AS later_minor,
                        lag(retention) OVER later AS next_retention
                    FROM log WHERE key = changed.key AND cluster = cluster_uid AND version <= changed.version
                    WINDOW later AS (ORDER BY version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                ) AS old
                WHERE (old.version < changed.version OR old.operation = 2)
                    AND (retention = 0 OR later_major >= keep
                        OR retention = 2 AND next_retention = 2 AND later_minor >= keep_minor)))
            FROM (
                SELECT key, max(version) AS version
                FROM log WHERE cluster = cluster_uid AND revision > after
                    AND revision <= (SELECT least(through, floor) FROM clusters WHERE uid = cluster_uid)
                GROUP BY key
                HAVING keep = 0 OR min(retention) = 0 OR max(retention) = 3 OR max(version) / 16 > (min(version) - 1) / 16
            ) AS changed WHERE changed.version > 1))
        RETURNING length(body) AS size
    ) SELECT sum(size) INTO freed FROM deleted;
    UPDATE clusters SET bytes = bytes - freed WHERE uid = cluster_uid AND freed > 0;
END $$;

-- Deletes the rows of a key before the revision `latest`, and that one too if it is a delete. Like a commit,
-- it is flushed even on a server that does not flush by default.
CREATE OR REPLACE FUNCTION erase_replaced(cluster_uid bytea, erased_key text, latest bigint)
RETURNS SETOF bigint LANGUAGE plpgsql AS $$
DECLARE
    revisions bigint[];
    freed bigint;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    WITH deleted AS (
        DELETE FROM log WHERE key = erased_key AND cluster = cluster_uid
            AND (revision + 0 < latest OR revision + 0 = latest AND operation = 2)
            AND latest <= (SELECT floor FROM clusters WHERE uid = cluster_uid)
        RETURNING revision, length(body) AS size
    ) SELECT array_agg(revision), sum(size) INTO revisions, freed FROM deleted;
    UPDATE clusters SET bytes = bytes - freed WHERE uid = cluster_uid AND freed > 0;
    RETURN QUERY SELECT unnest(revisions);
END $$;
