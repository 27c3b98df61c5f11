-- The tables stay as they are. `log.retention` gains two values:
--   2  a minor version, which counts against a bound of its own
--   3  a version like 1, but encrypted. Format 1 serves every row with 1 as history, and must not serve these.

-- A replica of format 1 that is still running would compact rows with the new values away. Without this
-- function its compaction fails, and leaves the work to the upgraded replicas.
DROP FUNCTION delete_replaced(bytea, bigint, bigint, bigint);

-- For each key that changed in a span of revisions, deletes the replaced rows that its history does not keep.
-- The history keeps `keep` versions. Of the minor ones among them, it keeps the newest `keep_minor` and the
-- last of each run, which tells until when the version before it was current.
-- Counting takes a pass over the key's rows, so a history is cut back only at every 16th version. Until then
-- the query that reads it leaves out the surplus.
-- Left to itself, the planner reads the whole log for each span once a few keys have many versions.
CREATE FUNCTION delete_replaced(cluster_uid bytea, after bigint, through bigint, keep bigint, keep_minor bigint)
RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
BEGIN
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
        ) AS changed WHERE changed.version > 1));
END $$;

-- Deletes the rows of a key before the revision `latest`, and that one too if it is a delete. Like a commit,
-- it is flushed even on a server that does not flush by default.
CREATE FUNCTION erase_replaced(cluster_uid bytea, erased_key text, latest bigint)
RETURNS SETOF bigint LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    RETURN QUERY
    DELETE FROM log WHERE key = erased_key AND cluster = cluster_uid
        AND (revision + 0 < latest OR revision + 0 = latest AND operation = 2)
        AND latest <= (SELECT floor FROM clusters WHERE uid = cluster_uid)
    RETURNING revision;
END $$;

-- The rest of this file lets the store run where the WAL functions are refused, as on Aurora.

-- Names the server and the table. A failover, a point-in-time recovery and a restored dump each change the name.
-- A server is known by its system identifier and timeline. Where those cannot be read, it is known by the time that
-- it started, which a failover changes too, and so does a mere restart.
CREATE OR REPLACE FUNCTION current_lineage() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    -- Reading the control file would double a barrier's cost, and a primary's backend never outlives the answer.
    server text := nullif(current_setting('bcs.server', true), '');
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'this server is a standby' USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    IF server IS NULL THEN
        server := 'started ' || (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint;
        -- Once one session has had to use that name, all do, or sessions with other rights would take turns for ever.
        IF NOT EXISTS (SELECT FROM meta WHERE lineage ^@ (server || '/')) THEN
            BEGIN
                server := (pg_control_system()).system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8);
            EXCEPTION WHEN OTHERS THEN
                -- Services refuse these functions with various codes. The start time is always a safe answer.
                NULL;
            END;
        END IF;
        PERFORM set_config('bcs.server', server, false);
    END IF;
    RETURN server || '/' || to_regclass('clusters')::oid;
END $$;

-- After a change of lineage, moves every cluster past any revision that a client may have seen.
-- The clock keeps two restores of one backup apart.
CREATE OR REPLACE FUNCTION check_lineage() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    found_lineage text := current_lineage();
    clock bigint;
    fresh_token bigint;
BEGIN
    IF found_lineage = (SELECT lineage FROM meta) THEN
        RETURN;
    END IF;
    -- This session may remember the server under the name that another has since had to give up.
    PERFORM set_config('bcs.server', '', false);
    found_lineage := current_lineage();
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

-- In a new database the gateway runs the first migration without its call of current_lineage().
UPDATE meta SET lineage = current_lineage() WHERE lineage = '';
