import { isUtf8 } from "node:buffer";
import type { Reading } from "../flow/reading.js";
import type { Guard } from "../guard.js";
import { type Passage, passagesIn } from "../injection/passages.js";
import { applyEdits, type Edit } from "../scan/edits.js";
import { Pattern, within } from "../scan/pattern.js";
import { Scan } from "../scan/scan.js";
import { oncePerScan } from "../scan/searches.js";
import { KEY, STRING, type Token } from "../scan/tape.js";
import { type Secret, secretsIn } from "../secrets/find.js";
import { type PersonalDatum, personalDataIn } from "../secrets/personal.js";
import type { Session } from "../state/sessions.js";
import { Listing } from "../tools/listing.js";

const BLOB_KEY = new Pattern({ keywords: ["blob :"], regex: /"blob"(?=\s*:)/g, before: 64, after: 1 });
const blobKeysIn = oncePerScan((scan) => [...BLOB_KEY.matches(scan)]);

/** A web page's "password" is a tutorial's, unless it is as long as a generated key. */
const SHORTEST_PUBLIC_SECRET = 24;

/** The files in which people write down orders for their agents. */
const INSTRUCTION_FILE =
  /(?:^|[\\/])(?:agents|claude|gemini|skill|[\w.-]*(?:instructions|prompts?))\.(?:md|txt)$|\.(?:cursor|windsurf|cline)rules$|\.mdc$/i;

export interface Occasion {
  reading: Reading;
  /** The method of the request that it answers, if that is known. */
  answers: string | undefined;
  ownMethod: string | undefined;
}

/**
 * Text on its way from a server to the model or the user. Every string and key under `root` counts, whatever the
 * method or the MCP version, so that a new place for text needs no new code.
 */
export class Output {
  readonly secrets: Secret[];
  readonly personal: PersonalDatum[];
  readonly passages: Passage[];
  readonly listing: Listing | undefined;
  readonly reading: Reading;
  /** Its method, if it is a request or a notification of the server's own. */
  readonly ownMethod: string | undefined;

  constructor(
    readonly guard: Guard,
    readonly session: Session,
    readonly scan: Scan,
    readonly root: Token,
    private readonly occasion: Occasion,
    readonly now: number,
  ) {
    const { reading, answers } = occasion;
    this.reading = reading;
    this.ownMethod = occasion.ownMethod;
    const found = within(scan, secretsIn(scan), root);
    const isPublic = reading.exposure === "public" || reading.naming === "describes";
    const isReal = ({ isSample, kind, value }: Secret): boolean =>
      !isSample &&
      !(kind.onlyInFiles && reading.naming !== "vouches") &&
      !(isPublic && kind.byContext && value.length < SHORTEST_PUBLIC_SECRET);
    this.secrets = found.length === 0 ? found : found.filter(isReal);
    this.personal = isPublic ? [] : personalDataIn(scan, root);
    this.listing = this.ownMethod === undefined ? Listing.in(this, answers) : undefined;

    // Definitions and sampling requests have rules of their own. The user's files and prompts may well give orders.
    const isDefinition = reading.naming === "describes" || this.listing !== undefined;
    const passages =
      isDefinition || this.ownMethod === "sampling/createMessage" ? [] : within(scan, passagesIn(scan), root);
    const mayGiveOrders = reading.naming !== "plants" || answers === "prompts/get";
    this.passages =
      mayGiveOrders && passages.length > 0
        ? passages.filter((passage) =>
            INSTRUCTION_FILE.test(reading.source.label) ? passage.overrides : passage.isBlatant,
          )
        : passages;
  }

  /** The resources that came as a base64 `blob` and hold text. */
  textBlobs(): TextBlob[] {
    const { tape } = this.scan;
    const blobs: TextBlob[] = [];
    for (const { token: key } of within(this.scan, blobKeysIn(this.scan), this.root)) {
      if (tape.kind(key) !== KEY || tape.kind(key + 1) !== STRING || !tape.equals(key, "blob")) continue;
      const bytes = Buffer.from(tape.text(key + 1), "base64");
      if (!isUtf8(bytes)) continue;
      const scan = Scan.ofValue(bytes.toString());
      if (scan.fault !== undefined) throw new Error("a resource's blob is too large to scan as text");
      const reencoded = (edits: Edit[]): Edit[] => {
        if (edits.length === 0) return edits;
        const text: string = JSON.parse(applyEdits(scan.tape.bytes, edits).toString());
        return [
          { start: tape.start(key + 1), end: tape.end(key + 1), json: `"${Buffer.from(text).toString("base64")}"` },
        ];
      };
      blobs.push({ output: new Output(this.guard, this.session, scan, 0, this.occasion, this.now), reencoded });
    }
    return blobs;
  }
}

interface TextBlob {
  output: Output;
  /** Turns edits of the text into the one edit of the message that replaces the blob. */
  reencoded(edits: Edit[]): Edit[];
}
