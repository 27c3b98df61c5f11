//! OIDC tokens.
