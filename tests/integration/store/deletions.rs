//! Reading the history's deletions in pages.

use super::*;

on_both!(pages_of_any_size_have_each_deletion_once);

async fn pages_of_any_size_have_each_deletion_once(site: Site) {
    let (_store, view) = site.open().await;
    put(&view, "a/early", "").await;
    let after = delete(&view, "a/early", PLAIN).await;
    let mut expected = Vec::new();
    for key in ["a/y", "a/x", "b/x", "a/y", "a/", "a/y", "a/z", "a/x"] {
        put(&view, key, "").await;
        let revision = delete(&view, key, PLAIN).await;
        if key.starts_with("a/") {
            expected.push((key.to_owned(), revision));
        }
    }
    expected.sort();

    for most in 1..=8 {
        let mut read = Vec::<Version>::new();
        while read.len() <= expected.len() {
            let page = view.deleted_by_key("a/", after, read.last(), most).await.unwrap();
            if page.is_empty() {
                break;
            }
            read.extend(page);
        }
        let read = Vec::from_iter(read.iter().map(|version| (version.key.to_string(), version.revision)));
        assert_eq!(read, expected, "in pages of {most}");
    }
}
