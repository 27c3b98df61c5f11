//! Signing in at a real OpenID Connect provider.

use std::time::Duration;

use bcs_tests::{Browser, Provider, until};

async fn sign_in(browser: &Browser) {
    browser.click_at("a.primary").await;
    browser.fill("login", "ann").await;
    browser.fill("password", "any").await;
    browser.click("Sign-in").await;
    browser.click("Continue").await;
}

#[tokio::test]
#[ignore = "needs Chromium and oidc-provider"]
async fn a_session_from_an_issuer_outlives_its_tokens() {
    let provider = Provider::start(20).await;
    let gateway = provider.gateway().start().await;
    gateway.client().run("grant --group oidc:shop-team --role viewer --clusterid local").await.ok();
    let browser = Browser::start().await;

    // The visitor ends up at the page that they asked for.
    browser.open(&format!("{}/console/account", gateway.api.url)).await;
    browser.sees(&["Or paste a token"]).await;
    browser.check("sign-in-oidc").await;
    sign_in(&browser).await;
    browser.sees(&["oidc:ann", "oidc:shop-team", "bcs-client login"]).await;
    browser.click("Download the kubeconfig").await;
    let kubeconfig = browser.downloaded("bcs.kubeconfig").await;
    assert!(kubeconfig.contains("credential") && !kubeconfig.contains("eyJ"), "{kubeconfig}");

    // The provider ends a session whose refresh token comes twice, so requests that did not take turns would fail here.
    let codes = "Promise.all([1, 2, 3, 4, 5, 6].map(() => fetch('/console/account', {redirect: 'manual'}).then(page => page.status)))";
    until("a renewal", async || {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(browser.evaluate(codes).await, serde_json::json!([200, 200, 200, 200, 200, 200]));
        provider.process.log().contains("granted by refresh_token")
    })
    .await;
    assert_eq!(browser.evaluate(codes).await, serde_json::json!([200, 200, 200, 200, 200, 200]));

    browser.click("Sign out").await;
    browser.sees(&["Or paste a token"]).await;
    provider.process.prints("session revoked").await;
    browser.open(&format!("{}/console/sign-in/callback?code=made-up&state=made-up", gateway.api.url)).await;
    browser.sees(&["began no such sign-in"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and oidc-provider"]
async fn an_issuer_that_is_down_ends_no_session() {
    let mut provider = Provider::start(10).await;
    let gateway = provider.gateway().start().await;
    let browser = Browser::start().await;
    browser.open(&format!("{}/console/account", gateway.api.url)).await;
    sign_in(&browser).await;
    browser.sees(&["oidc:ann"]).await;

    provider.process.kill();
    let code = async || {
        browser.evaluate("fetch('/console/account', {redirect: 'manual'}).then(page => page.status)").await
    };
    until("the token to expire", async || code().await != 200).await;
    assert_eq!([code().await, code().await], [503, 503]);
    browser.click("Sign out").await;
    until("the session to end", async || code().await == 0).await;
}
