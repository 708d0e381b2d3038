// Card numbers, IBANs and national ids. Each must pass its own check, so that tracking numbers and the like do not.

import { isInsideText, Pattern, type Place, within } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { searchOf } from "../scan/searches.js";
import { isTurnOver, type Steps } from "../scan/steps.js";
import type { Token } from "../scan/tape.js";

export interface PersonalDatum extends Place {
  id: string;
  what: string;
  value: string;
}

function passesLuhn(digits: string): boolean {
  const sum = [...digits]
    .reverse()
    .reduce((total, digit, at) => total + Number(at % 2 ? "0246813579"[Number(digit)] : digit), 0);
  return sum % 10 === 0;
}

function passesMod97(iban: string): boolean {
  const digits = (iban.slice(4) + iban.slice(0, 4)).replace(/[A-Z]/g, (letter) => String(letter.charCodeAt(0) - 55));
  return BigInt(digits) % 97n === 1n;
}

const KINDS = [
  {
    id: "iban",
    what: "an IBAN",
    regex: /\b[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?)\b/g,
    // The keywords find an IBAN by a run of digits, so one without counts nowhere, whatever stands near it.
    isValid: (iban: string, written: string) => /\d{4} ?\d{4}/.test(written) && passesMod97(iban),
  },
  {
    id: "card",
    what: "a card number",
    regex:
      /(?<![\w.-]|\d )(?:(?:4\d|5[1-5]|2[2-7]|6[05])\d\d(?:\d{12}|(?: \d{4}){3}|(?:-\d{4}){3})|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?![\w-]|[ .]\d)/g,
    isValid: passesLuhn,
  },
  {
    id: "national-id",
    what: "a US social security number",
    regex: /(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}(?![\w-])/g,
    isValid: () => true,
  },
  {
    id: "national-id",
    what: "a Spanish identity number",
    regex: /\b\d{8}[A-Z]\b/g,
    isValid: (id: string) => "TRWAGMYFPDXBNJZSQVHLCKE"[Number(id.slice(0, 8)) % 23] === id[8],
  },
  {
    id: "national-id",
    what: "a Chinese identity number",
    regex: /\b[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]\b/g,
    isValid: (id: string) =>
      [...id].reduce((sum, char) => (2 * sum + (char === "X" ? 10 : Number(char))) % 11, 0) === 1,
  },
];

const PERSONAL = new Pattern({
  keywords: ["00000000", "0000 0000", "0000-0000", "000-00-0000"],
  regex: () => new RegExp(KINDS.map(({ regex }, at) => `(?<kind${at}>${regex.source})`).join("|"), "g"),
  before: 48,
  after: 36,
});

export const allPersonalDataIn = searchOf(function* (scan): Steps<PersonalDatum[]> {
  const found: PersonalDatum[] = [];
  for (const { token, start, end, groups } of yield* PERSONAL.inSteps(scan)) {
    const { id, what, isValid } = KINDS[KINDS.findIndex((_, at) => groups.groups?.[`kind${at}`] !== undefined)];
    const datum = { token, start, end, id, what, value: groups[0] };
    if (isValid(groups[0].replace(/[ -]/g, ""), groups[0]) && isInsideText(scan, datum)) found.push(datum);
    if (isTurnOver()) yield;
  }
  return found;
});

/** The personal data in a token, and in all that it holds. */
export const personalDataIn = (scan: Scan, root: Token): PersonalDatum[] => within(scan, allPersonalDataIn(scan), root);
