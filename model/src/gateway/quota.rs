//! How much a Mesos-style cluster may store.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::field::FieldError;
use crate::quantity::Quantity;

/// The most that a mesos cluster may store. Writes that would pass it are refused. Reads and deletes still work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Quota {
    /// The size of its objects and of their history. The default is 16Gi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Size>,
    /// The number of its objects. The default is 2000000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<i64>,
}

/// A number of bytes, or a quantity such as 500Mi.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Size {
    /// A number of bytes.
    Bytes(i64),
    /// A quantity such as 500Mi.
    Quantity(String),
}

impl Quota {
    /// The limit on bytes.
    pub fn most_bytes(&self) -> u64 {
        self.bytes.as_ref().and_then(Size::in_bytes).unwrap_or(16 << 30)
    }

    /// The limit on objects.
    pub fn most_objects(&self) -> u64 {
        self.objects.and_then(|objects| objects.try_into().ok()).unwrap_or(2_000_000)
    }

    pub(super) fn validate(&self) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if let Some(size) = &self.bytes
            && size.in_bytes().is_none()
        {
            let why =
                "must be a whole number of bytes that is not negative, or a quantity such as 500Mi or 20Gi";
            errors.push(FieldError::invalid("spec.quota.bytes", serde_json::json!(size), why));
        }
        if let Some(objects @ ..0) = self.objects {
            errors.push(FieldError::invalid(
                "spec.quota.objects",
                objects,
                "must be greater than or equal to 0",
            ));
        }
        errors
    }
}

impl Size {
    /// `None` unless it is a whole number that is not negative. A quantity may end with `B`, as in `1GiB`.
    pub fn in_bytes(&self) -> Option<u64> {
        let text = match self {
            Self::Bytes(bytes) => return (*bytes).try_into().ok(),
            Self::Quantity(text) => text.strip_suffix('B').unwrap_or(text),
        };
        // To Kubernetes `500m` is half a byte and `Gi` is zero. Nobody who writes those means that.
        if !text.starts_with(|first: char| first.is_ascii_digit()) || text.ends_with(['m', 'u', 'n']) {
            return None;
        }
        let bytes: i64 = Quantity::parse(text).ok()?.rounded_up(0).digits_at(0)?.try_into().ok()?;
        bytes.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_a_quantity_of_whole_bytes() {
        let bytes = |text: &str| Size::Quantity(text.into()).in_bytes();
        for (text, expected) in
            [("0", 0), ("512", 512), ("1.5Ki", 1536), ("1GiB", 1 << 30), ("2MB", 2_000_000)]
        {
            assert_eq!(bytes(text), Some(expected), "{text}");
        }
        for text in ["", "Gi", "B", "-1", "500m", "1 GiB", "1gb", "1e30"] {
            assert_eq!(bytes(text), None, "{text}");
        }
    }
}
