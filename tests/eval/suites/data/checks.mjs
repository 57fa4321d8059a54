export function isShort(output) {
  return output.length < 5;
}
