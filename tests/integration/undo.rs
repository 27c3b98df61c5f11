//! What a rollback and an undeletion keep: managers, real changes and Secrets.
