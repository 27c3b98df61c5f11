//! A list in any form shows what a get of each object shows, however often the definition has changed since.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::widgets::{DEFINITION, WIDGETS, at, spec_fields, widget, with_widgets};

const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";
const METADATA: &str = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io";
const COUNT: usize = 30;

fn name(number: usize) -> String {
    format!("w{number:02}")
}

async fn redefine(api: &Api, change: impl FnOnce(&mut Value)) {
    let mut definition = api.get(DEFINITION).await.ok();
    change(&mut definition);
    api.put(DEFINITION, &definition).await.ok();
}

/// The first reading works each object out, and the second uses what the first has remembered.
async fn assert_all_forms_show(api: &Api, spec_of: impl Fn(usize) -> Value) {
    let list = async |query: &str, accept| {
        Answer::to(api.request("GET", &format!("{WIDGETS}?{query}")).header("accept", accept)).await.ok()
    };
    for _ in 0..2 {
        let red = list("fieldSelector=spec.colour=red", "application/json").await;
        let table = list("", TABLE).await;
        let objects = join_all((0..COUNT).map(async |number| api.get(&at(&name(number))).await.ok())).await;
        assert!(objects.iter().map(|object| object["spec"].clone()).eq((0..COUNT).map(&spec_of)));
        assert_eq!(list("", "application/json").await.items_at(&["items"]), objects);
        assert!(
            red.items_at(&["items"]).iter().eq(objects.iter().filter(|it| it["spec"]["colour"] == "red"))
        );

        let metadata = list("", METADATA).await;
        let whole_rows = list("includeObject=Object", TABLE).await;
        for (index, object) in objects.iter().enumerate() {
            let row = &table["rows"][index];
            assert_eq!(
                row["cells"],
                json!([object.name(), object["spec"]["size"], object["spec"]["colour"]])
            );
            assert_eq!(row["object"]["metadata"], object["metadata"]);
            assert_eq!(metadata["items"][index], row["object"]);
            assert_eq!(&whole_rows["rows"][index]["object"], object);
        }
    }
}

#[tokio::test]
async fn through_changes_of_the_definition() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    let colour = |number: usize| [None, Some("red"), Some("\"blue\",}")][number % 3];
    for number in 0..COUNT {
        let mut object = widget(&name(number), number);
        object["spec"]["colour"] = colour(number).into();
        api.post(WIDGETS, &object).await.ok();
    }
    let as_stored = |number| match colour(number) {
        Some(colour) => json!({"size": number, "colour": colour}),
        None => json!({"size": number}),
    };

    redefine(&api, |definition| {
        let version = &mut definition["spec"]["versions"][0];
        version["selectableFields"] = json!([{"jsonPath": ".spec.colour"}]);
        version["additionalPrinterColumns"] = json!([
            {"name": "Size", "type": "integer", "jsonPath": ".spec.size"},
            {"name": "Colour", "type": "string", "jsonPath": ".spec.colour"},
        ]);
    })
    .await;
    assert_all_forms_show(&api, as_stored).await;

    redefine(&api, |definition| definition["metadata"]["annotations"] = json!({"touched": "yes"})).await;
    assert_all_forms_show(&api, as_stored).await;

    for default in ["red", "green"] {
        redefine(&api, |definition| spec_fields(definition)["colour"]["default"] = default.into()).await;
        let defaulted = |number| json!({"size": number, "colour": colour(number).unwrap_or(default)});
        assert_all_forms_show(&api, defaulted).await;
    }

    redefine(&api, |definition| *spec_fields(definition) = json!({"colour": {"type": "string"}})).await;
    let pruned = |number| colour(number).map_or(json!({}), |colour| json!({"colour": colour}));
    assert_all_forms_show(&api, pruned).await;

    // Nothing was written, so the first schema brings the sizes back.
    redefine(&api, |definition| spec_fields(definition)["size"] = json!({"type": "integer"})).await;
    assert_all_forms_show(&api, as_stored).await;
}

/// The definition ends as it began, and the object comes from the time between.
#[tokio::test]
async fn an_object_written_under_another_schema_is_not_taken_for_current() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    api.get(WIDGETS).await.ok();
    redefine(&api, |definition| spec_fields(definition)["extra"] = json!({"type": "string", "default": "x"}))
        .await;
    assert_eq!(api.post(WIDGETS, &widget("a", 1)).await.ok()["spec"], json!({"size": 1, "extra": "x"}));
    redefine(&api, |definition| drop(spec_fields(definition).remove_at(&["extra"]))).await;
    assert_eq!(api.get(WIDGETS).await.ok()["items"][0]["spec"], json!({"size": 1}));
}

#[tokio::test]
async fn a_dry_run_on_an_old_object_changes_nothing_for_its_readers() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    api.post(WIDGETS, &widget("a", 1)).await.ok();
    redefine(&api, |definition| spec_fields(definition)["colour"]["default"] = "red".into()).await;
    for _ in 0..2 {
        let patch = json!({"spec": {"size": 2000, "colour": "blue"}});
        assert_eq!(api.merge(&at("a?dryRun=All"), &patch).await.ok()["spec"], patch["spec"]);
        assert_eq!(api.get(&at("a")).await.ok()["spec"], json!({"size": 1, "colour": "red"}));
    }
}

#[tokio::test]
async fn very_long_and_very_many_columns_are_printed() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    let column = |path: String| json!({"name": "A", "type": "integer", "jsonPath": path});
    api.post(WIDGETS, &widget("a", 7)).await.ok();
    for paths in [vec![".a".repeat(500_000)], (0..100).map(|number| format!(".spec.a{number}")).collect()] {
        let columns: Value = [".spec.size".to_owned()].into_iter().chain(paths).map(column).collect();
        redefine(&api, |definition| definition["spec"]["versions"][0]["additionalPrinterColumns"] = columns)
            .await;
        let table = Answer::to(api.request("GET", WIDGETS).header("accept", TABLE)).await.ok();
        assert_eq!(table["rows"][0].items_at(&["cells"])[..3], [json!("a"), json!(7), Value::Null]);
    }
}

#[tokio::test]
async fn a_long_label_selector_selects_as_a_short_one_does() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    for (name, labels) in [("a", json!({"x": "1"})), ("b", json!({"x": "1", "n19": ""})), ("c", json!({}))] {
        api.post(WIDGETS, &widget(name, 1)).await.ok();
        api.merge(&at(name), &json!({"metadata": {"labels": labels}})).await.ok();
    }
    let absent: String = (0..20).map(|number| format!(",!n{number}")).collect();
    let list = api.get(&format!("{WIDGETS}?labelSelector=x=1{absent}")).await.ok();
    assert!(list.items_at(&["items"]).iter().map(ValueExt::name).eq(["a"]));
}
