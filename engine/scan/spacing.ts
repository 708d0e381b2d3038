// Reads a run of white space as one character, as the keywords do, so that padding cannot pull a wording apart.

export const isSpace = (byte: number): boolean => byte === 32 || (byte >= 9 && byte <= 13);
const RUN = /[ \t-\r]{2,}/g;

/** The offset that lies `reach` bytes from `from` towards `limit`, where a run of white space counts as one. */
export function reached(text: Buffer, from: number, reach: number, limit: number): number {
  const step = limit < from ? -1 : 1;
  let at = from;
  for (let left = reach; left > 0 && at !== limit; at += step) if (text[at] > 32 || !isSpace(text[at + step])) left--;
  return at;
}

/** Only the end of a line, and that of a paragraph, mean anything in a run. */
function shortened(run: string): string {
  const first = run.indexOf("\n");
  return first < 0 ? " " : run.includes("\n", first + 1) ? "\n\n" : "\n";
}

export const squeezed = (text: string): string => text.replace(RUN, shortened);

/** What turns indexes in `squeezed(text)`, which it is given in rising order, into indexes in `text`. */
export function unsqueezer(text: string): (index: number) => number {
  const runs = text.matchAll(RUN);
  let next = runs.next().value;
  let dropped = 0;
  return (index) => {
    for (; next && next.index - dropped < index; next = runs.next().value)
      dropped += next[0].length - shortened(next[0]).length;
    return index + dropped;
  };
}
