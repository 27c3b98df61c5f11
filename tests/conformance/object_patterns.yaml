# Patterns mean what they mean in Go. A list holds many samples, so one answer shows which of them fail.
definitions:
  - kind: Widget
    schema:
      type: object
      properties:
        digits: {type: array, items: {type: string, pattern: '^\d+$'}}
        words: {type: array, items: {type: string, pattern: '^\w+$'}}
        spaces: {type: array, items: {type: string, pattern: '^\s$'}}
        negated: {type: array, items: {type: string, pattern: '^\D\W\S$'}}
        mixed: {type: array, items: {type: string, pattern: '^[^\W\d][\w-.]*$'}}
        boundaries: {type: array, items: {type: string, pattern: '^.\b.\B.$'}}
        dot: {type: array, items: {type: string, pattern: '^.$'}}
        unanchored: {type: array, items: {type: string, pattern: 'b'}}
        end: {type: array, items: {type: string, pattern: '^a$'}}
        flags: {type: array, items: {type: string, pattern: '(?ims)^a.b$'}}
        folded: {type: array, items: {type: string, pattern: '(?i)^\w$'}}
        operators: {type: array, items: {type: string, pattern: '^[a&&b~~c]$'}}
        brackets: {type: array, items: {type: string, pattern: '^[[a][]b]$'}}
        braces: {type: array, items: {type: string, pattern: '^a{,2}{b}$'}}
        quoted: {type: array, items: {type: string, pattern: '^\Qa.+\E+$'}}
        angles: {type: array, items: {type: string, pattern: '^\<a\>$'}}
        escapes: {type: array, items: {type: string, pattern: '^\101\x42\x{754c}$'}}
        unicode: {type: array, items: {type: string, pattern: '^\p{Han}\pL\P{Lu}\p{^Greek}$'}}
        posix: {type: array, items: {type: string, pattern: '^[[:alpha:][:digit:]][[:^space:]]$'}}
        verbose: {type: array, items: {type: string, pattern: '^a #b$'}}
cases:
  digits are ASCII: [{post: $widgets, body: {digits: ["12", "١٢", "１"]}}]
  word characters are ASCII: [{post: $widgets, body: {words: ["a_1", "é", "界"]}}]
  spaces are five characters: [{post: $widgets, body: {spaces: [" ", "\t", "\n", "\f", "\r", "\u000b", "\u00a0"]}}]
  negated classes take any script: [{post: $widgets, body: {negated: ["١é\u00a0", "1é界", "界界 "]}}]
  classes mix inside brackets: [{post: $widgets, body: {mixed: ["a-.1", "1a", "é"]}}]
  boundaries are ASCII: [{post: $widgets, body: {boundaries: ["a界界", "abc", "界ab"]}}]
  a dot is one character but no newline: [{post: $widgets, body: {dot: ["界", "😀", "\n", "\r", "ab"]}}]
  a pattern is not anchored: [{post: $widgets, body: {unanchored: ["abc", "a"]}}]
  the end is the very end: [{post: $widgets, body: {end: ["a", "a\n"]}}]
  flags apply: [{post: $widgets, body: {flags: ["x\nA\nB\ny", "ab"]}}]
  folding case reaches beyond ASCII: [{post: $widgets, body: {folded: ["\u212a", "ſ", "é"]}}]
  set operators are plain characters: [{post: $widgets, body: {operators: ["&", "~", "a", "d"]}}]
  a bracket in a class is plain: [{post: $widgets, body: {brackets: ["[]", "ab", "ba"]}}]
  braces without a count are plain: [{post: $widgets, body: {braces: ["a{,2}{b}", "aa{b}"]}}]
  quoted text is plain: [{post: $widgets, body: {quoted: ["a.+++", "abb"]}}]
  angle brackets are not boundaries: [{post: $widgets, body: {angles: ["<a>", "a"]}}]
  octal and hexadecimal escapes: [{post: $widgets, body: {escapes: ["AB界", "101"]}}]
  Unicode classes: [{post: $widgets, body: {unicode: ["界éaa", "aéaa", "界éAa", "界éaα"]}}]
  POSIX classes: [{post: $widgets, body: {posix: ["a界", "é界", "1 "]}}]
  a space and a hash are plain: [{post: $widgets, body: {verbose: ["a #b", "a"]}}]
  repetitions that Go refuses:
    - define:
        kind: Gadget
        schema:
          type: object
          anyOf:
            - pattern: 'a**'
            - pattern: 'a*+'
            - pattern: 'a{2}{3}'
            - pattern: '*a'
            - pattern: 'a{1001}'
            - pattern: '(a{100}){11}'
            - pattern: 'a{2,1}'
            - pattern: '^*'
            - pattern: 'a{1000}'
            - pattern: '(?i)*'
  escapes that Go refuses:
    - define:
        kind: Gadget
        schema:
          type: object
          anyOf:
            - pattern: '\1'
            - pattern: '\8'
            - pattern: '\u0041'
            - pattern: '\Z'
            - pattern: '\C'
            - pattern: '\e'
            - pattern: '\x4'
            - pattern: '\x{110000}'
            - pattern: '[\b]'
            - pattern: '\界'
            - pattern: '\_'
            - pattern: '\0'
  groups that Go refuses:
    - define:
        kind: Gadget
        schema:
          type: object
          anyOf:
            - pattern: '(?=a)'
            - pattern: '(?<!a)'
            - pattern: '(?x)a'
            - pattern: '(?u)a'
            - pattern: '(?P<>a)'
            - pattern: '(?P<a-b>c)'
            - pattern: '(?i-)a'
            - pattern: '(?#a)'
            - pattern: 'a)'
            - pattern: '(?<a>b)(?P<a>c)'
            - pattern: '(?)'
            - pattern: '(?P<1>a)'
  classes that Go refuses:
    - define:
        kind: Gadget
        schema:
          type: object
          anyOf:
            - pattern: '[b-a]'
            - pattern: '[]'
            - pattern: '[^]'
            - pattern: '[a-\d]'
            - pattern: '[[:nope:]]'
            - pattern: '\p{greek}'
            - pattern: '\p{Grek}'
            - pattern: '\p{Letter}'
            - pattern: '\p{sc=Greek}'
            - pattern: '\p{Cn}'
            - pattern: '[a-b-c]'
            - pattern: '\p{Any}'
            - pattern: '\p{Cs}'
            - pattern: '\p{Thai}'
