import js from "@eslint/js";
import globals from "globals";

const PAGE_SCRIPTS = "**/web/assets/*.js";

export default [
  js.configs.recommended,
  { ignores: [PAGE_SCRIPTS], languageOptions: { globals: globals.node } },
  // A page's files are joined into one script, so each names what it takes from the others.
  { files: [PAGE_SCRIPTS], languageOptions: { sourceType: "script", globals: globals.browser } },
  // These hand functions to the browser.
  { files: ["web/*.mjs"], languageOptions: { globals: globals.browser } },
];
