//! From a request's body and the old object to the object that the caller asks for, with its field owners.

use bcs_model::codec::{self, Decoded};
use bcs_model::field::{FieldError, Path, Problem};
use bcs_model::json::{self, ValueExt};
use bcs_model::options::FieldValidation;
use bcs_model::ownership::{self, Manager};
use bcs_model::resource::{Part, Resource};
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::{meta, patch};
use serde_json::{Value, json};

use super::attempt::Attempt;
use super::input::{Input, PatchType};
use super::request::Operation;
use super::strays::Strays;
use crate::failure;

/// Why a value cannot be taken as an object of its kind.
enum DecodeError {
    /// It has the wrong type, or one of its fields has.
    Unreadable(String),
    /// It has unknown or repeated fields, under `fieldValidation=Strict`.
    Strict(String),
    /// The answer is the same whichever verb brought the value.
    Refused(Status),
}

/// An object of a stand-in definition may have values of the wrong type, and its finalizers must still be removable. So
/// if `object` could not be normalised and differs from the stored one only in its metadata, this gives it the stored
/// content back and returns true.
fn keep_unreadable_content(resource: &Resource, old: Option<&Value>, object: &mut Value) -> bool {
    let Some(old) = old else { return false };
    // The same content is left half normalised in the same way.
    let mut alike = old.clone();
    if resource.strategy.normalise(&mut alike).is_ok() || !json::equal_except(&["metadata"], &alike, object) {
        return false;
    }
    let sent = std::mem::replace(object, old.clone());
    object.put_at(&["metadata"], sent.get("metadata"));
    true
}

