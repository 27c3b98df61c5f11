//! A deletion takes no object that it did not name, unless it is told to.
