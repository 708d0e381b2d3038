/** The lower-case words of a name in any style: `gmailSendMessage`, `web.retrieve`, `HTTPRequest`. */
export function wordsOf(name: string): string[] {
  return (
    name
      .replace(/Git(Hub|Lab)/g, (brand) => `Git${brand.slice(3).toLowerCase()}`)
      .match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? []
  ).map((word) => word.toLowerCase());
}

/** A set of words, each also in the plural. */
export function wordSet(words: string): Set<string> {
  return new Set(`${words} ${words.replaceAll(" ", "s ")}s`.split(" "));
}

/** A map from each listed word, and its plural, to the key that it is listed under. */
export function wordMap<Key extends string>(lists: Record<Key, string>): Map<string, Key> {
  const map = new Map<string, Key>();
  for (const key of Object.keys(lists) as Key[]) for (const word of wordSet(lists[key])) map.set(word, key);
  return map;
}
