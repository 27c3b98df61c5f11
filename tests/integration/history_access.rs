//! Who may see, and erase, an object's earlier versions.
