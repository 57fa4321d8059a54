//! Keeps a long request's claims alive.
//!
//! A Worker can kill a request without running any of its destructors. So what a request holds, its memory
//! permit and its runs' status, expires unless the request renews it.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Poll, ready};

use super::caller::KeyHolder;
use super::memory::PERMIT_MS;
use super::recorder::Recorder;
use super::runtime::Runtime;

/// A permit outlasts one lost heartbeat.
const HEARTBEAT_MS: u64 = PERMIT_MS * 2 / 5;
/// A body that takes more heartbeats than this to arrive is given up on, since it holds memory.
const UPLOAD_HEARTBEATS: u32 = 2;

/// Runs `work`. A request that holds nothing worth renewing sets no timer.
pub(super) async fn with_heartbeat<T>(
    mut work: Pin<&mut impl Future<Output = T>>,
    runtime: &Runtime,
    caller: &KeyHolder,
    recorder: Option<&Recorder>,
) -> T {
    let mut timer = None;
    let mut beats = 0;
    poll_fn(|context| {
        if let Poll::Ready(output) = work.as_mut().poll(context) {
            return Poll::Ready(output);
        }
        while recorder.is_some() || caller.permit.is_large() {
            let beat = timer.get_or_insert_with(|| runtime.host.clock.sleep(HEARTBEAT_MS));
            ready!(beat.as_mut().poll(context));
            timer = None;
            beats += 1;
            caller.permit.renew();
            if let Some(recorder) = recorder {
                recorder.keep_alive();
            }
            if beats >= UPLOAD_HEARTBEATS && !caller.is_admitted() {
                runtime.cancellation.cancel();
            }
        }
        Poll::Pending
    })
    .await
}
