-- The columns, the index and the trigger of ../postgres, which explains them.
ALTER TABLE log ADD COLUMN changeset INTEGER;
ALTER TABLE log ADD COLUMN message TEXT;
ALTER TABLE log ADD COLUMN origin INTEGER;
ALTER TABLE log ADD COLUMN flags INTEGER;
CREATE INDEX log_changesets ON log (changeset, cluster, revision) WHERE changeset <> 0;

CREATE TRIGGER log_loses_version AFTER DELETE ON log
WHEN old.changeset <> 0 AND (old.retention = 1 OR old.flags & 2 = 2) BEGIN
    UPDATE log SET flags = coalesce(flags, 0) | 2
    WHERE cluster = old.cluster AND coalesce(flags, 0) & 2 = 0 AND revision = (
        SELECT revision FROM log WHERE changeset = old.changeset AND changeset <> 0 AND cluster = old.cluster
        ORDER BY revision DESC LIMIT 1);
END;
