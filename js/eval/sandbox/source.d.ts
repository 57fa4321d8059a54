/** `#sandbox`: the text of thread.ts, bundled. It is empty outside Node. */
declare const source: string;
export default source;
