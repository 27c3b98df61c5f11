//! Sessions, links and forms, over plain HTTP.

use std::fs;

use axum::Router;
use axum::http::HeaderMap;
use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, HttpsServer, Visitor, until};
use serde_json::json;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const NEW_MAP: &str = "/clusters/local/kinds/configmaps/new";
const MAP: &str =
    "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\ndata:\r\n  text: |\r\n    one\r\n    two";

async fn new_link(caller: &Api) -> String {
    caller.post("/console/links", &json!({})).await.ok().str_at(&["path"]).to_owned()
}

#[tokio::test]
async fn the_cookie_is_for_the_console_alone() {
    let gateway = Gateway::start().await;
    let stranger = gateway.api.with_token("");
    let asked = stranger.get("/console/clusters/local?a=b").await;
    assert_eq!(asked.header("location"), ["/console/sign-in?next=%2Fconsole%2Fclusters%2Flocal%3Fa%3Db"]);
    let policy = &asked.header("content-security-policy")[0];
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");

    let signed_in = Answer::to(
        stranger
            .request("POST", "/console/sign-in?next=//example.com")
            .body(format!("token={}", gateway.api.token)),
    )
    .await;
    assert_eq!(signed_in.header("location"), ["/console"]);
    assert!(signed_in.header("set-cookie")[0].ends_with("Secure; HttpOnly; SameSite=Lax"));
    let visitor = Visitor::after(&stranger.under("/console"), &signed_in);
    assert!(
        !visitor.cookie.contains(&gateway.api.token)
            && !visitor.page("/account").await.contains(&gateway.api.token)
    );

    // The API takes it neither as a cookie nor as a token, and the console takes no token in its place.
    let (_, ticket) = visitor.cookie.split_once('=').unwrap();
    for (method, path) in [("GET", "/clusters/local/api"), ("POST", "/console/links")] {
        assert_eq!(
            Answer::to(stranger.request(method, path).header("cookie", &visitor.cookie)).await.code,
            401
        );
        assert_eq!(Answer::to(stranger.with_token(ticket).request(method, path)).await.code, 401);
    }
    assert_eq!(gateway.api.get("/console").await.code, 303);

    // A browser sends it along with a token too, as from the API reference, and no cluster may see it then.
    let echo = async |headers: HeaderMap| format!("{:?}", Vec::from_iter(headers.get_all("cookie")));
    let server = HttpsServer::start(Router::new().fallback(echo), &[]).await;
    let cluster = gateway.add_kubernetes("echo", &Api::new(&server.url, "token", &server.ca)).await;
    let request = cluster
        .request("GET", "/api/v1/namespaces/a/pods/b/proxy/")
        .header("cookie", format!("own=1; {}", visitor.cookie));
    assert_eq!(Answer::to(request).await.ok(), json!(["own=1"]));
}

#[tokio::test]
async fn a_form_from_another_site_or_session_or_without_its_plan_writes_nothing() {
    let gateway = Gateway::start().await;
    let visitor = Visitor::sign_in(&gateway.api).await;
    let plan = visitor.post(NEW_MAP, &[("text", MAP), ("action", "save")]).await.ok();
    let reviewed = Visitor::field(plan.str_at(&[]), "reviewed");
    let save = [("text", MAP), ("action", "save"), ("reviewed", &reviewed)];

    for (name, value) in
        [("sec-fetch-site", "cross-site"), ("sec-fetch-site", "same-site"), ("origin", "https://example.com")]
    {
        assert_eq!(Answer::to(visitor.form(NEW_MAP, &save).await.header(name, value)).await.code, 403);
        let sign_in = visitor
            .console
            .request("POST", "/sign-in")
            .header(name, value)
            .body(format!("token={}", gateway.api.token));
        assert_eq!(Answer::to(sign_in).await.code, 403);
    }
    let others_token =
        Visitor::field(&Visitor::sign_in(&gateway.api).await.page("/account").await, "form-token");
    assert_eq!(
        visitor.post(NEW_MAP, &[&[("form-token", &*others_token)], &save[..]].concat()).await.code,
        403
    );
    visitor.post(NEW_MAP, &[("text", &MAP.replace("two", "three")), save[1], save[2]]).await.ok();
    assert_eq!(visitor.post(NEW_MAP, &[("text", &"x".repeat(5 << 20))]).await.code, 422);
    let map = format!("{MAPS}/a");
    assert_eq!(gateway.cluster("local").get(&map).await.code, 404);

    assert_eq!(visitor.post(NEW_MAP, &save).await.code, 303);
    assert_eq!(gateway.cluster("local").get(&map).await.ok()["data"]["text"], "one\ntwo\n");
}

