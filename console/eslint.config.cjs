// The rules for assets/console.js. tests/script runs them.
const js = require("@eslint/js");
const { jsdoc } = require("eslint-plugin-jsdoc");

module.exports = [
  js.configs.recommended,
  jsdoc({
    config: "flat/recommended-typescript-flavor-error",
    rules: { "jsdoc/require-param-description": "off", "jsdoc/require-returns-description": "off" },
  }),
  {
    languageOptions: { sourceType: "script" },
    rules: {
      // The type checker knows the browser's globals, and reports any other name.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Text must stay text." })),
      ],
    },
  },
];
