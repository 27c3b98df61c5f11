# Rules that are refused when their definition is written.
shared:
  - &schema
    type: object
    properties:
      text: {type: string, maxLength: 40}
      count: {type: integer}
      ratio: {type: number}
      flag: {type: boolean}
      missing: {type: string, maxLength: 40}
      port: {x-kubernetes-int-or-string: true}
      share: {x-kubernetes-int-or-string: true}
      numbers: {type: array, maxItems: 9, items: {type: integer}}
      words: {type: array, maxItems: 9, items: {type: string, maxLength: 9}}
      labels: {type: object, maxProperties: 9, additionalProperties: {type: string, maxLength: 9}}
      owner: {type: object, properties: {name: {type: string, maxLength: 9}, age: {type: integer}}}
cases:
  broken syntax:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.count >"
            - rule: "(true"
            - rule: "'abc == ''"
            - rule: "true true"
            - rule: "1 = 1"
            - rule: "[1,,2] == []"
            - rule: "size(1,) == 1"
  broken literals:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "9223372036854775808 > 0"
            - rule: "'\\q' == ''"
            - rule: "b'\\u0041' == b''"
            - rule: "1e999 > 0.0"
  a reserved word as a variable:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.numbers.all(if, true)"
            - rule: "namespace == ''"
  an unknown variable or function:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "other == 1"
            - rule: "self.text.shout() == ''"
            - rule: "authorizer.path('/').check('get').allowed()"
  an unknown field:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.nothing == 1"
            - rule: "has(self.owner.nothing)"
            - rule: "self.?nothing.hasValue()"
  metadata beyond the name:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.metadata.namespace == ''"
            - rule: "has(self.metadata.labels)"
  a field of a scalar or a list:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.text.length == 1"
            - rule: "self.numbers.first == 1"
  operands of different types:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.count == '7'"
            - rule: "self.count == 7.0"
            - rule: "self.ratio + 1 > 0.0"
            - rule: "self.text < 1"
            - rule: "self.count == null"
            - rule: "self.text in self.numbers"
  operands that are not booleans:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.count && true"
            - rule: "!self.text"
            - rule: "self.count ? true : false"
            - rule: "self.numbers.all(n, n)"
  branches of different types:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "(self.flag ? 1 : 'a') == 1"
  a result that is not a boolean:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.count"
            - rule: "self.port"
            - rule: "self.?flag"
  mixed literals:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "[1, 'a'].size() == 2"
            - rule: "{'a': 1, 'b': 2.0}.size() == 2"
            - rule: "{'a': 1, 2: 1}.size() == 2"
            - rule: "[1, self.port].size() == 2"
  literals of dyn may mix:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "[dyn(1), dyn('a')].size() == 2 && [[], [1]].size() == 2 && self.owner != null"
  misused macros:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "has(self)"
            - rule: "has(self.labels['a'])"
            - rule: "self.numbers.all(1, true)"
            - rule: "self.count.all(n, true)"
            - rule: "self.numbers.all(n, n, true)"
            - rule: "self.numbers.transformMapEntry(i, n, n).size() == 1"
  a wrong index:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.numbers['a'] == 1"
            - rule: "self.labels[1] == ''"
            - rule: "self.owner['name'] == ''"
  a literal pattern that is not one:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.text.matches('(')"
            - rule: "self.text.matches('(?=a)')"
            - rule: "self.text.find('[') == ''"
  a literal time that is not one:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "duration('1d') > duration('0')"
            - rule: "timestamp('2020-01-01') > timestamp(0)"
  a constant conversion that fails:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "int('a') == 1"
  a template that does not suit its values:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "'%d'.format(['a']) == ''"
            - rule: "'%s %s'.format([1]) == ''"
            - rule: "'%s'.format([1, 2]) == ''"
            - rule: "'%z'.format([1]) == ''"
            - rule: "'%s'.format([self.owner]) == ''"
  functions that are not in this version:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "self.numbers.sort() == []"
            - rule: "self.numbers.slice(0, 1) == []"
            - rule: "lists.range(1) == [0]"
            - rule: "self.text.reverse() == ''"
            - rule: "cel.bind(a, 1, a == 1)"
            - rule: "math.abs(1) == 1"
            - rule: "base64.encode(b'') == ''"
  a method called as a function, and the reverse:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "contains(self.text, 'a')"
            - rule: "quantity('1').sign() == 1"
  a message type:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "Foo{a: 1} == 1"
  an empty rule:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: " "}
  a blank or broken message:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: "true", message: " "}
            - {rule: "true", message: "a\nb"}
            - {rule: "true &&\ntrue"}
  a bad messageExpression:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: "true", messageExpression: "self.count"}
            - {rule: "true", messageExpression: "'a' +"}
  a blank messageExpression:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: "true", messageExpression: " "}
  an unknown reason:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: "true", reason: FieldValueTooLong}
  a bad fieldPath:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: "true", fieldPath: .nothing}
            - {rule: "true", fieldPath: text}
            - {rule: "true", fieldPath: ".numbers[0]"}
            - {rule: "true", fieldPath: ".labels['a"}
            - {rule: "true", fieldPath: " "}
  optionalOldSelf without oldSelf:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: "true", optionalOldSelf: true}
            - {rule: "true", optionalOldSelf: false}
  optionalOldSelf changes the type of oldSelf:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - {rule: "self == oldSelf", optionalOldSelf: true}
            - {rule: "oldSelf.hasValue()"}
  oldSelf in a list without keys:
    - define:
        kind: Widget
        schema:
          type: object
          properties:
            atomic: {type: array, maxItems: 9, items: &fixed {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}
            set: {type: array, maxItems: 9, x-kubernetes-list-type: set, items: *fixed}
            map: {type: object, maxProperties: 9, additionalProperties: *fixed}
  a node without a type:
    - define:
        kind: Widget
        schema:
          type: object
          x-kubernetes-validations: [{rule: has(self.open)}, {rule: has(self.list)}]
          properties:
            open: {x-kubernetes-preserve-unknown-fields: true, x-kubernetes-validations: [{rule: "true"}]}
            list: {type: array, items: {x-kubernetes-preserve-unknown-fields: true}}
  objects from different nodes are different types:
    - define:
        kind: Widget
        schema:
          type: object
          x-kubernetes-validations: [{rule: self.a == self.b}]
          properties: {a: &same {type: object, properties: {x: {type: integer}}}, b: *same}
  a default that breaks a rule:
    - define:
        kind: Widget
        schema: {type: object, properties: {a: {type: integer, default: 9, x-kubernetes-validations: [{rule: self < 5}]}}}
  existsOne with one variable:
    - define: {kind: Widget, schema: {<<: *schema, x-kubernetes-validations: [{rule: "self.numbers.existsOne(n, n == 1)"}]}}
  a rule whose constant fails still counts as reading oldSelf:
    - define:
        kind: Widget
        schema:
          type: object
          properties:
            count: {type: integer, x-kubernetes-validations: [{rule: "oldSelf.orValue(0) == int('a')", optionalOldSelf: true}]}
            list: {type: array, maxItems: 1, items: {type: integer, x-kubernetes-validations: [{rule: "oldSelf == int('a')"}]}}
  a rule above a faulty node is not priced:
    - define:
        kind: Widget
        schema:
          type: object
          x-kubernetes-validations: [{rule: "self.list.all(a, self.list.all(b, a == b))"}]
          properties: {list: {type: array, uniqueItems: true, items: {type: string}}}
  a template's values are checked inside literals:
    - define:
        kind: Widget
        schema:
          <<: *schema
          x-kubernetes-validations:
            - rule: "'%s'.format([[?self.?count]]).size() > 0"
            - rule: "'%s'.format([{'a': [self.owner]}]).size() > 0"
            - rule: "'%s'.format([{'a': [self.count]}]).size() > 0"
