//! Retries, the breaker, keys and quotas, over the hours and weeks that they really take.

use hookweir_core::time::{DAY, HOUR, MINUTE, SECOND};
use hookweir_engine::{
    catalog::{AccountChange, Caller, Plan},
    row::Status,
};

use crate::app::App;

const URL: &str = "https://example.com/a";
const ONE_ROUTE: &str = "routes: { r: { source: { dedupe: id }, branches: [{ to: [https://example.com/a] }] } }";

#[tokio::test]
async fn five_attempts_grow_apart_and_end_as_failed() {
    let app = App::new(ONE_ROUTE).await;
    app.answer(URL, 403, None);
    let id = app.post("r", "{}").await;
    for planned in [SECOND * 30, MINUTE * 4, MINUTE * 30, HOUR * 4] {
        let wait = app.event(id).await.deliveries[0].next_attempt_at.unwrap().since(app.engine.now());
        assert!((planned..=planned.mul_f64(1.2)).contains(&wait), "{wait:?} for {planned:?}");
        app.pass(wait).await;
    }
    let event = app.event(id).await;
    assert_eq!(event.event.status, Status::Failed);
    assert_eq!(
        event.deliveries[0]
            .attempts
            .iter()
            .map(|attempt| (attempt.number, attempt.status.unwrap(), &*attempt.reply))
            .collect::<Vec<_>>(),
        [1, 2, 3, 4, 5].map(|number| (number, 403, "reply"))
    );
}

#[tokio::test]
async fn retry_after_lengthens_a_wait_up_to_four_hours() {
    for (header, least, most) in [
        ("600", 600, 600),
        ("1", 30, 36),
        ("Wed, 10 Mar 2027 13:00:00 GMT", 3_600, 3_600),
        ("99999999", 14_400, 14_400),
        ("soon", 30, 36),
    ] {
        let app = App::new(ONE_ROUTE).await;
        app.answer(URL, 429, Some(header));
        let id = app.post("r", "{}").await;
        let wait = app.event(id).await.deliveries[0].next_attempt_at.unwrap().since(app.engine.now());
        assert!((least..=most).contains(&wait.as_secs()), "{wait:?} for {header}");
    }
}

