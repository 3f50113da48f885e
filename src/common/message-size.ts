/** A parsed value takes tens of bytes, however short its text. So `messageBytes` also bounds their number. */
export function maxValues(messageBytes: number): number {
  return Math.max(2 ** 20, Math.floor(messageBytes / 32));
}

/** About how many values JSON text holds, without parsing it: its commas and opening brackets outside strings. */
export function countValues(text: string): number {
  let count = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') inString = !inString;
    else if (inString) at += char === '\\' ? 1 : 0;
    else if (char === ',' || char === '{' || char === '[') count++;
  }
  return count;
}

export function hasTooManyValues(text: string, messageBytes: number): boolean {
  const max = maxValues(messageBytes);
  return text.length > max && countValues(text) > max;
}
