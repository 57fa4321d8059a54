// Loads JavaScript and TypeScript, as ES modules or CommonJS, on every Node that we support.
// The build bundles it with its library as `#loader`.

export { createJiti } from "jiti/static";
