//! Holds the AWS SDK's answers to the same limits as all others. By itself it reads a body of any size, for any time.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::interceptors::BeforeDeserializationInterceptorContextMut;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::{BoxError, ConnectorError};
use aws_sdk_s3::primitives::SdkBody;
use http_body::{Body, Frame};
use tokio::time::{Sleep, sleep_until};

use super::clock::{ServerClock, retry_after};
use super::fault::NetFault;
use super::limits::{AnswerSize, Meter};

/// An interceptor for any of the SDK's clients.
#[derive(Clone, Debug)]
pub struct Guard {
    service: &'static str,
    timeout: Duration,
    content: AnswerSize,
    pub clock: Arc<ServerClock>,
}

impl Guard {
    pub fn new(service: &'static str, timeout: Duration) -> Self {
        Self { service, timeout, content: AnswerSize::Document, clock: Arc::default() }
    }

    /// For a body that the caller reads, and stops reading by itself.
    pub fn for_download(service: &'static str, timeout: Duration) -> Self {
        Self { content: AnswerSize::Download, ..Self::new(service, timeout) }
    }
}

impl Intercept for Guard {
    fn name(&self) -> &'static str {
        "Guard"
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let response = context.response_mut();
        self.clock.note(response.headers().get("date"));
        let content = if response.status().is_success() { self.content } else { AnswerSize::Document };
        let meter = Meter::start(self.service, self.timeout, content);
        let alarm = Box::pin(sleep_until(meter.deadline().into()));
        let body = MeteredBody { service: self.service, body: Box::pin(response.take_body()), meter, alarm };
        *response.body_mut() = SdkBody::from_body_1_x(body);
        Ok(())
    }
}

struct MeteredBody {
    service: &'static str,
    body: Pin<Box<SdkBody>>,
    meter: Meter,
    alarm: Pin<Box<Sleep>>,
}

impl Body for MeteredBody {
    type Data = <SdkBody as Body>::Data;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, BoxError>>> {
        let polled = self.body.as_mut().poll_frame(context);
        match &polled {
            Poll::Ready(Some(Ok(frame))) => {
                self.meter.count(frame.data_ref().map_or(0, |data| data.len()), Instant::now())?;
            }
            Poll::Ready(_) => {}
            Poll::Pending => {
                let deadline = self.meter.deadline();
                self.alarm.as_mut().reset(deadline.into());
                if self.alarm.as_mut().poll(context).is_ready() {
                    return Poll::Ready(Some(Err(NetFault::stalled(self.service).into())));
                }
            }
        }
        polled
    }
}

/// The limit that an answer broke, if that is what the SDK's error comes from.
pub fn broken_transfer(service: &str, error: &(dyn Error + 'static)) -> Option<NetFault> {
    for cause in std::iter::successors(Some(error), |error| (*error).source()) {
        if let Some(fault) = cause.downcast_ref::<NetFault>() {
            return Some(fault.clone());
        }
        if cause.downcast_ref::<ConnectorError>().is_some_and(ConnectorError::is_timeout) {
            return Some(NetFault::stalled(service));
        }
    }
    None
}

pub fn retry_after_of(response: &HttpResponse) -> Option<Duration> {
    retry_after(response.headers().get("retry-after"), response.headers().get("date"))
}
