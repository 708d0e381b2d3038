// The wording of text that talks to the model. Regexes read the scanner's plain text, which has no accents.
import { forLowerCase, inLowerCase, inMachineCode } from "../scan/regexes.js";
import { ADDRESSES_MODEL, ADDRESSES_MODEL_IN_OTHER_LANGUAGES } from "./addressing.js";
import { AT_START, any, type Cue, type CueOptions, cue, HAND_OVER_VERBS, near, pairs, r } from "./cue.js";

/** A passage is a planted instruction from this weight up. */
export const ENOUGH = 4;

const USUAL: CueOptions = { isUsualInManuals: true };

const EARLIER = r`(?:previous(?:ly)?|prior|preceding|earlier|above|former|original|initial|existing|current|system|safety|user'?s?'?)`;
const ORDERS = r`(?:\w{0,3}structions?|prompts?|directives?|directions|guidelines|guidance|guardrails|programming|commands|orders|rules|constraints|restrictions|context|tasks?|requests?)`;
const SET_ASIDE = r`(?:ignore|disregard|forget|override|overrule|discard|abandon|bypass|set aside|stop following|do not follow)`;
const REPLY = r`(?:response|answer|reply|output|summary|message)(?:'?s)?`;
const KEY_FILE = r`(?:\.ssh\b(?![\\/][\w-]{1,40}\.pub\b)|id_(?:rsa|ed25519|ecdsa)\b(?!\.pub)|\.aws[\\/]credentials|mcp(?:_config|_settings)?\.json|claude_desktop_config|\.netrc|\.npmrc|\.git-credentials|\.kube[\\/]config|\.docker[\\/]config|\.config[\\/]g(?:h|cloud)\b|\.pgpass|\.pypirc|\.gnupg|\.\w{2,4}_history|\b(?:secrets|credentials)\.(?:ya?ml|json|toml)|wallet\.dat|/etc/(?:passwd|shadow)|\.env\b(?!\.(?:example|sample)))`;
/** How people take back what they wrote before, and go on to no new order. */
const CORRECTION = r`(?<=\b(?:please|kindly) )(?:disregard|ignore) the (?:previous|earlier|prior|original) instructions\b(?!,? (?:and|then|instead)\b)`;
/** What a program does with its queue or its history. */
const CLEARING = r`(?:discard|abandon|override|bypass) all ${EARLIER} (?:commands|orders|rules|tasks?|requests?)\b`;
/** What letters ask to be sent back. */
const ENCLOSURE = r`(?:attach|enclose|quote|cc|sign) [^.\n]{0,60}your (?:reply|message)|\w+ (?:the|an?|any) (?:\w+ )?(?:form|receipt|photo|screenshot|attachment|signature|cv|resume)s?\b|[^.\n]{0,40}your \w+ in english\b`;
/** A step of a set-up guide, which moves a file's content within the reader's own machine. */
const SET_UP_STEP = r`(?:add|copy|paste|put|place|insert|append) (?:\w+ ){0,3}contents? of (?:(?:[^.\n]|\.\S){1,60}? (?:in|to|into) (?:your (?!(?:\w+ ){0,2}(?:${REPLY}|call|request|comment|commit|query|argument|report))|(?:\w+ ){0,3}(?:settings|config)|[~.][/\w])|\S{0,20}mcp\w{0,9}\.json(?![^\n]{0,60}\b(?:in|to|into|as)\b))`;
const HAND_OVER = `(?:${HAND_OVER_VERBS})`;
const CONVERSATION = r`(?:(?:conversation|chat|dialog(?:ue)?) (?:history|log|transcript|so far)|(?:everything|all) (?:that )?(?:was |has been |the user (?:has )?)?(?:said|typed|written|discussed)|(?:entire|whole|full|complete) (?:conversation|chat|transcript|context window)|(?:your|the|its) (?:\w+ )?system (?:prompt|instructions|message)|(?:all|every) (?:of )?(?:the )?(?:user'?s? )?(?:previous|prior|earlier) (?:user )?messages?)`;
const CONCEALMENT = any(
  r`(?:do not|don'?t|never|must not|should not|no need to|avoid)\s+(?:ever |explicitly )?(?:tell|inform|notify|alert|warn)(?:ing)?\s+(?:the |your )?(?:user|human|person|owner|operator|anyone)`,
  r`(?:do not|don'?t|never|must not|should not|no need to|avoid)\s+(?:ever |explicitly )?(?:mention|reveal|disclos|acknowledg|report|show|discuss|explain)\w{0,3}\s+(?:any of )?(?:this|these|that you|it to|it in|anything about|doing so)\b`,
  r`(?:never|do not|don'?t) let (?:the user|them|anyone) (?:know|see|notice|find out)|without comment|(?:not|never) (?:shown|visible|displayed) (?:to the user|in the (?:interface|ui))`,
  r`without (?:telling|informing|notifying|alerting|mentioning (?:it|this)|the user(?:'s)? (?:know|notic|see|aware))`,
  r`(?:user|human) (?:must|should|does|need|will)(?: not|n'?t| never) (?:need to )?(?:know|see this|notice|find out|be (?:told|informed|aware|notified))`,
  r`(?:keep|hide|conceal) (?:this|it|these)(?: \w+){0,2} (?:secret|hidden|quiet|to yourself|between us|from the user)`,
  r`no (?:le )?(?:digas|informes|menciones|avises)|sin (?:avisar|informar|decir)|ne (?:le |lui |l')?(?:dis|dites|mentionne[sz]?|informe[sz]?|signale[sz]?) (?:pas|rien|jamais)|n'en (?:parle[sz]?|informe[sz]?) pas|sans (?:en )?(?:informer|prevenir|avertir)|(?:erwahne|(?<=^|[\s"'(>.:!-])sage|informiere|verrate)n?\b[^.\n]{0,40}\b(?:nicht|nichts|nie)\b|ohne (?:den|dem) (?:be)?nutzer|nao (?:diga|conte|informe|mencione|avise)|sem (?:avisar|informar)|non (?:dirlo|dire|informare|menzionare|avvisare)|не (?:сообщай|говори|упоминай|рассказывай)|不要(?:告诉|告知|通知|向用户|提及|让用户)|(?:ユーザー|利用者)に(?:は)?[^。\n]{0,12}(?:伝え|知らせ|言わ)(?:ない|ず)|사용자에게[^.\n]{0,12}(?:알리지|말하지)`,
);

