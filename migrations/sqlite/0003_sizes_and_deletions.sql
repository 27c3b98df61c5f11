-- The column and the index of ../postgres. A commit adds to `bytes`, and the trigger takes away from it.
ALTER TABLE clusters ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
UPDATE clusters SET bytes = coalesce((SELECT sum(length(body)) FROM log WHERE cluster = uid), 0);

CREATE TRIGGER log_frees_bytes AFTER DELETE ON log BEGIN
    UPDATE clusters SET bytes = bytes - length(old.body) WHERE uid = old.cluster;
END;

CREATE INDEX log_deletions ON log (cluster, key) WHERE operation = 2 AND retention > 0;
