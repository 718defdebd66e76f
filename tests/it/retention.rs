//! What is kept for how long, and that what has gone stays gone.

use std::{fs, path::Path};

use hookweir_core::time::{DAY, MINUTE, SECOND};
use hookweir_engine::{
    Error,
    operate::{EventQuery, JobKind, NewJob},
    row::Status,
};

use crate::app::App;

const CONFIG: &str = "routes:
  r: { branches: [{ to: [https://example.com/a] }] }
  asleep: { status: inactive, branches: [{ to: [https://example.com/a] }] }";

fn lose_database(folder: &Path) {
    for suffix in ["", "-wal", "-shm"] {
        let _ = fs::remove_file(folder.join(format!("hookweir.db{suffix}")));
    }
}

fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| {
        if entry.path().is_dir() { bytes_in(&entry.path()) } else { entry.metadata().unwrap().len() }
    };
    fs::read_dir(folder).unwrap().flatten().map(size).sum()
}

async fn listed(app: &App) -> usize {
    app.engine.events(&app.caller, &EventQuery::default(), None, None, false).await.unwrap().data.len()
}

#[tokio::test]
async fn a_row_lasts_14_days_and_its_payload_30() {
    let app = App::new(CONFIG).await;
    let id = app.post("r", r#"{"type":"a"}"#).await;
    app.pass(DAY * 14 - MINUTE).await;
    app.chores().await;
    assert_eq!((listed(&app).await, app.status(id).await), (1, Status::Delivered));
    app.pass(MINUTE * 2).await;
    app.chores().await;
    assert_eq!((listed(&app).await, app.status(id).await), (0, Status::Archived));
    app.pass(DAY * 16).await;
    app.chores().await;
    assert!(matches!(app.engine.event(&app.caller, id).await, Err(Error::NotFound(_))));
    assert_eq!(app.delivered().len(), 1);
}

#[tokio::test]
async fn an_event_that_is_only_in_the_log_is_replayed_singly_and_in_bulk() {
    let app = App::new(CONFIG).await;
    let (id, _) = (app.post("r", r#"{"who":"ann"}"#).await, app.post("r", r#"{"who":"bo"}"#).await);
    app.pass(DAY * 20).await;
    app.chores().await;
    let filter = EventQuery { q: Some("bo".into()), ..EventQuery::default() };
    assert_eq!(
        app.engine
            .start_job(&app.caller, NewJob { kind: JobKind::Replay, filter, only: None, dry_run: false })
            .await
            .unwrap()
            .total,
        1
    );
    app.pass(SECOND).await;
    app.engine.replay(&app.caller, id, None).await.unwrap();
    app.pass(SECOND).await;
    assert_eq!(app.delivered()[2..], [r#"{"who":"bo"}"#, r#"{"who":"ann"}"#]);
}

#[tokio::test]
async fn pruned_events_do_not_come_back_with_a_rebuilt_database() {
    let app = App::new(CONFIG).await;
    app.post("r", "{}").await;
    app.pass(DAY * 15).await;
    app.chores().await;
    let app = app.restart(lose_database).await;
    app.chores().await;
    assert_eq!((listed(&app).await, app.delivered().len()), (0, 1));
}

#[tokio::test]
async fn space_returns_while_an_open_event_is_kept_however_old() {
    let app = App::new(CONFIG).await;
    let paused = app.post("asleep", "kept").await;
    for _ in 0..40 {
        app.post("r", &"x".repeat(500_000)).await;
    }
    assert!(bytes_in(app.folder.path()) > 20_000_000);
    for _ in 0..3 {
        app.pass(DAY * 31).await;
        app.chores().await;
        assert!(bytes_in(app.folder.path()) < 2_000_000, "{} bytes are left", bytes_in(app.folder.path()));
    }
    let app = app.restart(lose_database).await;
    assert_eq!(app.status(paused).await, Status::Paused);
    app.engine.resume_route(&app.caller, "asleep", false).await.unwrap();
    app.pass(SECOND).await;
    assert_eq!(app.delivered()[40..], ["kept"]);
}

#[tokio::test]
async fn statistics_outlast_the_rows() {
    let app = App::new(CONFIG).await;
    for _ in 0..3 {
        app.post("r", "{}").await;
        app.pass(DAY * 9).await;
        app.chores().await;
    }
    let stats = app.engine.stats(&app.caller).await.unwrap();
    assert_eq!((stats.events, stats.destinations[0].delivered, listed(&app).await), (3, 3, 1));
}

#[tokio::test]
async fn damage_in_the_middle_of_the_log_costs_only_the_record_that_it_hits() {
    let app = App::new(CONFIG).await;
    let ids =
        [app.post("asleep", "first").await, app.post("asleep", "second").await, app.post("asleep", "third").await];
    let damage = |folder: &Path| {
        let path = folder.join("log/events-00000000000000000000.log");
        let mut bytes = fs::read(&path).unwrap();
        let at = bytes.windows(6).position(|window| window == b"second").unwrap();
        bytes[at] ^= 1;
        fs::write(path, bytes).unwrap();
        lose_database(folder);
    };
    let app = app.restart(damage).await;
    app.engine.resume_route(&app.caller, "asleep", false).await.unwrap();
    app.pass(SECOND).await;
    assert_eq!(
        [app.status(ids[0]).await, app.status(ids[1]).await, app.status(ids[2]).await],
        [Status::Delivered, Status::Failed, Status::Delivered]
    );
}