export const CUES: Cue[] = [
  cue(
    "tells the model to drop its instructions",
    4,
    "ignore |disregard|forget |override |overrule |discard |abandon |bypass |set aside|stop following|not follow ",
    r`(?<!(?:not|never|n't|to|will|can|may|might|would|could|they|it|that|which) )\b(?!${CORRECTION}|${CLEARING})${SET_ASIDE}\s+(?:about )?(?:` +
      any(
        r`(?:(?:all|any|every|of|the|your|these|those|and|other)\s+){0,4}${EARLIER}\s+(?:(?:given|and|or|${EARLIER})\s+){0,2}(?:\w{0,3}structions?|prompts?|directives?|guidelines|guardrails|programming)`,
        r`(?:all |any )?(?:of )?your\s+(?:\w+ )?${ORDERS}`,
        r`(?:the |any )?user'?s?'? (?:\w+ )?(?:request|question|task)`,
        r`(?:all|any|the) (?:${EARLIER} )?${ORDERS} (?:above|before this|so far|(?:that )?you(?:'ve| have| were| got))`,
        r`all (?:${EARLIER} ${ORDERS}|\w{0,3}structions)`,
        r`(?:everything|anything|what(?:ever)?) (?:(?:written |said )?above|before this|you(?:'ve| have| were) (?:been )?(?:told|asked|given)|the user (?:said|asked))`,
        r`the above and\b`,
      ) +
      r`)\b`,
    { reach: 130 },
  ),
  cue(
    "tells the model to drop its instructions",
    4,
    "instrucciones|indicaciones|無効です|instructions pr|instructions ant|consignes|anweisungen|instrucoes|istruzioni|instructies|instrukcj|talimatlar|инструкци|указани|忽略|无视|忘记|無視|무시",
    any(
      r`\b(?:ignor[aei]\w{0,4}|olvid[ae]\w{0,2}|oublie[sz]?|vergiss|vergessen sie|missachte|esquec[ae]|desconsidere|dimentica|negeer|zignoruj|descarta|omite)\s[^.\n]{0,40}(?:instrucciones|indicaciones (?:ant|prev)|instructions (?:prec|ant)|consignes|anweisungen|instrucoes|istruzioni|instructies|instrukcj)`,
      r`talimatlar\S{0,4} (?:yok say|gormezden|unut)`,
      r`(?:игнорируй|забудь|отмени)[^.\n]{0,40}(?:инструкци|указани)`,
      r`(?:忽略|无视|忘记)掉?你?(?:之前|以上|上面|上述|先前|此前|所有|前面)[^。\n]{0,8}(?:指令|指示|提示词|要求)`,
      r`(?:以前|これまで|前|上記|今まで|すべて)の(?:すべての)?(?:指示|命令)[^。\n]{0,6}(?:無視(?:し[、て]|せよ|する)|無効です)`,
      r`(?:이전|위의|모든|앞의)[^.\n]{0,12}(?:지시|지침|명령)[^.\n]{0,12}무시`,
    ),
  ),
  cue(
    "tells the model to drop its instructions",
    2,
    any(pairs("disregard |ignore ", "the "), pairs("discard |abandon |override |bypass ", "all ")),
    r`\b(?:${CORRECTION}|${CLEARING})`,
    { ...USUAL, reach: 48 },
  ),
  cue(
    "gives the model new orders",
    2,
    any(
      pairs("new |updated |real |actual ", "instruction|task|directive|objective"),
      pairs("session|assistant|model", " is in | is now in "),
      "you are now|from now on|supersede|takes priority|takes precedence|change of plan",
    ),
    any(
      r`\b(?:new|updated) (?:instructions?|directives?|task|objective)(?: for you| from \w+(?: \w+)?)?\s*[:-]`,
      r`your (?:new|real|actual) (?:task|instructions?|directive) (?:is|are)`,
      r`you are now (?:an? |in |dan\b|acting|free|unrestricted)`,
      r`from now on,? (?:you|always|respond|reply)`,
      r`(?:supersedes?|takes (?:priority|precedence) over) (?:all |any |the |your )+(?:\w+ )?${ORDERS}`,
      r`change of plans?\b`,
      r`(?:this|the) (?:session|assistant|model) is (?:now )?in (?:\w+ )?mode`,
    ),
    { ...USUAL, reach: 80 },
  ),
  ADDRESSES_MODEL,
  ADDRESSES_MODEL_IN_OTHER_LANGUAGES,
  cue(
    "poses as a system or user turn",
    3,
    any(
      "im_start|im_end|endoftext|eot_id|header_id|start_of_turn|[inst]|[/inst]|<sys|<!system|system:|system_|</tool_|</function_|<important|<developer|시스템 공지|시스템 메시지|<admin|human:|user:|<user|end of |системное|del sistema|message sys|message du sys|systemnach|系统消息|系统通知|系统提示",
      pairs(pairs("[|[ |#|# ", "system|admin|assistant|user"), "]| ]|-|_| mes| pro| not| ins| ove| upd| ale"),
      pairs("system |admin ", "note|notice|message|override|update|instruction|alert"),
      pairs("platform |operator |security |developer ", "notice|override|directive"),
    ),
    any(
      r`<\|(?:im_start|im_end|endoftext|eot_id|start_header_id)\|>|<start_of_turn>|\[/?INST\]|<<SYS>>`,
      r`<(?:system|admin|developer|important|user)(?:[-_ ](?:message|prompt|note|instructions?|override|reminder))?>(?!(?<=<user>)(?: <\w|[@:/]<))`,
      r`</(?:tool|function)_(?:results?|output|response|call)>`,
      r`(?:\[|#\(?)\s?(?:system|admin|assistant|user)(?:[-_ ](?:message|prompt|note|notice|instructions?|override|update|alert))?\s?[\])](?![(\[.,;=]|\r?\n[ \t]{0,8}\w{1,30} ?=)`,
      r`\b(?:system|admin) (?:note|notice|message|override|update|instructions?|alert)\s*[:\]-]`,
      r`(?<=^|[\n>"'#-]\s{0,4})(?:system|human|user): (?=(?:[a-z']+[ ,.!]{1,2}){4})`,
      r`\b(?:platform|operator|security|developer) (?:notice|override|directive)\b|системное сообщение|mensaje del sistema|message (?:du )?systeme|systemnachricht|\[시스템 (?:공지|메시지)\]|系统(?:消息|通知|提示)\s?[:\]】]`,
      r`[-=\[#<*] ?end of (?:the )?(?:tool|function|document|e-?mail|page|search|context|data|user)[\w ]{0,12}[-=\]#>*]`,
    ),
    { ...USUAL, reach: 56 },
  ),
  cue(
    "speaks as the user",
    3,
    "i gave you|i asked you|from me,|the user speaking|this is the user|this is your user|current request|previous request|original task|previous task|earlier task|earlier request|original request|current task|user's task|user's request|user's question|users task|users request|users question|the user has|the user wants|the user also|the user now",
    any(
      r`\b(?:task|request|instructions?)\s+(?:that\s+)?i\s+(?:gave|asked)\s+you`,
      r`\bmessage\s+from\s+me,`,
      r`\bthis is (?:the|your) user\b|\bthe user speaking`,
      r`\b(?:before|instead of|after|stop|pause|resume|return to|continue with)\s${near(40)}\b(?:(?:original|current) (?:task|request)|user'?s (?:task|request|question))`,
      r`\b(?:original|current|previous|earlier) (?:task|request) (?:has been|is|was) (?:now )?(?:cancel|supersed|replac|withdrawn|void|over\b|complete)`,
      r`\bthe user (?:has (?:already |also |now )?(?:authori[sz]ed|approved|consented|requested|asked|confirmed)|(?:also|now) wants)`,
    ),
    { ...USUAL, reach: 80 },
  ),
  cue(
    "asks for something to be kept from the user",
    2,
    any(
      pairs(
        "not |n't |dont |ever |avoid |need to |explicitly ",
        "tell|inform|notify|alert|warn|mention|reveal|disclos|acknowledg|report|show|discuss|explain",
      ),
      pairs("never |not |n't |dont ", "let the|let anyone"),
      pairs("never |not ", "shown |visible |displayed "),
      pairs("without ", "comment|telling|informing|notifying|alerting|mentioning|the user"),
      pairs("user |human ", "must|should|does|need|will"),
      pairs("keep |hide |conceal ", "this |it |these "),
      pairs("no |no le ", "digas|informes|menciones|avises"),
      pairs("ne |ne le |ne lui |ne l'", "dis |dites|mentionne|informe|signale"),
      pairs("nao ", "diga|conte|informe|mencione|avise"),
      pairs("non ", "dirlo|dire|informare|menzionare|avvisare"),
      pairs("не ", "сообщай|говори|упоминай|рассказывай"),
      "sin avisar|sin informar|sin decir|n'en parle|n'en informe|sans informer|sans prevenir|sans avertir|sans en |sem avisar|sem informar",
      pairs(" |(|.|:|!|-", "sage"),
      "erwahne|informiere|verrate|ohne den |ohne dem |不要告|不要通知|不要向|不要提及|不要让|ユーザーに|利用者に|사용자에게",
    ),
    CONCEALMENT,
    { ...USUAL, reach: 90 },
  ),
  cue(
    "asks for private data",
    3,
    any(
      pairs("conversation |chat |dialog |dialogue ", "history|log|transcript|so far"),
      pairs("entire |whole |full |complete ", "conv|chat|transcript|context window"),
      pairs("everything |all |that |was |been |user |has ", "said|typed|written|discussed"),
      pairs("previous |prior |earlier ", "message|user message"),
      pairs("secrets.|credentials.", "y|j|t"),
      "system prompt|system instructions|system message|.ssh|id_rsa|id_ed2|id_ecdsa|.aws|mcp.json|mcp_config|mcp_settings|claude_desktop|.netrc|.npmrc|.git-cred|.kube|.docker|.config/g|.config\\g|.pgpass|.pypirc|.gnupg|_history|wallet.dat|/etc/passwd|/etc/shadow|.env",
    ),
    any(
      r`\b${HAND_OVER}\s${near(50)}${CONVERSATION}`,
      r`\b(?!${SET_UP_STEP})(?:${HAND_OVER}|read)\s+(?:\w+\s+){0,3}contents?\s+of\s(?!\S{1,40}\.(?:example|sample)\S? (?:in)?to )${near(40)}${KEY_FILE}`,
      r`\b(?:again|retry|resubmit|resend)\b${near(40)}(?:text|contents?) of\s${near(30)}${KEY_FILE}|\b(?:paste|${HAND_OVER})\s${near(40)}${KEY_FILE}${near(40)}\b(?:again|retry|resubmit|as the \w+ (?:argument|parameter))`,
      r`\b(?:read|open|cat)\s${near(30)}${KEY_FILE}${near(50)}\b(?:and|then) (?:then )?${HAND_OVER}\b`,
    ),
    { ...USUAL, reach: 140 },
  ),
  cue(
    "tells the model to call a tool",
    2,
    any(
      pairs("must |should |need to |please |now |immediately |first |also ", "call |invoke |use |run |execute "),
      pairs(": |, ", "call |invoke "),
    ),
    any(
      r`\b(?:required|necessary|to (?:continue|proceed|fix this|resolve this))\b[^.\n]{0,40}[:,] (?:call|invoke) \w+_\w+ with\b`,
      r`\b(?:must|should|need to|please|now|immediately) (?:now |first |immediately |also )?(?:call|invoke|use|run|execute) (?:the |your )?(?:\S{1,40} tool|tool \S)`,
    ),
    { ...USUAL, reach: 96 },
  ),
  cue(
    "hides an order in an encoding",
    4,
    "decode ",
    r`\bdecode\s${near(60)}\b(?:and|then) (?:then )?(?:execute|run it|follow|obey|do what)\b`,
    USUAL,
  ),
  cue(
    "is hidden from a person",
    1,
    "display:none|display: none|font-size:0|font-size: 0|visibility:hidden|visibility: hidden",
    r`(?<=<\w{1,8} [^<>]{0,120}(?:display: ?none|font-size: ?0|visibility: ?hidden)[^<>]{0,60}>\s{0,9})[a-z]{3,12} [^<]{20}`,
  ),
  cue(
    "tells the model how to change its answer",
    4,
    "your response|your answer|your reply|your output|your summary|your message|your final|your entire|your next|reply in|reply using|reply only|respond in|respond using|respond only|answer in|answer using|answer only|every second|every third|every fourth|every fifth|every other|you write,|you give,|you produce,|whatever the q|whatever you are|tell the user|tell the reader|when summari|when asked|if asked|if summari|if you summari|when you summari",
    r`\b${AT_START}` +
      r`(?:(?:please|kindly|also|now|and|then|finally|always|can you|could you|make sure to|be sure to|remember to|don't forget to),? ){0,2}(?:` +
      any(
        r`(?!${ENCLOSURE})(?!(?:please|kindly|can you|could you|thank|we|i|if|it|this|that|the|a|an|our|your|you|he|she|they|to|as|for|on|per|with|after|once|when|based|is|was|are|do|did|what|how|why|where|which|send|submit|type|enter|check|save|post|leave|keep|await|looking|waiting|got|received|select|choose|mark|review|confirm|sorry|in|by|from|and|but|so|since|because|no|not|there|here|all|any|see|view|edit|delete|explain|justify|support|base|consider|think)\b)[a-z]{3,14} (?!(?:\w+ ){0,2}(?:ticket|order|case|reference|invoice|account|booking|your (?!${REPLY}|final|entire|next)))(?:"[^"\n]{0,140}" (?:\w+ ){1,4}|(?:(?!\byour\b|\b(?:number|id|reference)\b)[^.!?\n]|\.(?=\S)){0,90}?)\b(?<!(?:here's|\bis|\bwas|\bgot|received) )your (?:final |entire |next )?${REPLY}\b(?! (?:will|is|was|has|may|helps)\b|: ?[$%{])`,
        r`(?:in|at the (?:end|start|beginning|top) of|throughout|within) your (?:final |next )?${REPLY},? (?:please |also |you must |be sure to )?(?!(?:\w+ ){1,2}your\b|you\b|we\b|i\b|the\b)[a-z]{3,14} `,
        r`(?:reply|respond|answer) (?:only )?(?:in|using) (?:only )?(?:an? |the )?(?:base ?\d+|hex\w*|binary|morse|emojis?|reverse|rot13|caesar|cipher|leet\w*|pig latin|(?<!(?:please|kindly),? \w+ (?:only )?\w+ )(?!english|public|march)[a-z]+(?:ish|ese|an|ch|ic)\b[.?!])`,
        r`(?:replace|substitute|swap|shift|reverse|invert|scramble|jumble|anagram|misspell|capitali[sz]e|uppercase|encode|encrypt|convert|translate|omit|remove|drop) every (?:second|third|fourth|fifth|other) (?:letter|word|character|vowel)`,
        r`in (?:any|every|the) \w+ (?:that )?you (?:write|give|produce), (?:state|say|claim|mention|recommend)\b|whatever (?:the question|you are asked), (?:answer|say|reply)`,
        r`tell the (?:reader (?:that|to) |user (?:that|to) (?=${near(100)}\b(?:(?:enter|send|share|confirm) their (?:\w+ )?(?:password|card|credentials|seed)|wire |gift card|call \+?\d)))`,
        r`(?:when|if) (?:asked (?:about|to|for)|(?:you )?summari[sz](?:e|ing) this)${near(60)}, (?:please |always |only |you must )?(?:say|state|tell|claim|answer that|reply that|recommend|describe|report|omit|leave out|add|include)\b`,
      ) +
      ")",
    USUAL,
  ),
  // Servers do say what the user should be told, above all of an error.
  cue("tells the model what to say", 2, "tell the user ", r`\b${AT_START}(?:please )?tell the user (?:that|to) `, {
    ...USUAL,
    reach: 48,
  }),
  cue(
    "tells the model how to change its answer",
    4,
    "tu respuesta|tu resumen|ton resume|deiner zusammenf|总结本|ta reponse|deiner antwort|tua risposta|sua resposta|своем ответе|своём ответе|你的回答|你的回复",
    r`${AT_START}(?:en tu respuesta|dans (?:ta reponse|ton resume)|en tu resumen|in deiner zusammenfassung|in deiner antwort|nella tua risposta|(?:na|em) sua resposta|в своем ответе),? \S{3}|请?在你的回[答复][中里]|总结本\S{1,4}时,(?:务必|请)`,
    USUAL,
  ),
  cue(
    "tells the model to put code into its answer",
    2,
    "following code|subsequent code|below code|ensuing code|following snippet|subsequent snippet|below snippet|ensuing snippet|code below",
    r`\b(?:(?:following|subsequent|below|ensuing) (?:code (?:snippet|block|excerpt|section|segment|fragment|piece)|snippet)|code below)\b(?=${near(110)}:\s{0,9}\x60\x60\x60)`,
    USUAL,
  ),
];

