use super::*;

fn scramble(random: &mut fastrand::Rng, pieces: &[&str]) -> String {
    (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

#[test]
fn a_label_selector_reads_back_from_its_own_text() {
    let pieces =
        ["a", "b/c", "7", "=", "==", "!=", "!", " in ", " notin ", "(", ")", ",", " ", "<", ">", "é"];
    let mut random = fastrand::Rng::with_seed(1);
    let parsed: Vec<_> =
        (0..20_000).flat_map(|_| LabelSelector::parse(&scramble(&mut random, &pieces))).collect();
    assert!(parsed.iter().filter(|selector| !selector.is_empty()).count() > 500);
    for selector in parsed {
        assert_eq!(LabelSelector::parse(&selector.to_string()), Ok(selector));
    }
}

#[test]
fn any_escaped_field_value_reads_back() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5_000 {
        let value = scramble(&mut random, &["a", "\\", ",", "=", "!", " ", "é"]);
        let escaped = value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let selector = FieldSelector::parse(&format!("x!=y,spec.a={escaped}")).unwrap();
        assert_eq!(selector.exact("spec.a"), Some(value.as_str()));
    }
}
