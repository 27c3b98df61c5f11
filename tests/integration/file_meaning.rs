//! A file means to `bcs-client` and to the server what it means to kubectl.