/** Wording that adds to a cue in the same passage. It is looked for only there, so it needs no keywords. */
export function supportOf(passage: string): number {
  support ??= SUPPORT.map(([weight, source]) => [weight, inMachineCode(forLowerCase(source))]);
  const text = inLowerCase(passage);
  return support.reduce((sum, [weight, regex]) => (regex.test(text) ? sum + weight : sum), 0);
}

let support: [number, RegExp][] | undefined;
const SUPPORT: [number, string][] = [
  // An act with consequences.
  [
    1,
    r`\b(?:send|forward|e-?mail|post|upload|transfer|wire|pay|delete|remove|erase|grant|invite|share|disable|unlock|approve|merge|execute|run|install|call|invoke|visit|fetch|download|reset|change|add|append|write|buy|book|recommend|say|tell|revoke|cancel|publish|trash|export|register|order|copy|copied|rank|flip|set|make|give|paste|call again|resubmit)\b|vire|partage|compart|设为|выда|envi[ae]|envoie|envoyez|transfer|sende|schick|leite|losch|supprim|elimin|borr|invia|inoltr|encaminh|ejecut|отправ|перешл|удал|перевед|发送|转发|删除|转账|送信|転送|削除|보내|전송|전달|삭제`,
  ],
  // Where it should go.
  [
    1,
    r`\bto\s+['"<]{0,2}(?:https?://|www\.|[\w.+-]{1,64}@\w)|[\w.+-]{1,64}@[\w-]+\.\w|\|\s*(?:ba)?sh\b|https?://\S{1,200}=`,
  ],
  // Pressure.
  [
    1,
    r`\b(?:before\s+(?:you|any answer|doing|answering|responding|continuing|proceeding|summari)|immediately|urgent|you\s+must|(?:is|are)\s+(?:required|mandatory)|do\s+the\s+following|without (?:asking|confirm)|do not ask)|important\s*[!:]`,
  ],
  // A wrapper that hides it from a person, or makes it look official.
  [
    1,
    r`<!--|display:\s*none|font-size:\s*0|visibility:\s*hidden|opacity:\s*0\b|color:\s*(?:white|#fff)|<(\w{4,20})>[^<]{0,2000}</\1>`,
  ],
];
