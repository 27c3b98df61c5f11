//! Asking a cluster for the objects that its record leaves out, such as Secrets and Pods.

use bcs_model::object::system::{is_system_kind, is_system_object};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;
use jiff::Timestamp;

use super::{Driver, Pages, Recorded, StoredKinds};

impl Recorded {
    /// Whether users can have objects of a kind that are not in the record.
    pub(crate) fn leaves_out(&self, kind: &ResourceInfo) -> bool {
        !self.kinds.covers(kind.plural()) && !is_system_kind(kind)
    }

    /// Whether all that users have put in a namespace is of recorded kinds.
    pub(super) async fn has_all_of_namespace(&self, driver: &dyn Driver, name: &str) -> Result<bool, Status> {
        let StoredKinds { kinds, unavailable } = StoredKinds::of(driver).await?;
        for kind in kinds.iter().filter(|kind| kind.namespaced && self.leaves_out(kind)) {
            let mut pages = Pages::new(driver, kind, Some(name)).of_metadata();
            while let Some(page) = pages.next().await? {
                for object in page.objects(kind) {
                    if !is_system_object(&object?, Timestamp::now()) {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(unavailable.is_empty())
    }
}