async fn with_open_breaker(events: usize) -> (App, Vec<hookweir_core::id::EventId>) {
    let (app, mut ids) = (App::new(ONE_ROUTE).await, Vec::new());
    app.answer(URL, 503, None);
    for number in 0..events {
        ids.push(app.post("r", &format!(r#"{{"id":{number}}}"#)).await);
    }
    (app, ids)
}

#[tokio::test]
async fn a_destination_that_is_down_for_a_weekend_loses_nothing() {
    let (app, ids) = with_open_breaker(30).await;
    app.pass_in_steps(MINUTE * 20, 200).await;
    for id in &ids {
        assert_eq!(app.status(*id).await, Status::Held);
    }
    let app = app.restart(|_| {}).await;
    app.answer(URL, 200, None);
    app.pass(MINUTE * 5).await;
    assert!((1..=5).contains(&app.delivered().len()), "the backlog starts gently: {:?}", app.delivered());
    app.pass_in_steps(SECOND, 5).await;
    assert_eq!(app.delivered().len(), ids.len());
}

#[tokio::test]
async fn probes_slow_from_five_seconds_to_five_minutes() {
    let (app, _) = with_open_breaker(11).await;
    for expected in [5, 10, 20, 40, 80, 160, 300, 300] {
        let wait = app.engine.connections(&app.caller).await.unwrap()[0].next_probe_at.unwrap().since(app.engine.now());
        assert_eq!(wait.as_secs(), expected);
        app.pass(wait).await;
    }
}

#[tokio::test]
async fn the_breaker_gives_up_after_seven_days_and_a_pause_never_does() {
    let (app, ids) = with_open_breaker(12).await;
    app.apply(
        "{ connections: { b: { url: https://example.com/b } }, routes: { paused: { branches: [{ to: [b] }] } } }",
    )
    .await;
    app.engine.pause_connection(&app.caller, "b", true).await.unwrap();
    let paused = app.post("paused", "{}").await;
    app.pass_in_steps(HOUR, 7 * 24 - 1).await;
    assert_eq!(app.status(ids[11]).await, Status::Held);
    app.pass_in_steps(HOUR, 3).await;
    for id in ids {
        assert_eq!(app.event(id).await.event.reason.unwrap(), "the destination was down for 7 days");
    }
    assert_eq!(app.status(paused).await, Status::Held);
}

#[tokio::test]
async fn an_idempotency_key_lasts_a_day_and_a_delivery_id_a_week() {
    let app = App::new(ONE_ROUTE).await;
    let keyed = async || app.post_with("r", &[("idempotency-key", "k")], "{}").await;
    let (first, _) = (keyed().await, app.post("r", r#"{"id":1}"#).await);
    app.pass(DAY - SECOND).await;
    assert_eq!(keyed().await, first);
    app.pass(SECOND * 2).await;
    assert_ne!(keyed().await, first);
    app.pass(DAY * 6 - SECOND * 2).await;
    assert_eq!(app.status(app.post("r", r#"{"id":1}"#).await).await, Status::Duplicate);
    app.pass(SECOND * 2).await;
    assert_eq!(app.status(app.post("r", r#"{"id":1}"#).await).await, Status::Delivered);
}

#[tokio::test]
async fn a_key_that_never_goes_quiet_still_delivers() {
    let app =
        App::new("routes: { r: { coalesce: { key: k, window: 5s }, branches: [{ to: [https://example.com/a] }] } }")
            .await;
    for number in 0..9 {
        app.post("r", &format!(r#"{{"k":1,"n":{number}}}"#)).await;
        app.pass(SECOND * 2).await;
    }
    assert_eq!(app.delivered(), [2, 5, 8].map(|number| format!(r#"{{"k":1,"n":{number}}}"#)));
}

async fn on_a_plan_of(monthly_quota: u32) -> App {
    let mut app = App::new("{}").await;
    app.engine
        .put_plan(&app.caller, "small", Plan { monthly_quota: Some(monthly_quota), ..Plan::default() })
        .await
        .unwrap();
    let account = app
        .engine
        .create_account(
            &app.caller,
            "shop".parse().unwrap(),
            AccountChange { plan: Some("small".into()), ..<_>::default() },
        )
        .await
        .unwrap();
    app.caller = Caller { account: account.id, ..app.caller };
    app.apply(ONE_ROUTE).await;
    app
}

async fn alerts(app: &App, kind: &str) -> usize {
    app.engine.status(&app.caller).await.alerts.iter().filter(|alert| alert.kind == kind).count()
}

#[tokio::test]
async fn a_new_month_releases_the_oldest_held_events_against_its_quota() {
    let app = on_a_plan_of(2).await;
    for number in 0..7 {
        app.post("r", &number.to_string()).await;
    }
    assert_eq!((app.delivered().len(), alerts(&app, "quota_reached").await), (2, 1));
    // The run on the first of the month is missed, and the next two overlap.
    app.pass(DAY * 25).await;
    futures::try_join!(app.engine.reset_quotas(), app.engine.reset_quotas()).unwrap();
    app.pass(SECOND).await;
    let (mut delivered, usage) = (app.delivered(), app.engine.usage(&app.caller).await.unwrap());
    delivered.sort();
    assert_eq!(delivered, ["0", "1", "2", "3"]);
    assert_eq!((usage.used, usage.held, usage.resets_at.to_string()), (2, 3, "2027-05-01T00:00:00.000Z".into()));
}

#[tokio::test]
async fn unpaid_events_expire_after_a_warning_and_the_rest_go_out_on_payment() {
    let app = on_a_plan_of(100).await;
    let mark = async |unpaid| {
        app.engine.change_account(&app.caller, AccountChange { unpaid: Some(unpaid), ..<_>::default() }).await.unwrap()
    };
    mark(true).await;
    let old = app.post("r", "old").await;
    app.pass(DAY * 24).await;
    let new = app.post("r", "new").await;
    app.chores().await;
    assert_eq!((app.status(old).await, alerts(&app, "hold_expiring").await), (Status::UnpaidHold, 1));
    app.pass(DAY * 6 + SECOND).await;
    app.chores().await;
    mark(false).await;
    app.pass(SECOND).await;
    assert_eq!(
        (app.status(old).await, app.status(new).await, app.delivered()),
        (Status::Expired, Status::Delivered, vec!["new".into()])
    );
}
