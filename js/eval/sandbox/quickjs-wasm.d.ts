/** The build imports QuickJS's wasm as Base64. */
declare module "@jitl/quickjs-wasmfile-release-sync/wasm" {
  const base64: string;
  export default base64;
}
