//! What every request to a server shares: when to try again, when to give up, and where a secret may go.
//!
//! There are two clients. [`Http`] is for the services that have no SDK here, and the AWS SDK has its own, which a
//! [`Guard`] holds to the same limits. Both make one attempt, and [`with_retries`] is the only loop around them.

mod address;
mod certificates;
mod clock;
mod fault;
mod http;
mod limits;
mod pages;
mod retry;
mod sdk;
mod webhook;

pub use address::{encoded, is_loopback, is_private, private_address, web_address};
pub use certificates::CaBundle;
pub use fault::{NetFault, Retry};
pub use http::{Http, HttpAnswer, Incoming, Request};
pub use limits::Network;
pub use pages::Pages;
pub use retry::{Retriable, with_retries};
pub use sdk::{Guard, broken_transfer, retry_after_of};
pub use webhook::Webhook;
