//! The console's pages over 100 clusters, on Postgres.

use bcs_tests::{Gateway, Postgres, Visitor};
use serde_json::json;

use crate::load::{median_time, memory};
use crate::objects;

const CLUSTERS: usize = 100;
const LIST: &str = "/fleets/all/kinds/widgets.bench.example.com";

/// `objects` is how many there are in all clusters together.
pub(crate) async fn run(objects: usize) {
    let postgres = Postgres::start(&[]).await;
    let gateway = Gateway::builder().database(&postgres.database().await).start().await;
    for number in 0..CLUSTERS {
        let api = gateway.add_mesos(&format!("c{number:02}")).await;
        objects::define_widgets(&api).await;
        crate::changes::commit(&api, objects / CLUSTERS).await;
    }
    let tenant = gateway.user("tenant", &[]).await;
    let grant = json!({"user": "tenant", "role": "viewer", "fleet": "all", "namespaces": ["default"]});
    gateway.create("Grant", "tenant", grant).await.ok();
    let administrator = Visitor::sign_in(&gateway.api).await;
    let tenant = Visitor::sign_in(&tenant).await;

    println!("{objects} objects in {CLUSTERS} clusters take {:.0} MiB.\n", memory(&gateway.process));
    println!("| Page | Median | Resident afterwards |\n|---|--:|--:|");
    for (name, visitor, path, expected) in [
        ("First page of the list", &administrator, LIST, "100 objects on this page"),
        ("The same for a viewer of one namespace", &tenant, LIST, "100 objects on this page"),
        ("Overview", &administrator, "", "Only the latest 1000"),
        ("An object", &administrator, "/clusters/c00/kinds/widgets.bench.example.com/default/w7", "YAML"),
        ("Timeline", &administrator, "/fleets/all/timeline", "Diffs"),
        ("Search", &administrator, "/search?q=w999", ">w999<"),
        ("Drift", &administrator, "/fleets/all/drift", " differ<"),
    ] {
        let time =
            median_time(async |_| assert!(visitor.page(path).await.contains(expected), "{name}")).await;
        println!("| {name} | {time:.0} ms | {:.0} MiB |", memory(&gateway.process));
    }
}
