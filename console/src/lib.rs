//! The web console, which the gateway serves at `/console`.
//!
//! Pages are rendered here, with maud, which escapes all text. The console has no rights of its own: it is a user of the
//! client library, whose requests enter the gateway's pipeline with the visitor's token. [`Host`] is all else that it
//! needs of the gateway. Start reading at [`Console::serve`]. Each module imports only modules that stand below it.
//!
//! | Module | Job |
//! |---|---|
//! | `serve` | The steps of a request |
//! | `routes` | Which page a URL means |
//! | `pages` | One module for each page, which reads, writes and renders |
//! | `sign_in` | The three ways in, and the way out |
//! | `view` | A visit to one cluster or fleet: its kinds, and what the visitor may do there |
//! | `visit` | One request of somebody who is signed in |
//! | `html` | The layout, and the parts that pages share |
//! | `session` | Cookies, and the sessions behind them |
//! | `transport`, `turns` | What one page and one visitor may take |
//! | `request`, `response` | Forms and the check of their origin; headers and assets |
//! | `registered` | A cluster as the gateway has registered it |
//! | `host` | What the gateway provides |
//! | `links` | The console's URLs |
//! | `failure`, `digest` | Small helpers |

mod digest;
mod failure;
mod host;
mod html;
mod links;
mod pages;
mod registered;
mod request;
mod response;
mod routes;
mod serve;
mod session;
mod sign_in;
mod transport;
mod turns;
mod view;
mod visit;

pub use self::host::{Caller, Host, Listable, SessionKey};
pub use self::links::{Place, ROOT};
pub use self::serve::Console;
pub use self::session::remove_cookies;
