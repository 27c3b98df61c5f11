# The messages that a Mesos-style cluster words differently from Kubernetes. docs/compatibility.md lists the classes.
#
# A pair of messages that differ takes the first entry whose two templates match them whole. In a template, … stands
# for any text, and %name% for text that must be the same in both. `count` is how many recorded messages take the
# entry, and the test fails if it is wrong.

- class: CEL rule shown as a Go struct
  why: >-
    Kubernetes shows the whole rule as a Go struct. Ours shows its expression. The explanation is compared.
  messages:
    - kubernetes: 'Invalid value: {"Rule":…}: %why%'
      ours: 'Invalid value: "…": %why%'
      count: 57

- class: CEL compiler
  why: >-
    The words, the column or the number of errors are those of cel-go and its parser generator.
  messages:
    - kubernetes: 'Invalid value: {"Rule":…}: %stage%compilation failed: ERROR: <input>:%place%: Syntax error: …'
      ours: 'Invalid value: "…": %stage%compilation failed: ERROR: <input>:%place%: Syntax error: …'
      count: 9
    - kubernetes: 'Invalid value: %rule%: compilation failed: ERROR: <input>:%place%: Syntax error: …'
      ours: 'Invalid value: %rule%: compilation failed: ERROR: <input>:%place%: Syntax error: …'
      count: 1
    - kubernetes: "Invalid value: {\"Rule\":…}: compilation failed: ERROR: <input>:%first%\nERROR: …"
      ours: 'Invalid value: "…": compilation failed: ERROR: <input>:%first%'
      count: 5
    - kubernetes: 'Invalid value: {"Rule":…}: compilation failed: ERROR: <input>:1:…: error during formatting: %why% was given …'
      ours: 'Invalid value: "…": compilation failed: ERROR: <input>:1:…: error during formatting: %why% was given …'
      count: 4
    - kubernetes: "Invalid value: {\"Rule\":…}: compilation failed: ERROR: <input>:%why% applied to '…selfType<number>…'\n%source%"
      ours: "Invalid value: \"…\": compilation failed: ERROR: <input>:%why% applied to '…object…'\n%source%"
      count: 4
    - kubernetes: "Invalid value: {\"Rule\":…}: compilation failed: ERROR: <input>:1:…: …\n | %source%\n…"
      ours: "Invalid value: \"…\": compilation failed: ERROR: <input>:1:…: …\n | %source%\n…"
      count: 5
    - kubernetes: 'Invalid value: "integer": rule compile error: %why%'
      ours: 'Invalid value: "integer": rule compile error: %why% evaluating rule: …'
      count: 1
    - kubernetes: 'Invalid value: "integer": rule compiler initialization error: …'
      ours: 'Invalid value: "integer": rule compile error: the elements of an int-or-string have no type evaluating rule: …'
      count: 2

- class: CEL function
  why: >-
    A failing CEL function quotes the Go library that parsed its argument. The rule is compared.
  messages:
    - kubernetes: 'Invalid value: "object": URL parse error %why%: invalid URI for request evaluating rule: %rule%'
      ours: 'Invalid value: "object": URL parse error %why% evaluating rule: %rule%'
      count: 1
    - kubernetes: 'Invalid value: "object": IP Address %why%: ParseAddr(…): unable to parse IP evaluating rule: %rule%'
      ours: 'Invalid value: "object": IP Address %why% evaluating rule: %rule%'
      count: 2
    - kubernetes: 'Invalid value: "object": network address parse error …: netip.ParsePrefix(%text%): no ''/'' evaluating rule: %rule%'
      ours: 'Invalid value: "object": network address parse error during conversion from string: %text% evaluating rule: %rule%'
      count: 1
    - kubernetes: 'Invalid value: "object": No Major.Minor.Patch elements found evaluating rule: %rule%'
      ours: 'Invalid value: "object": "…" is not a semantic version evaluating rule: %rule%'
      count: 1
    - kubernetes: 'Invalid value: "object": ''no such overload'': … for rule: %rule%'
      ours: 'Invalid value: "object": IP Address "…" parse error during conversion from string evaluating rule: %rule%'
      count: 1
    - kubernetes: 'Invalid value: "string": Invalid byte formatted string %text%: illegal base64 data at … evaluating rule: %rule%'
      ours: 'Invalid value: "string": Invalid byte formatted string %text% evaluating rule: %rule%'
      count: 1

