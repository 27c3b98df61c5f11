//! Field selectors.

/// Requirements that an object's fields must all meet. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector(pub Vec<FieldRequirement>);

/// `field=value` or `field!=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldRequirement {
    /// Such as `metadata.name`.
    pub field: String,
    /// What its text is compared with.
    pub value: String,
    /// Whether the two must be equal, or must differ.
    pub equal: bool,
}

impl FieldSelector {
    /// Reads text such as `metadata.name=a,spec.colour!=red`. A backslash escapes `,`, `=` and itself.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut escaped = false;
        let terms = text.split(|c| {
            let separates = c == ',' && !escaped;
            escaped = c == '\\' && !escaped;
            separates
        });
        let requirements: Result<_, _> = terms.filter(|term| !term.is_empty()).map(requirement).collect();
        requirements.map(Self).map_err(|cause| format!("invalid field selector {text:?}: {cause}"))
    }

    /// The value that `field` must have, if the selector fixes one.
    pub fn exact(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|term| term.equal && term.field == field).map(|term| term.value.as_str())
    }
}

impl FieldRequirement {
    /// Whether a field with this text meets it.
    pub fn accepts(&self, found: &str) -> bool {
        (found == self.value) == self.equal
    }
}

fn requirement(term: &str) -> Result<FieldRequirement, String> {
    let (left, right) = term.split_once('=').ok_or_else(|| format!("{term:?} has no =, == or !="))?;
    let (field, equal, escaped) = match left.strip_suffix('!') {
        Some(field) => (field, false, right),
        None => (left, true, right.strip_prefix('=').unwrap_or(right)),
    };
    let mut value = String::new();
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        value.push(match character {
            '=' => return Err(format!("the '=' in {escaped:?} needs a backslash")),
            '\\' => characters
                .next()
                .filter(|next| matches!(next, '\\' | ',' | '='))
                .ok_or_else(|| format!("{escaped:?} has a backslash that escapes nothing"))?,
            other => other,
        });
    }
    Ok(FieldRequirement { field: field.into(), value, equal })
}
