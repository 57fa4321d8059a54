//! Reading a request's body, within its limit.

use std::future::poll_fn;

use super::access::Permissions;
use super::error_response::ErrorResponse;
use super::exchange::Incoming;
use crate::chat::Error;
use crate::host::Cancellation;

pub(super) async fn read_body(
    request: &mut dyn Incoming,
    max_bytes: usize,
    permissions: &dyn Permissions,
    cancellation: &Cancellation,
) -> Result<Vec<u8>, ErrorResponse> {
    let make_room = |bytes: usize| {
        if bytes <= max_bytes {
            return permissions.make_room(bytes);
        }
        Err(ErrorResponse::new(
            413,
            "request_too_large",
            format!("the request is over the limit of {max_bytes} bytes"),
        ))
    };
    let content_length = request.header("content-length").and_then(|length| length.parse::<u64>().ok());
    let declared = content_length.map_or(0, |length| usize::try_from(length).unwrap_or(usize::MAX));
    make_room(declared)?;
    request.expect_whole(max_bytes);
    let mut body = Vec::new();
    loop {
        let chunk = poll_fn(|context| request.poll_chunk(context, &mut body));
        match until_cancelled(cancellation, chunk).await? {
            Ok(true) if body.len() > declared => make_room(body.len())?,
            Ok(true) => {}
            Ok(false) => return Ok(body),
            Err(why) => {
                return Err(Error::invalid(format!("the request's body could not be read: {why}")).into());
            }
        }
    }
}

/// The output of `work`, or the reason for which the request was cancelled first.
pub(super) async fn until_cancelled<T>(
    cancellation: &Cancellation,
    work: impl Future<Output = T>,
) -> Result<T, Error> {
    let output = cancellation.or_cancelled(work).await;
    output.ok_or_else(|| cancellation.reason().cloned().unwrap_or_else(Error::cancelled))
}