- class: Go value
  why: >-
    Kubernetes prints a Go struct, map or type, or a diff of two structs. Ours shows JSON, or leaves the value out.
  messages:
    - kubernetes: 'Invalid value: {"ID":…}: only […] fields are allowed %where%'
      ours: 'Invalid value: … is not allowed %where%'
      count: 3
    - kubernetes: 'Invalid value: {…}: %why%'
      ours: 'Invalid value: {…}: %why%'
      count: 7
    - kubernetes: 'Invalid value: […]: %why%'
      ours: 'Invalid value: …: %why%'
      count: 5
    - kubernetes: "Invalid value: \"a\u00a0b\": %why%"
      ours: 'Invalid value: "a\u00a0b": %why%'
      count: 1
    - kubernetes: 'Unsupported value: {…}: %why%'
      ours: 'Unsupported value: "…": %why%'
      count: 2
    - kubernetes: 'Duplicate value: {"Name":…}'
      ours: 'Duplicate value: {"port":…}'
      count: 1
    - kubernetes: "Forbidden: %why%\n@@ …"
      ours: 'Forbidden: %why%'
      count: 4
    - kubernetes: 'failed to create typed patch object %why%, got &…'
      ours: 'failed to create typed patch object %why%, got …'
      count: 4
    - kubernetes: 'Invalid value: …: %path% accessor error: … expected int64'
      ours: 'Invalid value: …: should be a non-negative integer'
      count: 3
    - kubernetes: 'Invalid value: …: %path% accessor error: … expected string'
      ours: 'Invalid value: …: must be a string'
      count: 2
    - kubernetes: 'Invalid value: …: %path% accessor error: … expected map[string]interface{}'
      ours: 'Invalid value: …: must be an object to hold …'
      count: 1
    - kubernetes: 'map: map[…] does not contain declared merge key: %key%'
      ours: 'map: {…} does not contain declared merge key: %key%'
      count: 3
    - kubernetes: 'unknown patch type: %type% in map: map[…]'
      ours: 'unknown patch type: "%type%"'
      count: 2
    - kubernetes: 'list element types are not identical: …'
      ours: 'the items of … are not all of the type that it holds'
      count: 1
    - kubernetes: "The order in patch list:\n…"
      ours: "the order in patch list … doesn't match its $setElementOrder list"
      count: 2
    - kubernetes: 'expected a []interface {}, but received a …'
      ours: '$setElementOrder/… and the field that it orders must be lists, and not both empty'
      count: 1
    - kubernetes: 'you requested PartialObjectMetadata, but the requested object is a list (…)'
      ours: 'you requested PartialObjectMetadata, but the answer is a list'
      count: 1
    - kubernetes: '%start%: StorageError: invalid object, Code: 4, Key: …, AdditionalErrorMsg: %why%'
      ours: '%start%: %why%'
      count: 1
    - kubernetes: '%start%: StorageError: invalid object, Code: 4, Key: …: UID in precondition: %uid%, UID in object meta: '
      ours: '%start%: uid mismatch: …%uid%…'
      count: 1

- class: Patched object
  why: >-
    Kubernetes quotes the whole object that a patch made. Ours leaves it out. The explanation is compared, unless it
    is a Go decoder's.
  messages:
    - kubernetes: 'Invalid value: <patched object>: %why%'
      ours: 'Invalid value: %why%'
      count: 6
    - kubernetes: "Invalid value: <patched object>: Object 'Kind' is missing in …"
      ours: "Invalid value: Object 'kind' is missing"
      count: 2
    - kubernetes: 'Invalid value: <patched object>: …json: cannot unmarshal …'
      ours: 'Invalid value: the … at … is not …'
      count: 3
    - kubernetes: 'Invalid value: <patched object>: …json: cannot unmarshal …'
      ours: 'Invalid value: …metadata… must be …, not …'
      count: 3
    - kubernetes: 'Invalid value: <patched object>: parsing time …'
      ours: 'Invalid value: the string at … is not an RFC 3339 time'
      count: 1
    - kubernetes: 'Invalid value: "map[…]": %why%'
      ours: 'Invalid value: %why%'
      count: 1
    - kubernetes: 'Invalid value: "map[…]": cannot …'
      ours: 'Invalid value: the … at … is not …'
      count: 3
    - kubernetes: 'Invalid value: "[]": couldn''t get version/kind; …'
      ours: 'Invalid value: it is not an object'
      count: 1