#[tokio::test]
#[ignore = "takes a minute"]
async fn a_link_ends_after_a_minute_and_a_user_has_only_so_many_sessions() {
    let gateway = Gateway::start().await;
    let stranger = gateway.api.with_token("");
    let link = new_link(&gateway.api).await;
    let expires: i64 = link.split('.').nth(1).unwrap().parse().unwrap();
    assert!(expires <= jiff::Timestamp::now().as_second() + 60);
    assert_eq!(
        stranger.get(&link.replace(&expires.to_string(), &(expires + 3600).to_string())).await.code,
        401
    );
    // Another site cannot use it up, or sign the browser in, without a click.
    let embedded = Answer::to(stranger.request("GET", &link).header("sec-fetch-site", "cross-site")).await;
    assert!(embedded.code == 200 && embedded.header("set-cookie").is_empty());

    let ann = gateway.user("ann", &[]).await;
    let first = Visitor::sign_in(&ann).await;
    until("the link to expire", async || jiff::Timestamp::now().as_second() > expires).await;
    assert_eq!(stranger.get(&link).await.code, 401);
    for _ in 0..32 {
        Visitor::sign_in(&ann).await;
    }
    assert_eq!(first.get("").await.code, 303);
}

#[tokio::test]
async fn a_link_of_another_user_needs_a_click() {
    let gateway = Gateway::start().await;
    let visitor = Visitor::sign_in(&gateway.api).await;
    let link = new_link(&gateway.user("stranger", &[]).await).await.replace("/console", "");
    assert!(visitor.page(&link).await.contains("another user"));
    assert!(visitor.page("/account").await.contains("You are an administrator"));
    assert_eq!(visitor.get(&new_link(&gateway.api).await.replace("/console", "")).await.code, 303);
}

#[tokio::test]
async fn a_token_for_one_cluster_sees_that_cluster() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("second").await;
    gateway.cluster("local").post(MAPS, &json!({"metadata": {"name": "prices"}})).await.ok();
    gateway.client().run("grant --user ann --role viewer --fleet all").await.ok();
    let token = gateway.client().run("token create --user ann --clusterid local").await.ok();
    let visitor = Visitor::sign_in(&gateway.api.with_token(token.trim())).await;
    for path in ["", "/account", "/search?q=price", "/clusters/local/kinds/configmaps"] {
        let page = visitor.page(path).await;
        assert!(page.contains("local") && !page.contains("second"), "{page}");
    }
    assert_eq!(visitor.get("/clusters/second/kinds/configmaps").await.code, 401);
    assert!(visitor.page("/search?q=price").await.contains("prices"));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn sessions_and_links_hold_on_every_replica() {
    let gateway = Gateway::on_postgres().await;
    let replica = gateway.replica().await;
    let on_replica = |visitor: &Visitor| Visitor {
        console: replica.api.with_token("").under("/console"),
        ..visitor.clone()
    };
    let ann = gateway.user("ann", &[]).await;

    // Of many who open a link at once, one is signed in.
    let link = new_link(&ann).await;
    let strangers = [&gateway, &replica].map(|gateway| gateway.api.with_token(""));
    let answers = futures_util::future::join_all((0..8).map(|number| strangers[number % 2].get(&link))).await;
    let (admitted, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.code == 303);
    assert!(admitted.len() == 1 && refused.iter().all(|answer| answer.code == 401));
    let by_link = Visitor::after(&strangers[0].under("/console"), admitted[0]);
    assert!(
        by_link.page("/account").await.contains("ann")
            && on_replica(&by_link).page("/account").await.contains("ann")
    );

    // Signing out ends one session, and revoking the token ends all.
    let by_token = Visitor::sign_in(&ann).await;
    assert_eq!(on_replica(&by_link).post("/sign-out", &[]).await.code, 303);
    assert_eq!([by_link.get("").await.code, on_replica(&by_token).get("").await.code], [303, 200]);
    gateway.client().run("token revoke ann").await.ok();
    until("the session to end", async || on_replica(&by_token).get("").await.code == 401).await;
    let is_audited = |line: &str| line.contains(r#""user":"ann""#) && line.contains(r#""code":401"#);
    let log = replica.data_dir().join("audit.log");
    until("the audit record", async || fs::read_to_string(&log).unwrap().lines().any(is_audited)).await;
}
