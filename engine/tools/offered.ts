import { LRUCache } from "lru-cache";
import type { Client } from "../mcp/http.js";
import type { Schema } from "./schema.js";

const MAX_TOOLS = 10_000;
const MAX_SCHEMAS_PER_TOOL = 8;
const MAX_BYTES = 8 * 1024 * 1024;
const EMPTY_LIST_BYTES = 1024;
const BYTES_PER_TOOL = 256;

export interface Page {
  /** `schema` is JSON text, and `poison` says why a tool was taken out of the list. */
  tools: { name: string; schema: string | undefined; poison: string | undefined }[];
  isFirst: boolean;
  isLast: boolean;
}

/** What one client was offered. Where several cannot be told apart, it is all that any of them was offered. */
class ToolList {
  bytes = 0;
  /** Each tool's schemas, by their text. Most tools are never called, so each is parsed at the first call. */
  private readonly tools = new Map<string, Map<string | undefined, Schema | undefined>>();
  private isShared = false;
  /** Whether a first page has come since the server last announced a change. */
  private isCurrent = false;
  private isComplete = false;

  constructor(private readonly owner: string) {}

  lacks(name: string): boolean {
    return this.isComplete && !this.tools.has(name);
  }

  /** A call may follow any one of these. None means that any arguments will do. */
  schemasOf(name: string): Schema[] {
    const schemas = this.isCurrent ? this.tools.get(name) : undefined;
    if (schemas === undefined || schemas.has(undefined)) return [];
    for (const [text, schema] of schemas) if (schema === undefined) schemas.set(text, JSON.parse(text as string));
    return [...schemas.values()] as Schema[];
  }

  add({ tools, isFirst, isLast }: Page, owner: string): void {
    this.isShared ||= owner !== this.owner;
    if ((isFirst && !this.isShared) || this.tools.size > MAX_TOOLS) {
      this.tools.clear();
      this.bytes = 0;
      this.isCurrent = false;
    }
    for (const { name, schema } of tools) this.addTool(name, schema);
    this.isCurrent ||= isFirst;
    this.isComplete = this.isCurrent && isLast && this.tools.size > 0;
  }

  noteChange(): void {
    this.isCurrent = false;
    this.isComplete = false;
  }

  private addTool(name: string, text: string | undefined): void {
    const schemas = this.tools.get(name) ?? new Map();
    const kept = schemas.size < MAX_SCHEMAS_PER_TOOL ? text : undefined;
    if (schemas.has(text) || schemas.has(kept)) return;
    this.tools.set(name, schemas.set(kept, undefined));
    this.bytes += BYTES_PER_TOOL + name.length + 3 * (kept?.length ?? 0);
  }
}

/** The tools that a server has listed in one session, whose clients may each get a list of their own. */
export class OfferedTools {
  /** Made at the first list, which most sessions in memory never see. */
  private lists: LRUCache<string, ToolList> | undefined;
  /** A poisoned tool stays so for every client until it is listed clean, since one may hold on to an older list. */
  private readonly poisons = new Map<string, string>();

  get bytes(): number {
    return (this.lists?.calculatedSize ?? 0) + BYTES_PER_TOOL * this.poisons.size;
  }

  to({ key }: Client): ToolList | undefined {
    return this.lists?.get(key);
  }

  poisonOf(name: string): string | undefined {
    return this.poisons.get(name);
  }

  notePoison(name: string, poison: string | undefined): void {
    this.poisons.delete(name);
    if (poison !== undefined) this.poisons.set(name, poison);
    if (this.poisons.size > MAX_TOOLS) this.poisons.delete(this.poisons.keys().next().value as string);
  }

  addPage(page: Page, { key, owner }: Client): void {
    for (const { name, poison } of page.tools) this.notePoison(name, poison);
    this.lists ??= new LRUCache({ maxSize: MAX_BYTES });
    const list = this.lists.get(key) ?? new ToolList(owner);
    list.add(page, owner);
    // The cache weighs only an entry that is new to it.
    this.lists.delete(key);
    this.lists.set(key, list, { size: Math.min(EMPTY_LIST_BYTES + key.length + list.bytes, MAX_BYTES) });
  }

  noteChange(): void {
    for (const list of this.lists?.values() ?? []) list.noteChange();
  }
}
