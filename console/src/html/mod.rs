//! The layout, and the parts that pages share. Nothing here or in a page is marked as already escaped, so all text that
//! comes from objects and users stays text.

mod chart;
mod code;
mod forms;
mod layout;
mod parts;
mod plan;

pub(crate) use self::chart::chart;
pub(crate) use self::code::{check_is_showable, difference, masked, yaml};
pub(crate) use self::forms::{FORM_TOKEN, checkbox, hidden, input, message_field, select};
pub(crate) use self::layout::{Frame, Page, failure_page};
pub(crate) use self::parts::{
    Tone, ago, badge, count, empty, health, labels, moment, notice, object_name, operation, prose, table,
    tabs,
};
pub(crate) use self::plan::{Planned, plan};
