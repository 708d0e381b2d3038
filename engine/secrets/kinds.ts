import { Pattern } from "../scan/pattern.js";

export interface SecretKind {
  /** Names it in a placeholder. */
  id: string;
  /** Names it in a sentence. */
  what: string;
  /** The secret is the last group, and ends the match. */
  pattern: Pattern;
  /** The hosts that issue it, to which it may be presented. */
  issuer?: RegExp;
  /** Only the words round it show that it is a secret, so its value must look random too. */
  byContext?: boolean;
  /** Its name is also what servers call a handle, so it counts only in a file. */
  onlyInFiles?: boolean;
}

/** A token that its prefix gives away. */
function token(
  id: string,
  what: string,
  keywords: string[],
  shape: RegExp,
  issuer?: RegExp,
  longest = 400,
): SecretKind {
  const regex = new RegExp(`(?<=^|[^A-Za-z0-9]|[[;]\\d{1,3}m)(${shape.source})(?![A-Za-z0-9])`, "g");
  return { id, what, issuer, pattern: new Pattern({ keywords, regex, before: 32, after: longest + 1, shape: "word" }) };
}

const NAME =
  /(?:password|passwd|passphrase|_pass|_pwd|secret|(?:api|access|secret|private|account|master|signing|encryption|app|auth)[-_ ]?key|(?:access|auth|api|bearer|refresh|bot|secret|private|deploy|admin|oauth|github|gitlab|slack|npm|vault)[-_ ]?token)/;
/** In quotes a value may hold anything. Bare, it ends at white space or punctuation, or at a query's next member. */
const VALUE = String.raw`["'\x60]?((?<=["'\x60])[^\s"'\x60]{8,255}(?=["'\x60])|(?:(?!&\w{1,40}=)[^\s"'\x60,;<>(){}[\]]){8,255}(?=$|&\w{1,40}=|[\s"'\x60,;<)}]))`;
const ASSIGNS = String.raw`["']?[ \t]{0,24}(?::=|=>|[:=])[ \t]{0,24}`;

const assigned = (...names: string[]): string[] =>
  names.flatMap((name) => [`${name}:`, `${name}=`, `${name} :`, `${name} =`]);

/** A value that the words before it call a secret. */
function named(keywords: string[], lead: string, flags: string, onlyInFiles = false): SecretKind {
  const pattern = new Pattern({ keywords, regex: () => new RegExp(lead + VALUE, flags), before: 96, after: 600 });
  return { id: "password", what: "a password or key", byContext: true, onlyInFiles, pattern };
}

/** A proxy prints the dashboard's link where an agent may come across it. */
export const DASHBOARD_TOKEN: SecretKind = {
  id: "dashboard-token",
  what: "the dashboard's token",
  // Whatever stands next to it, since the link's `=` may be written `%3D`.
  pattern: new Pattern({ keywords: ["mcpwd_"], regex: /(mcpwd_[\da-f]{48})/gi, before: 8, after: 56 }),
};

