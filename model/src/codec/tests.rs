use serde_json::json;

use super::*;

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[test]
fn json_numbers_are_go_numbers() {
    let text = b"[1.0, -0.0, 1e3, 1.5, 9223372036854775807, 9223372036854775808, 1.2345678901234567e18]";
    let expected = json!([1, 0, 1000, 1.5, i64::MAX, 9223372036854775808.0, 1234567890123456800_i64]);
    assert_eq!(json(text).unwrap().value, expected);
    assert_eq!(json(b"1e999").unwrap_err().cause, "number out of range");
}

#[test]
fn broken_json_text_becomes_replacement_characters() {
    let decoded = json(b"[\"\xe4\xb8!\", \"\\ud83d \\ud83d\\ude00 \\\\ud83d\\ude00\"]").unwrap();
    assert_eq!(decoded.value, json!(["\u{fffd}\u{fffd}!", "\u{fffd} 😀 \\ud83d\u{fffd}"]));
}

#[test]
fn a_repeated_key_keeps_its_last_value_and_is_reported_once() {
    let expected = Decoded { value: json!({"a": [{"b": 3}]}), duplicates: vec!["a[0].b".into()] };
    assert_eq!(json(br#"{"a": [{"b": 1, "b": 2, "b": 3}]}"#).unwrap(), expected);
    assert_eq!(yaml(b"a:\n- b: 1\n  b: 2\n  b: 3\n").unwrap(), expected);
}

#[test]
fn files_refuse_a_repeated_key_on_its_line() {
    let errors = [json_documents("{}\n{\"a\": 1,\n\"a\": 2}"), yaml_documents("---\na: 1\na: 2")];
    for error in errors.map(Result::unwrap_err) {
        assert_eq!(
            (error.line, error.cause.as_str()),
            (3, "the key \"a\" is given twice, with different values")
        );
    }
}

#[test]
fn documents_know_their_lines() {
    let lines = |documents: Vec<Document>| documents.iter().map(|d| d.line).collect::<Vec<_>>();
    assert_eq!(lines(json_documents("\n{\n}\n\n[]").unwrap()), [2, 5]);
    assert_eq!(lines(yaml_documents("# note\na: 1\n---\n\nb: 2\n").unwrap()), [2, 5]);
}

#[test]
fn errors_give_the_place_and_the_cause() {
    assert_eq!(
        json(b"{\n\"a\": ").unwrap_err().to_string(),
        "line 2, column 5: unexpected end of JSON input"
    );
    assert_eq!(json(b"{} x").unwrap_err().cause, "trailing characters");
    assert_eq!(yaml(b"a: 1\nb: \xff").unwrap_err().to_string(), "line 2, column 4: the text is not UTF-8");
    for broken in
        ["a: 1\nb: .inf", "a: 1\n~: 2", "a: 1\nb: !!int x", "a: 1\n<<: 2", "a: &a\n- *a", "a: 1\nb: *c"]
    {
        assert_eq!(yaml(broken.as_bytes()).unwrap_err().line, 2, "{broken}");
    }
}

#[test]
fn depth_is_bounded() {
    for read in [json, yaml] {
        assert_eq!(depth(&read(nested(MAX_DEPTH).as_bytes()).unwrap().value), MAX_DEPTH);
        assert_eq!(read(nested(MAX_DEPTH + 1).as_bytes()).unwrap_err().cause, too_deep());
        assert!(read(nested(1_000_000).as_bytes()).is_err());
    }
    let through_alias = format!("a: &a {}\nb: [*a]", nested(MAX_DEPTH - 1));
    assert_eq!(yaml(through_alias.as_bytes()).unwrap_err().cause, too_deep());
}

#[test]
fn alias_bombs_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let many_nodes = "a0: &a0 x\n".to_owned() + &(1..30).map(level).collect::<String>();
    let long_text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000));
    for bomb in [many_nodes, long_text] {
        assert_eq!(yaml(bomb.as_bytes()).unwrap_err().cause, "the document contains excessive aliasing");
    }
}

#[test]
fn yaml_scalars_follow_version_1_1() {
    let cases = [
        (
            "[yes, Off, y, yEs, 'no', ~, Null, nULL]",
            json!([true, false, true, "yEs", "no", null, null, "nULL"]),
        ),
        ("[0644, 08, 0x1F, -0b11, 0o17, 1_000, +1, 0x-1]", json!([420, 8, 31, -3, 15, 1000, 1, "0x-1"])),
        ("[1.0, 1e3, .5, 1., 1.2.3, +inf, 1e999]", json!([1, 1000, 0.5, 1, "1.2.3", "+inf", "1e999"])),
        ("[2001-01-01, 12:30, 100m, 中文]", json!(["2001-01-01", "12:30", "100m", "中文"])),
        ("[!!str 1, !!int '2', !!binary aGk=, !mine 3]", json!(["1", 2, "hi", "3"])),
        ("{on: a, 0x10: b, 1.5: c}", json!({"true": "a", "16": "b", "1.5": "c"})),
        ("a: 1\n---\nb: 2", json!({"a": 1})),
        ("", json!(null)),
    ];
    for (text, expected) in cases {
        assert_eq!(yaml(text.as_bytes()).unwrap().value, expected, "{text}");
    }
}

#[test]
fn merges_fill_a_map_without_repeats() {
    let decoded = yaml(b"- &a {p: 1, q: 1}\n- &b {p: 2, r: 2}\n- {<<: [*a, *b], q: 3}").unwrap();
    assert_eq!((&decoded.value[2], decoded.duplicates.len()), (&json!({"p": 1, "q": 3, "r": 2}), 0));
}

