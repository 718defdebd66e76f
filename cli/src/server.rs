//! The HTTP listener: bounded connections, timeouts for slow senders, and a graceful end.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{Router, body::Body};
use hookweir_inbound::{Inbound, Peer};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tower::ServiceExt;

const MOST_CONNECTIONS: usize = 10_000;
/// For a request's head, and for an idle connection.
const HEAD_TIME: Duration = Duration::from_secs(30);
/// Also the most that a request's head may take.
const BUFFER_BYTES: usize = 128 << 10;
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Serves until `stop`, and then finishes the requests that have begun.
pub(crate) async fn serve(listener: TcpListener, inbound: Arc<Inbound>, rest: Router, stop: impl Future<Output = ()>) {
    let (graceful, places, mut stop) =
        (GracefulShutdown::new(), Arc::new(Semaphore::new(MOST_CONNECTIONS)), std::pin::pin!(stop));
    let app = Arc::new((inbound, rest));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(BUFFER_BYTES);
    loop {
        let (place, accepted) = tokio::select! {
            next = async { (places.clone().acquire_owned().await, listener.accept().await) } => next,
            () = &mut stop => break,
        };
        let Ok((stream, peer)) = accepted.inspect_err(|error| tracing::warn!(%error, "could not accept a connection"))
        else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (app, _) = (app.clone(), stream.set_nodelay(true));
        let service = service_fn(move |request: http::Request<Incoming>| {
            let (app, mut request) = (app.clone(), request.map(Body::new));
            request.extensions_mut().insert(Peer(peer.ip()));
            async move {
                // Webhooks skip the router, whose matching and boxing they have no use for.
                if request.uri().path().starts_with("/in/") {
                    Ok::<_, Infallible>(app.0.receive(request).await)
                } else {
                    app.1.clone().oneshot(request).await
                }
            }
        });
        let connection = graceful.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            let _ = connection.await;
            drop(place);
        });
    }
    drop(listener);
    let _ = tokio::time::timeout(CLOSING_TIME, graceful.shutdown()).await;
}