- class: Go decoder
  why: >-
    The words are those of Go's decoders of JSON, YAML, protobuf, base64, times and numbers. Ours give the field's
    path, or the line and column.
  messages:
    - kubernetes: '%start% cannot be handled as a %kind%: json: cannot unmarshal …'
      ours: '%start% cannot be handled as a %kind%: the … at … is not …'
      count: 8
    - kubernetes: '%start% cannot be handled as a %kind%: json: cannot unmarshal …'
      ours: '%start% cannot be handled as a %kind%: … must be …'
      count: 12
    - kubernetes: '%start%: json: cannot unmarshal … ObjectMeta…'
      ours: '%start%: …metadata… must be …, not …'
      count: 1
    - kubernetes: '%start%: illegal base64 data at input byte …'
      ours: '%start%: … base64'
      count: 2
    - kubernetes: '%start%: parsing time …'
      ours: '%start%: … is not an RFC 3339 time…'
      count: 3
    - kubernetes: '%start%: quantities must match the regular expression …'
      ours: '%start%: the … at … is not a quantity, such as 500m or 1Gi'
      count: 3
    - kubernetes: '%start%: boolean or JSON schema expected'
      ours: '%start%: … must be a boolean or a schema'
      count: 1
    - kubernetes: '%start%: yaml: unmarshal errors:…key "%key%" already set in map'
      ours: '%start%: duplicate field "….%key%"'
      count: 1
    - kubernetes: 'error strict decoding YAML: …key "%key%" already set in map'
      ours: 'strict decoding error: duplicate field "….%key%"'
      count: 1
    - kubernetes: 'error decoding YAML: error unmarshaling JSON: …'
      ours: 'invalid object type: /, Kind='
      count: 1
    - kubernetes: 'error decoding YAML: …: yaml: line …: %why%'
      ours: 'the body cannot be read as YAML: line …, column …: %why%'
      count: 1
    - kubernetes: 'failed to convert new object …: illegal base64 data at input byte …'
      ours: 'the string at … is not base64'
      count: 1
    - kubernetes: 'the object provided is unrecognized (must be of type %kind%): yaml: …'
      ours: 'the body cannot be read as YAML: line …, column …'
      count: 9
    - kubernetes: 'the object provided is unrecognized (must be of type %kind%): unsupported map key …'
      ours: 'the body cannot be read as YAML: line …, column …: a key must be text, a number or a boolean'
      count: 1
    - kubernetes: 'the object provided is unrecognized (must be of type %kind%): …json parse error: …'
      ours: 'the body cannot be read as JSON: line …, column …'
      count: 3
    - kubernetes: 'the object provided is unrecognized (must be of type %kind%): …'
      ours: '%kind% in version "v1" cannot be handled as a %kind%: it is not an object'
      count: 2
    - kubernetes: "the object provided is unrecognized (must be of type %kind%): Object 'Kind' is missing in …"
      ours: '%kind% in version "v1" cannot be handled as a %kind%: Object ''kind'' is missing'
      count: 1
    - kubernetes: 'the object provided is unrecognized (must be of type %kind%): provided data does not appear to be a protobuf message…'
      ours: 'the body cannot be read as protobuf: …'
      count: 1
    - kubernetes: '… cannot be handled as a …: unexpected EOF'
      ours: 'the body cannot be read as protobuf: …'
      count: 1
    - kubernetes: '%sent% in version "v1" cannot be handled as a %kind%: converting …'
      ours: '… cannot be handled as a %kind%: its kind is "%sent%", not "%kind%"'
      count: 2
    - kubernetes: 'no kind is registered for the type v1.Scale in scheme …'
      ours: 'Scale in version "v1" cannot be handled as a Scale: …'
      count: 3
    - kubernetes: 'TokenRequest in version "v1" cannot be handled as a TokenRequest: json: cannot unmarshal …'
      ours: "the TokenRequest's spec cannot be read: …"
      count: 1
    - kubernetes: 'error decoding patch: json: cannot unmarshal …jsonPatchOp…'
      ours: 'error decoding patch: a JSON patch is a list of objects whose op, path and from are strings'
      count: 4
    - kubernetes: 'error decoding patch: json: cannot unmarshal …'
      ours: 'a merge patch must be a JSON object'
      count: 3
    - kubernetes: 'Invalid JSON Patch'
      ours: 'a merge patch must be a JSON object'
      count: 1
    - kubernetes: 'json: cannot unmarshal array into Go value of type map[string]interface {}'
      ours: 'a strategic merge patch must be an object'
      count: 1
    - kubernetes: '…unexpected end of JSON input'
      ours: 'the body cannot be read as JSON: line …, column …: unexpected end of JSON input'
      count: 4
    - kubernetes: 'Invalid value: "<secret contents redacted>": unexpected end of JSON input'
      ours: 'Invalid value: "<secret contents redacted>": must be a JSON object'
      count: 1
    - kubernetes: 'strconv.ParseInt: parsing "%text%": invalid syntax'
      ours: '… must be an integer, not "%text%"'
      count: 3
    - kubernetes: 'invalid resource version: …: strconv.ParseUint: parsing "%text%": invalid syntax'
      ours: 'invalid resource version: "%text%" is not a number'
      count: 1
    - kubernetes: 'invalid continue token: continue key is not valid: …'
      ours: 'invalid continue token: it is not one that a list returned'
      count: 2
    - kubernetes: 'Required value: url must be a valid URL: parse …; %form%'
      ours: 'Required value: url must be a valid URL; %form%'
      count: 1

