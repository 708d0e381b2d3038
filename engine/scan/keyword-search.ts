// Runs the keyword automaton over a window of symbols.
import { NEXT_STATE } from "./keywords.js";

export const WINDOW = 32 * 1024;
/** One symbol for each byte of the window's plain text. A byte that is no part of any keyword has `IGNORED`. */
export const symbolWindow = new Uint8Array(WINDOW + 8);

/**
 * Each step waits for a load that the step before chose, and the table is too large for the nearest cache. So a
 * window is cut in lanes that are walked side by side, and their waits overlap.
 */
const LANES = 8;
const SHORTEST_LANE = 10;
const LANE_ROOM = WINDOW / LANES + 16;
/** For each lane, the offset after each keyword that it met, over the state there. */
const hits = new Int32Array(LANES * LANE_ROOM);
const hitEnds = new Int32Array(new ArrayBuffer(4 * LANES));
const states = new Int32Array(new ArrayBuffer(4 * LANES));

/** Walks on until a keyword ends in some lane, and returns the offset after that. */
function walkLanes(from: number, laneSize: number): number {
  const size = laneSize | 0;
  let at = from | 0;
  let a = states[0];
  let b = states[1];
  let c = states[2];
  let d = states[3];
  let e = states[4];
  let f = states[5];
  let g = states[6];
  let h = states[7];
  do {
    a = NEXT_STATE[(a << 6) | symbolWindow[at]];
    b = NEXT_STATE[(b << 6) | symbolWindow[(at + size) | 0]];
    c = NEXT_STATE[(c << 6) | symbolWindow[(at + Math.imul(size, 2)) | 0]];
    d = NEXT_STATE[(d << 6) | symbolWindow[(at + Math.imul(size, 3)) | 0]];
    e = NEXT_STATE[(e << 6) | symbolWindow[(at + Math.imul(size, 4)) | 0]];
    f = NEXT_STATE[(f << 6) | symbolWindow[(at + Math.imul(size, 5)) | 0]];
    g = NEXT_STATE[(g << 6) | symbolWindow[(at + Math.imul(size, 6)) | 0]];
    h = NEXT_STATE[(h << 6) | symbolWindow[(at + Math.imul(size, 7)) | 0]];
    at = (at + 1) | 0;
  } while (at < size && (a | b | c | d | e | f | g | h) >= 0);
  states[0] = a;
  states[1] = b;
  states[2] = c;
  states[3] = d;
  states[4] = e;
  states[5] = f;
  states[6] = g;
  states[7] = h;
  return at;
}

function findHits(size: number, firstState: number): void {
  for (let lane = 0; lane < LANES; lane++) {
    hitEnds[lane] = lane * LANE_ROOM;
    states[lane] = lane === 0 ? firstState : 0;
  }
  for (let at = 0; at < size; ) {
    at = walkLanes(at, size);
    for (let lane = 0; lane < LANES; lane++) {
      if (states[lane] >= 0) continue;
      states[lane] = ~states[lane];
      hits[hitEnds[lane]++] = (at << 15) | states[lane];
    }
  }
}

export interface KeywordSink {
  /** Keywords end in `state`, at this offset of the window. */
  noteKeyword(state: number, end: number): void;
}

/** Reports each keyword in the first `count` symbols, in order, and returns the state after them. */
export function findKeywords(count: number, firstState: number, sink: KeywordSink): number {
  const size = count < LANES * SHORTEST_LANE ? 0 : (count / LANES) | 0;
  let state = firstState;
  if (size > 0) findHits(size, state);
  for (let lane = 0; size > 0 && lane < LANES; lane++) {
    const start = lane * size;
    // A lane began without knowing what came before. Its start is walked again, until that makes no difference.
    let at = 0;
    let blind = lane === 0 ? state : 0;
    for (; state !== blind && at < size; at++) {
      blind = NEXT_STATE[(blind << 6) | symbolWindow[start + at]];
      blind ^= blind >> 31;
      state = step(state, start + at, sink);
    }
    for (let hit = lane * LANE_ROOM; hit < hitEnds[lane]; hit++)
      if (hits[hit] >> 15 > at) sink.noteKeyword(hits[hit] & 0x7fff, start + (hits[hit] >> 15));
    if (state === blind) state = states[lane];
  }
  for (let at = LANES * size; at < count; at++) state = step(state, at, sink);
  return state;
}

function step(state: number, at: number, sink: KeywordSink): number {
  const next = NEXT_STATE[(state << 6) | symbolWindow[at]];
  if (next >= 0) return next;
  sink.noteKeyword(~next, at + 1);
  return ~next;
}
