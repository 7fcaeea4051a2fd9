//! An `[app.NAME]` table, beside the keys that it shares with a service.

use crate::base::decode::with_defaults;
use crate::base::time::Span;
use serde::Serialize;

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct App {
        pub name: String,
        pub compose: String,
        pub images: Vec<String>,
        pub settle: Span,
        pub deadline: Span,
        /// The engine's API, and its data root.
        pub socket: String,
        pub root: Option<String>,
    }
}