fn random_text(random: &mut fastrand::Rng) -> String {
    const PIECES: [&str; 36] = [
        "y",
        "No",
        "null",
        "~",
        "0",
        "8",
        "0x",
        "0o",
        "_",
        ".",
        "e",
        "-",
        "+",
        ":",
        " ",
        "\n",
        "\t",
        "\r",
        "#",
        "'",
        "\"",
        "\\",
        "<<",
        "---",
        "*",
        "[",
        "|",
        "中",
        "\u{1b}",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        ".inf",
        "a",
        "?",
        "a long run of words that an emitter may be tempted to fold over several lines of its output",
    ];
    (0..random.usize(..5)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

fn random_value(random: &mut fastrand::Rng, levels: usize) -> Value {
    match random.usize(..if levels == 0 { 4 } else { 8 }) {
        0 => [json!(null), json!(true), json!(random.i64(..)), json!(random.f64()), json!(1e300)]
            [random.usize(..5)]
        .clone(),
        1..4 => random_text(random).into(),
        4 | 5 => (0..random.usize(..4)).map(|_| random_value(random, levels - 1)).collect(),
        _ => {
            (0..random.usize(..4)).map(|_| (random_text(random), random_value(random, levels - 1))).collect()
        }
    }
}

#[test]
fn written_values_read_back_the_same() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let value = json!({"root": random_value(&mut random, 3)});
        let written = to_yaml(&value);
        assert_eq!(yaml(written.as_bytes()).map(|read| read.value).as_ref(), Ok(&value), "{written}");
        assert_eq!(json(value.to_string().as_bytes()).unwrap().value, value);
    }
}

#[test]
fn long_keys_read_back_the_same() {
    for piece in
        ["a", "é", "中", "😀", "中 ", "中\n", "é\"", "\u{1b}", "é\u{1b}", "\u{85}", "\u{2028}", "\u{fffe}"]
    {
        for count in [56, 57, 85, 170, 171, 257, 342, 513, 1022, 1024, 1025] {
            let key = piece.repeat(count);
            for inner in [json!(1), json!("a\nb\n"), json!({}), json!([1, [2]]), json!({"a": 1, &key: [1]})] {
                let value = json!({&key: inner, "list": [{&key: inner}, {"": 1, &key: inner, "😁": 2}]});
                let written = to_yaml(&value);
                assert_eq!(yaml(written.as_bytes()).map(|read| read.value), Ok(value), "{written}");
            }
        }
    }
}

#[test]
fn damaged_text_is_read_or_refused_on_one_of_its_lines() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let value = random_value(&mut random, 3);
        for mut text in [value.to_string().into_bytes(), to_yaml(&value).into_bytes()] {
            let at = random.usize(..text.len());
            text[at] = *random.choice(b"\\u\"{]&*!:\n\t\xff").unwrap();
            for error in [json(&text), yaml(&text)].into_iter().filter_map(Result::err) {
                assert!((1..=text.len() + 1).contains(&error.line), "{error}");
            }
        }
    }
}

#[test]
fn files_take_a_key_that_is_repeated_with_the_same_value() {
    let documents = [json_documents(r#"{"a": [1], "a": [1.0]}"#), yaml_documents("a: [1]\na:\n- 1\n")];
    for documents in documents.map(Result::unwrap) {
        assert_eq!(documents, [Document { line: 1, value: json!({"a": [1]}) }]);
    }
}

#[test]
fn text_that_the_parser_cannot_bear_never_reaches_it() {
    for (text, expected) in [
        ("a: |\n  x", json!({"a": "x"})),
        ("a: |+\n  x\n  ", json!({"a": "x\n"})),
        ("a: >\n  x\u{2029}", json!({"a": "x\u{2029}"})),
        ("[so!, 'be !it, then', !!str 1]", json!(["so!", "be !it, then", "1"])),
    ] {
        assert_eq!(yaml(text.as_bytes()).unwrap().value, expected, "{text}");
    }
    for text in ["[!a, b]", "{a: !!str, b: c}", "[!<a,b>, c]", "[!, a]"] {
        assert!(yaml(text.as_bytes()).unwrap_err().cause.contains("cannot start with '!'"), "{text}");
    }
    assert_eq!(yaml(b"a: \"\\").unwrap_err().to_string(), "line 1, column 4: this quote is never closed");
    let directives = String::from_iter((0..100).map(|n| format!("%TAG !t{n}! tag:\n")));
    assert!(yaml(format!("{directives}---\na").as_bytes()).unwrap_err().cause.contains("%TAG"));
}

#[test]
fn any_run_of_yaml_tokens_is_read_or_refused_on_one_of_its_lines() {
    let tokens = "a~!~!a~!!str~!<~>~,~[~]~{~}~:~: ~ ~\n~\n  ~- ~?~|~|+~\"~'~\\~\\x~%TAG ~%41~---~...~#~&a~*a~<<~\t~\r~\u{85}~\u{feff}~\0";
    let tokens = Vec::from_iter(tokens.split('~'));
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        let text = String::from_iter((0..random.usize(1..10)).map(|_| tokens[random.usize(..tokens.len())]));
        if let Err(error) = yaml_documents(&text) {
            assert!((1..=text.len() + 2).contains(&error.line), "{text:?}: {error}");
        }
    }
}
