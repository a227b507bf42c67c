// For the console. scripts/lint runs it, and tsc for the types and for names that are not defined.
const forbidden = (property, message) => ({ property, message });
const rendering = ["innerHTML", "outerHTML", "insertAdjacentHTML", "createElement", "replaceChildren"];

module.exports = [
  require("@eslint/js").configs.recommended,
  {
    rules: {
      "no-undef": "off",
      complexity: ["error", 20],
      eqeqeq: "error",
      "max-lines": ["error", 200],
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-globals": ["error", { name: "fetch", message: "Use api.js." }],
      "no-restricted-properties": ["error", ...rendering.map((name) => forbidden(name, "Use dom.js."))],
    },
  },
  { files: ["**/api.js"], rules: { "no-restricted-globals": "off" } },
  { files: ["**/dom.js"], rules: { "no-restricted-properties": "off" } },
];
