//! Schedules and system events, on a clock that the tests move. It starts on Wednesday 2027-03-10 at 12:00 UTC.

use hookweir_core::time::{DAY, HOUR, MINUTE, SECOND};
use serde_json::Value;

use crate::app::App;

async fn scheduled(schedule: &str) -> App {
    App::new(&format!(
        "routes: {{ r: {{ source: {{ schedule: {schedule} }}, branches: [{{ to: 'https://a.test/' }}] }} }}"
    ))
    .await
}

/// Three schedulers at once, after `span`.
async fn tick_after(app: &App, span: std::time::Duration) {
    app.pass(span).await;
    futures::future::try_join_all([(); 3].map(|()| app.engine.tick())).await.unwrap();
    app.pass(Default::default()).await;
}

fn field(app: &App, name: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    app.delivered().iter().map(|body| text(&serde_json::from_str::<Value>(body).unwrap()[name])).collect()
}

fn ticks(app: &App) -> Vec<String> {
    let mut ticks: Vec<_> = field(app, "scheduled_at").iter().map(|time| time[5..16].to_owned()).collect();
    ticks.sort();
    ticks
}

#[tokio::test]
async fn each_tick_fires_once_however_many_schedulers_overlap_and_across_a_rebuild() {
    let app = scheduled("{ cron: '*/2 * * * *' }").await;
    for _ in 0..9 {
        tick_after(&app, SECOND * 30).await;
    }
    let app = app.restart(|folder| std::fs::remove_file(folder.join("hookweir.db")).unwrap()).await;
    tick_after(&app, SECOND).await;
    assert_eq!(ticks(&app), ["03-10T12:02", "03-10T12:04"]);
}

#[tokio::test]
async fn recent_missed_ticks_all_fire_and_of_older_ones_the_latest() {
    let app = scheduled("{ cron: '*/5 * * * *' }").await;
    tick_after(&app, HOUR * 3 + MINUTE).await;
    assert_eq!(ticks(&app), ["03-10T14:50", "03-10T14:55", "03-10T15:00"]);
    let app = scheduled("{ cron: '0 3 * * *' }").await;
    tick_after(&app, DAY * 3).await;
    assert_eq!(ticks(&app), ["03-13T03:00"]);
}

#[tokio::test]
async fn a_daily_time_fires_once_on_the_days_that_skip_and_repeat_it() {
    // New York skips 02:00 to 03:00 on 14 March, and has 01:00 to 02:00 twice on 7 November.
    for (cron, days, expected) in [
        ("30 2 * * *", 2, ["03-13T07:30", "03-14T07:00", "03-15T06:30"]),
        ("30 1 * * *", 240, ["11-06T05:30", "11-07T05:30", "11-08T06:30"]),
    ] {
        let app = scheduled(&format!("{{ cron: '{cron}', time_zone: America/New_York }}")).await;
        app.pass(DAY * days + HOUR * 18 + MINUTE * 30).await;
        for _ in 0..2 * 48 + 4 {
            tick_after(&app, MINUTE * 30).await;
        }
        let ticks = ticks(&app);
        assert_eq!(ticks[ticks.len() - 3..], expected, "{ticks:?}");
    }
}

#[tokio::test]
async fn a_changed_schedule_fires_no_earlier_tick_and_a_changed_branch_loses_none() {
    let route = |cron: &str, host: &str| {
        format!(
            "routes: {{ r: {{ source: {{ schedule: {{ cron: '{cron}' }} }}, branches: [{{ to: 'https://{host}/' }}] }} }}"
        )
    };
    let app = App::new(&route("0 3 * * *", "a.test")).await;
    app.pass(HOUR + MINUTE * 5).await;
    app.apply(&route("0 * * * *", "a.test")).await;
    tick_after(&app, MINUTE).await;
    app.pass(MINUTE * 54 + SECOND).await;
    app.apply(&route("0 * * * *", "b.test")).await;
    tick_after(&app, SECOND).await;
    assert_eq!(ticks(&app), ["03-10T14:00"]);
}

const ALERTED: &str = "
alerts: ops
connections:
  ops: { url: 'https://ops.test/', retry: { attempts: 1 } }
  crm: { url: 'https://crm.test/', retry: { attempts: 1 } }
routes: { r: { branches: [{ to: crm }] } }";

#[tokio::test]
async fn a_burst_of_failures_is_one_alert_at_once_and_one_for_the_rest() {
    let app = App::new(ALERTED).await;
    app.answer("https://crm.test/", 403, None);
    for _ in 0..30 {
        app.post("r", "{}").await;
    }
    tick_after(&app, MINUTE * 4).await;
    assert_eq!(field(&app, "count"), ["1"]);
    tick_after(&app, MINUTE).await;
    tick_after(&app, HOUR).await;
    assert_eq!(field(&app, "count"), ["1", "29"]);
    assert_eq!(field(&app, "destination"), ["crm", "crm"]);
}

#[tokio::test]
async fn an_alert_that_fails_raises_no_other() {
    let app = App::new(ALERTED).await;
    app.answer("https://crm.test/", 403, None);
    app.answer("https://ops.test/", 403, None);
    app.post("r", "{}").await;
    app.answer("https://ops.test/", 200, None);
    tick_after(&app, HOUR).await;
    assert_eq!(app.delivered(), [""; 0]);
}

#[tokio::test]
async fn a_breakers_hold_is_announced_a_day_before_it_ends() {
    let app = App::new(ALERTED).await;
    app.answer("https://crm.test/", 503, None);
    for _ in 0..11 {
        app.post("r", "{}").await;
    }
    tick_after(&app, DAY * 5).await;
    let warnings = || field(&app, "type").iter().filter(|kind| *kind == "hold_expiring").count();
    assert_eq!(warnings(), 0);
    tick_after(&app, DAY + HOUR).await;
    tick_after(&app, HOUR).await;
    assert_eq!(warnings(), 1);
}

#[tokio::test]
async fn the_backlog_is_read_every_five_minutes() {
    let app = App::new(
        "
connections: { slow: { url: 'https://slow.test/', delay: 1h } }
routes:
  r: { branches: [{ to: slow }] }
  watch:
    source: { system: backlog }
    branches: [{ when: { path: backlog, op: greater_than, value: 2 }, to: 'https://ops.test/' }]",
    )
    .await;
    for _ in 0..11 {
        tick_after(&app, MINUTE).await;
        app.post("r", "{}").await;
    }
    assert_eq!(field(&app, "backlog"), ["4", "9"]);
}
