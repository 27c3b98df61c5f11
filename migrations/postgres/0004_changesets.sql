-- docs/storage.md explains these columns. All are null in the row of a lone write.
ALTER TABLE log
    ADD COLUMN changeset bigint,   -- 0 for an object that was there when its cluster's history began
    ADD COLUMN message   text,
    ADD COLUMN origin    bigint,   -- the resourceVersion that a recorded cluster gave the change
    ADD COLUMN flags     smallint; -- 1 joined to the row before, 2 its changeset has lost a row, 4 begins a deletion
CREATE INDEX log_changesets ON log (changeset, cluster, revision) WHERE changeset <> 0;

-- A changeset that has lost a version can no longer be reverted whole. One of its rows says so, and passes that on
-- when it goes itself.
CREATE FUNCTION mark_incomplete() RETURNS trigger LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
AS $$
BEGIN
    UPDATE log SET flags = coalesce(flags, 0) | 2
    WHERE cluster = OLD.cluster AND coalesce(flags, 0) & 2 = 0 AND revision = (
        SELECT revision FROM log WHERE changeset = OLD.changeset AND changeset <> 0 AND cluster = OLD.cluster
        ORDER BY revision DESC LIMIT 1);
    RETURN NULL;
END $$;
CREATE TRIGGER log_loses_version AFTER DELETE ON log FOR EACH ROW
WHEN (OLD.changeset <> 0 AND (OLD.retention = 1 OR OLD.flags & 2 = 2)) EXECUTE FUNCTION mark_incomplete();

DROP FUNCTION commit_batch;

-- A whole commit in one call, so that no client ever holds the row lock.
-- `repeats` says of each row how many rows of the same key come directly before it. Other keys are distinct.
-- A key whose first row is a delete starts at version 2, because compaction passes over keys at version 1.
-- `appended_after` is null for a refusal. `give_way` asks the winner to let a refused replica through.
CREATE FUNCTION commit_batch(
    cluster_uid bytea, view_revision bigint, view_token bigint, new_token bigint,
    read_keys text[], read_prefixes text[],
    keys text[], operations smallint[], bodies bytea[], authors text[], key_ids text[],
    retentions smallint[], cascade_ids bytea[], repeats smallint[] DEFAULT '{}',
    changesets bigint[] DEFAULT '{}', messages text[] DEFAULT '{}', origins bigint[] DEFAULT '{}',
    row_flags smallint[] DEFAULT '{}',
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
        INSERT INTO log (revision, version, token, written_at, operation, retention, cluster, key, author, key_id, cascade_id, body,
            changeset, message, origin, flags)
        SELECT c.revision + w.place,
            1 + coalesce(repeats[w.place], 0)
                + coalesce((SELECT l.version FROM log l WHERE l.key = w.key AND l.cluster = cluster_uid
                            ORDER BY l.version DESC LIMIT 1), w.operation / 2),
            new_token, clock, w.operation, w.retention, cluster_uid, w.key, w.author, w.key_id, w.cascade_id, w.body,
            w.changeset, w.message, w.origin, w.flags
        FROM unnest(keys, operations, bodies, authors, key_ids, retentions, cascade_ids, changesets, messages, origins, row_flags)
            WITH ORDINALITY AS w (key, operation, body, author, key_id, retention, cascade_id, changeset, message, origin, flags, place)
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