impl Attempt<'_> {
    /// The object that a replace, a patch or an edit asks for. `resource` is the request's kind, or `Scale`.
    pub(super) fn edited(
        &mut self,
        resource: &Resource,
        old: Option<&Value>,
        operation: Operation,
    ) -> Result<Value, Status> {
        match operation {
            Operation::Replace(input) => self.replaced(resource, old, input),
            Operation::Patch(input) => self.patched(resource, old, input),
            Operation::Edit(edit) => {
                let mut object = old.ok_or_else(|| self.not_found())?.clone();
                edit(&mut object, self.transaction)?;
                ownership::record_update(resource, old, &mut object, &self.manager());
                Ok(object)
            }
            Operation::Create(_) | Operation::Delete(_) => Err(failure::method_not_allowed()),
        }
    }

    /// The object that a body holding a whole object asks for.
    pub(super) fn replaced(
        &mut self,
        resource: &Resource,
        old: Option<&Value>,
        input: &Input,
    ) -> Result<Value, Status> {
        let Decoded { value: mut object, duplicates } = input.object(self.has_built_in_body())?;
        self.check_api_version(&object)?;
        let strays = Strays { json: input.as_json(), duplicates, ..Strays::default() };
        self.decode(resource, old, &mut object, strays).map_err(|error| match error {
            DecodeError::Refused(status) => status,
            DecodeError::Unreadable(why) | DecodeError::Strict(why) => {
                let kind = &resource.info.names.kind;
                let version = &resource.info.version;
                Status::bad_request(format!(
                    "{kind} in version {version:?} cannot be handled as a {kind}: {why}"
                ))
            }
        })?;
        self.check_identity(&mut object)?;
        match old {
            // A uid in the body is a precondition.
            Some(old) if !object.uid().is_empty() && object.uid() != old.uid() => {
                return Err(self.precondition_failed("UID", object.uid(), old.uid()));
            }
            Some(_) => {}
            // A new object is not being deleted, and its creator does not own the fields that would say so.
            None => {
                object.remove_at(&["metadata", "deletionTimestamp"]);
                object.remove_at(&["metadata", "deletionGracePeriodSeconds"]);
            }
        }
        ownership::record_update(resource, old, &mut object, &self.manager());
        Ok(object)
    }

    /// A whole custom object must state the URL's version. One that lacks its kind too is refused for that.
    fn check_api_version(&self, object: &Value) -> Result<(), Status> {
        let given = object.str_at(&["apiVersion"]);
        let wanted = &self.kind.api_version;
        if self.has_built_in_body() || given == wanted || object.str_at(&["kind"]).is_empty() {
            return Ok(());
        }
        Err(Status::bad_request(format!(
            "the API version in the data ({given}) does not match the expected API version ({wanted})"
        )))
    }

    /// The object that a patch of any type asks for.
    fn patched(&mut self, resource: &Resource, old: Option<&Value>, input: &Input) -> Result<Value, Status> {
        // Only an apply to the object itself can do without an old object.
        let patch_type = input.patch_type(self.kind.is_built_in())?;
        self.is_apply = patch_type == PatchType::Apply;
        if old.is_none() && !(self.is_apply && self.part == Part::Main) {
            return Err(self.not_found());
        }

        let Decoded { value: patch, duplicates } = input.patch()?;
        let mut object = self.apply_patch(resource, old, patch_type, &patch)?;

        // A patch can make anything of an object, so the result is checked as a body would be.
        if codec::depth(&object) > codec::MAX_DEPTH + codec::MANAGED_FIELDS_DEPTH {
            return Err(Status::bad_request(format!(
                "the patched object nests more than {} deep",
                codec::MAX_DEPTH
            )));
        }
        let given = object.str_at(&["apiVersion"]);
        let wanted = &self.kind.api_version;
        if !self.has_built_in_body() && !given.is_empty() && given != wanted {
            let error = FieldError::invalid("apiVersion", given, format!("must be {wanted}"));
            return Err(Status::invalid(resource.info.kind(), self.name(), &[error]));
        }
        let mut strays = Strays { duplicates, ..Strays::default() };
        if patch_type == PatchType::Json {
            strays.prefix = "json patch ";
            strays.unknown_in_patch.extend(patch::unknown_members(&patch));
        }
        self.decode(resource, old, &mut object, strays).map_err(|error| self.refusal_of_patch(error))?;
        self.check_identity(&mut object)?;

        // An apply has recorded its field owners already.
        if !self.is_apply {
            ownership::record_update(resource, old, &mut object, &self.manager());
        }
        Ok(object)
    }

    fn apply_patch(
        &self,
        resource: &Resource,
        old: Option<&Value>,
        patch_type: PatchType,
        patch: &Value,
    ) -> Result<Value, Status> {
        let copy = || old.cloned().unwrap_or_default();
        match patch_type {
            PatchType::Apply => {
                ownership::apply(resource, old, patch, &self.manager(), self.request.options.force)
            }
            PatchType::Json => {
                let mut object = copy();
                patch::json(&mut object, patch)?;
                Ok(object)
            }
            PatchType::Strategic => {
                let mut object = copy();
                patch::strategic(&resource.schema, &mut object, patch)?;
                Ok(object)
            }
            PatchType::Merge if !patch.is_object() => {
                Err(Status::bad_request("a merge patch must be a JSON object"))
            }
            PatchType::Merge => {
                let mut object = copy();
                patch::merge(&mut object, patch);
                Ok(object)
            }
        }
    }

    fn refusal_of_patch(&self, error: DecodeError) -> Status {
        match error {
            DecodeError::Refused(status) => status,
            DecodeError::Strict(why) if self.is_apply => Status::bad_request(why),
            // Kubernetes gives no reason for an apply that does not fit its kind.
            DecodeError::Unreadable(why) if self.is_apply => Status::new(Reason::Unknown, why),
            DecodeError::Unreadable(why) | DecodeError::Strict(why) => {
                let error = FieldError::new(Problem::Invalid, "patch", why);
                Status::invalid(Qualified { group: "", name: "" }, "", &[error])
            }
        }
    }

    /// Whether the body is of a built-in kind. A `Scale` is, even if it belongs to a custom object.
    fn has_built_in_body(&self) -> bool {
        self.kind.is_built_in() || self.part.own_kind().is_some()
    }

    fn manager(&self) -> Manager<'_> {
        Manager { name: self.request.options.manager, part: self.part, now: self.now }
    }

    /// Makes a value an object of `resource`: typed, pruned and defaulted.
    /// `strays` are the unknown and repeated fields that decoding the body has already found.
    fn decode(
        &mut self,
        resource: &Resource,
        old: Option<&Value>,
        object: &mut Value,
        strays: Strays,
    ) -> Result<(), DecodeError> {
        self.check_type(resource, object)?;
        codec::check_keys(object).map_err(DecodeError::Unreadable)?;

        // The metadata is the same for all kinds. The rest is up to the kind's strategy.
        let metadata = object.make_object().entry("metadata").or_insert(Value::Null);
        // An empty list clears a built-in kind's owners, as one empty entry clears those of any kind.
        if let Some(Value::Array(entries)) = metadata.get_mut("managedFields")
            && entries.is_empty()
            && self.kind.is_built_in()
        {
            entries.push(json!({}));
        }
        let mut unknown = meta::coerce(metadata, &Path::new("metadata")).map_err(DecodeError::Unreadable)?;
        if self.is_apply {
            resource.strategy.default_applied(object).map_err(DecodeError::Unreadable)?;
        } else {
            match resource.strategy.normalise(object) {
                Ok(dropped) => unknown.extend(dropped),
                Err(_) if self.kind.is_built_in() && keep_unreadable_content(resource, old, object) => {}
                Err(why) => return Err(DecodeError::Unreadable(why)),
            }
        }

        // `fieldValidation` decides what the caller is told of the fields that were dropped.
        let strays = strays.messages(unknown, self.has_built_in_body());
        match self.hooks.field_validation(self.request.options.validation) {
            FieldValidation::Warn => self.warnings.extend(strays),
            FieldValidation::Strict if !strays.is_empty() => {
                return Err(DecodeError::Strict(format!("strict decoding error: {}", strays.join(", "))));
            }
            FieldValidation::Strict | FieldValidation::Ignore => {}
        }
        Ok(())
    }

    /// A built-in kind may leave its type to the URL. A custom kind may not.
    fn check_type(&self, resource: &Resource, object: &mut Value) -> Result<(), DecodeError> {
        let Value::Object(fields) = object else {
            return Err(DecodeError::Unreadable("it is not an object".into()));
        };
        let implied = self.has_built_in_body();
        let info = &resource.info;
        for (name, wanted) in [("apiVersion", &info.api_version()), ("kind", &info.names.kind)] {
            let Some(given) = fields.get(name).filter(|given| !given.is_null() && *given != "") else {
                if !implied {
                    return Err(DecodeError::Unreadable(format!("Object '{name}' is missing")));
                }
                fields.insert(name.into(), wanted.as_str().into());
                continue;
            };
            if given == wanted {
                continue;
            }
            // Kubernetes reports a custom object's wrong kind as a failed validation.
            if name == "kind" && given.is_string() && !implied {
                let error = FieldError::invalid("kind", given.clone(), format!("must be {wanted}"));
                let kind = Qualified { group: &info.group, name: given.str_at(&[]) };
                let name = fields.get("metadata").map_or("", |metadata| metadata.str_at(&["name"]));
                return Err(DecodeError::Refused(Status::invalid(kind, name, &[error])));
            }
            return Err(DecodeError::Unreadable(format!("its {name} is {given}, not {wanted:?}")));
        }
        Ok(())
    }

    /// The object must be the one that the URL names. Its namespace may be left to the URL.
    pub(super) fn check_identity(&self, object: &mut Value) -> Result<(), Status> {
        let target = self.request.target;
        if let Some(namespace) = &target.namespace {
            let given = object.namespace();
            if given.is_empty() {
                object.set_at(&["metadata", "namespace"], namespace.as_str());
            } else if given != namespace {
                return Err(Status::bad_request(
                    "the namespace of the provided object does not match the namespace sent on the request",
                ));
            }
        } else {
            object.remove_at(&["metadata", "namespace"]);
        }
        if let Some(name) = &target.name
            && name != object.name()
        {
            if object.name().is_empty() {
                return Err(Status::bad_request(format!(
                    "the name of the object ({name} based on URL) was undeterminable: name must be provided"
                )));
            }
            return Err(Status::bad_request(format!(
                "the name of the object ({}) does not match the name on the URL ({name})",
                object.name()
            )));
        }
        Ok(())
    }
}