- class: Regular expression
  why: >-
    Go quotes the faulty part of a pattern, and ours the whole pattern. The fault is compared.
  messages:
    - kubernetes: '%start%: error parsing regexp: %fault%: `…`'
      ours: '%start%: error parsing regexp: %fault%: `…`'
      count: 23

- class: Webhook failure
  why: >-
    Why a call failed or its answer is unusable is in our own words. Kubernetes mostly quotes Go's HTTP client and
    JSON libraries. The webhook's name or kind is compared where both give it.
  messages:
    - kubernetes: 'conversion webhook for %kind% returned invalid metadata: %why%'
      ours: 'conversion webhook for %kind% failed: "a": %why%'
      count: 1
    - kubernetes: 'conversion webhook for %kind% returned invalid metadata: %why%, but is int64 in converted object'
      ours: 'conversion webhook for %kind% failed: "a": %why%, not a number'
      count: 1
    - kubernetes: 'conversion webhook for %kind% returned invalid object…'
      ours: 'conversion webhook for %kind% failed: "a": its …'
      count: 3
    - kubernetes: 'admission webhook "%name%" attempted to modify the object, …'
      ours: 'the patch of admission webhook "%name%" cannot be used: a delete has no object to change'
      count: 1
    - kubernetes: 'failed calling webhook "%name%": failed to call webhook: …'
      ours: 'failed calling webhook "%name%": …'
      count: 7
    - kubernetes: 'failed calling webhook "%name%": received …'
      ours: 'failed calling webhook "%name%": …'
      count: 5
    - kubernetes: 'failed calling webhook "%name%": could not get REST client: …'
      ours: 'failed calling webhook "%name%": its caBundle cannot be used: …'
      count: 1
    - kubernetes: 'conversion webhook for %kind% failed: an error on the server …'
      ours: 'conversion webhook for %kind% failed: it answered 500 Internal Server Error'
      count: 1
    - kubernetes: 'remove operation does not apply: doc is missing path: "%path%": missing value'
      ours: 'the patch of admission webhook "…" cannot be used: …the object has no place "%path%"'
      count: 1
    - kubernetes: 'json: cannot unmarshal …'
      ours: 'the patch of admission webhook "…" cannot be used: the … at … is not …'
      count: 1

- class: More specific
  why: >-
    Ours names the patch operation or the match condition that failed, or the real cause, where Kubernetes does not.
    It also leaves protobuf out of the media types where that is not served.
  messages:
    - kubernetes: "%start% is forbidden: expression '…' resulted in error: %why%"
      ours: '%start% is forbidden: match condition "…" of webhook "…" failed: %why%'
      count: 1
    - kubernetes: 'the server rejected our request due to an error in our request'
      ours: 'operation … of the JSON patch does not apply: …'
      count: 27
    - kubernetes: 'Invalid value: "": may only be set when …schema… included'
      ours: 'Invalid value: need a schema, and must be the same in all versions exactly when the schemas are'
      count: 2
    - kubernetes: '%start%, application/vnd.kubernetes.protobuf'
      ours: '%start%'
      count: 6