export const SECRET_KINDS: SecretKind[] = [
  DASHBOARD_TOKEN,
  token(
    "aws-key",
    "an AWS access key",
    ["akia", "asia"],
    /(?<!Credential=)(?:AKIA|ASIA)[A-Z0-9]{16}/,
    /(?:^|\.)amazonaws\.com$/,
  ),
  token(
    "github-token",
    "a GitHub token",
    ["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
    /gh[pousr]_[A-Za-z0-9]{30,255}|github_pat_\w{40,255}/,
    /^(?:api\.|uploads\.)?github\.com$|^raw\.githubusercontent\.com$/,
  ),
  token("gitlab-token", "a GitLab token", ["glpat-"], /glpat-[\w-]{20,255}/, /^gitlab\.com$/),
  token("slack-token", "a Slack token", ["xox", "xapp-"], /(?:xox[abeprs]|xapp)-\d[\w-]{18,255}/, /^slack\.com$/),
  token(
    "stripe-key",
    "a Stripe key",
    ["k_live_", "k_test_", "whsec_"],
    /(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,255}/,
    /^api\.stripe\.com$/,
  ),
  token("anthropic-key", "an Anthropic key", ["sk-ant-"], /sk-ant-[\w-]{24,300}/, /^api\.anthropic\.com$/),
  token(
    "openai-key",
    "an OpenAI key",
    ["sk-"],
    /(?<![-_])sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{24,300}|[A-Za-z0-9]{32,255})/,
    /^api\.openai\.com$/,
  ),
  token(
    "google-key",
    "a Google API key",
    ["aiza", "gocspx-", "ya29."],
    /(?<![?&]key=)AIza[\w-]{35}|GOCSPX-[\w-]{24,64}|ya29\.[\w-]{40,380}/,
    /\.googleapis\.com$/,
  ),
  token("npm-token", "an npm token", ["npm_"], /npm_[A-Za-z0-9]{36}/),
  token("pypi-token", "a PyPI token", ["pypi-ag"], /pypi-Ag[\w-]{50,380}/),
  token("huggingface-token", "a Hugging Face token", ["hf_"], /hf_[A-Za-z0-9]{34,40}/, /(?:^|\.)huggingface\.co$/),
  token("sendgrid-key", "a SendGrid key", ["sg."], /SG\.[\w-]{20,24}\.[\w-]{40,48}/, /^api\.sendgrid\.com$/),
  token(
    "service-token",
    "a service token",
    ["dop_v1_", "shpat_", "shpss_", "lin_api_", "ntn_", "hvs.", "dckr_pat_", "gsk_", "xai-", "sbp_"],
    /(?:dop_v1_|shp(?:at|ss)_|lin_api_|ntn_|gsk_|xai-|sbp_)[A-Za-z0-9]{32,128}|(?:hvs\.|dckr_pat_)[\w-]{24,255}/,
  ),
  token(
    "jwt",
    "a JSON Web Token",
    ["eyj"],
    /(?<![-_])eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{16,1400}/,
    undefined,
    11_500,
  ),
  {
    id: "slack-webhook",
    what: "a Slack webhook",
    issuer: /^hooks\.slack\.com$/,
    pattern: new Pattern({
      keywords: ["hooks.slack.com/"],
      regex: /hooks\.slack\.com\/services\/T\w{6,16}\/B\w{6,16}\/([A-Za-z0-9]{20,40})/g,
      before: 16,
      after: 96,
    }),
  },
  {
    id: "private-key",
    what: "a private key",
    pattern: new Pattern({
      keywords: ["private key--", "private key block--"],
      // All up to the closing line. Its lines may be numbered or quoted, so the key is then picked out of them.
      regex: /PRIVATE KEY(?: BLOCK)?-----((?:[^-]|-(?!----(?:END|BEGIN))){40,16000})/g,
      before: 24,
      after: 48_100,
    }),
  },
  {
    id: "url-password",
    what: "a password in a URL",
    byContext: true,
    pattern: new Pattern({
      keywords: ["@"],
      regex: /:\/\/[^\s:/@"'\\]{0,100}:([^\s/@"'\\]{6,200})(?=@[\w[])/g,
      before: 920,
      after: 1,
      shape: "word",
    }),
  },
  {
    id: "auth-header",
    what: "a credential in a header",
    byContext: true,
    pattern: new Pattern({
      keywords: ["bearer ", ": basic ", ": token "],
      regex: /(?:\bBearer|authorization["']?:[ "']{1,3}(?:Basic|token)) ([\w.~+/-]{20,2000}={0,2})(?![\w.~+/=-])/gi,
      before: 32,
      after: 2010,
    }),
  },
  named(
    assigned("password", "passwd", "passphrase", "_pass", "pwd", "secret", "token", "key"),
    NAME.source + ASSIGNS,
    "gi",
  ),
  named(
    [...assigned("_token"), "secret_", "_key_", "password_", "_token_"],
    `(?:_TOKEN|(?:SECRET|(?:API|SECRET|ACCESS)_KEY|PASSWORD|_TOKEN)_(?!ID|NAME|FILE|PATH|UR[IL]|ARN|HASH)[A-Z_]{1,16})${ASSIGNS}`,
    "g",
  ),
  named(assigned("token"), String.raw`(?<![\w-])token${ASSIGNS}`, "gi", true),
  named(["<password", "<secret", "<apikey", "<token"], "<(?:password|secret|apikey|token)>", "gi"),
  // The name and value pairs of Kubernetes and its like.
  named(
    ["password value", "secret value", "key value", "token value"],
    String.raw`(?:PASSWORD|SECRET|_KEY|_TOKEN)["']?\s{1,40}value: `,
    "g",
  ),
];
