//! What is revoked stays revoked, with all that it led to.
