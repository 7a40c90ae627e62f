"""The English wordings that `rules` looks for, as patterns over a sentence in lower case."""

# How a request to keep something is worded.
FILLER = (
    r"(?>(?:no++|nope|yes|yeah|yep|ok(?:ay)?|oh|hey|well|right|great|good|thanks|wait|stop|sorry|wrong|ugh"
    r"|hmm++"
    r"|heads.up|update|upshot(?: for us)?|decision|change of plans?|anyway"
    r"|again|important|note|claude|one more thing|by the way|for the last time)[,.:!]++\s*+"
    r"|(?:and|but|also|so|please|pls|just|btw|fyi|ok(?:ay)?|oh|actually|ugh|hm++|heads.up"
    r"|no(?= no\b| we | i | never | always | don'?t ))\b[,:]?\s++"
    r"|(?!--\w|_\w++[./(]\S)[-–—*_]++\s*+){0,6}+"
)
ASKING = r"(?:(?:can|could|would|will) you |i(?: want| need|'d like| would like) you to )(?:please |also )?"
_PLACE = r"(?:repo(?:sitory)?|project|code ?base|monorepo|team|company|workspace|machine|org)"
SCOPE = (
    rf"(?:(?:in|on|for|across|throughout) (?:this|our|all(?: of)?(?: my| our)?|my) {_PLACE}s?\b|around here)"
)
LATER = (
    r"(?:from (?:now|here|today|this point) on(?:wards?| out)?|(?:going|moving) forwards?|henceforth"
    r"|starting (?:now|today)"
    r"|in (?:the |all )?future(?: sessions| conversations| chats)?(?! \w++s\b)"
    r"|for (?:all )?future (?:reference|sessions|conversations|chats|work)|for (?:the future|next time)"
    r"|as a (?:general |standing )?(?:rule(?: of thumb)?|convention|policy)(?! (?:in|to|for|of)\b))"
)
_THING = r"(?:this|that|these|the following|it)(?: (?:rules?|things?|facts?|preferences?|conventions?))?"
_KEEP = (
    rf"(?:(?:save|store|add|commit|put|keep)(?: {_THING})? (?:to|in|into) (?:your )?(?:long-term )?memory"
    rf"|(?:make|take) (?:a )?(?:mental )?note(?: of {_THING})?|(?:note|write|jot) (?:{_THING} )?down"
    rf"|note(?: {_THING})? (?:to (?:your)?self|for later|(?=for (?:the )?future|for next time))"
    rf"|(?:always )?remember|memori[sz]e|never forget|(?:save|keep) {_THING} for later)"
)
_MIND = rf"(?:(?:keep|bear)(?: {_THING})? in mind|(?:don'?t|do not) forget|for the record|reminder(?=:))"
_HEADING = (
    r"(?:(?:here(?:'s| is| are) )?(?:(?:a few|a couple of|some|two|three|one|a|my|our) )?"
    r"(?:(?:things?|something|rules?|facts?|notes?) (?:for you )?to (?:always )?remember"
    r"|(?:new|standing|general|house|ground|golden|project|team) (?:rule|convention)s?"
    rf"|(?:rule|convention|preference|note)s?(?= {LATER}| {SCOPE})|rule(?: of thumb)?)"
    rf"(?: {LATER}| {SCOPE})?(?= ?:))"
)
LEAD_IN = (
    rf"{FILLER}(?P<lead>(?P<asking>{ASKING})?(?:(?P<keep>{_KEEP})|(?P<mind>{_MIND})|{_HEADING}"
    rf"|(?P<later>{LATER}))"
    rf"(?:(?<= )|(?![\w'(/])))(?:,? ?(?:{LATER}|{SCOPE}|please|for later|for me))?"
    rf"(?P<link>(?: {_THING}(?:,? (?:{LATER}|{SCOPE}|please|for later|for me))?)?\*{{0,2}}(?: ?[:,]| [-–—]"
    r"| ?—|[.!]*+$)| that\b| to\b)?[\s*]*+"
)
CLOSING = (
    rf"(?:,? (?P<later>{LATER})|(?:[,;]| [-–—]) ?(?:so |and )?(?:please )?(?:{_KEEP}|{_MIND})(?: {_THING})?"
    rf"(?: {LATER})?)(?:,? please)?[.!]{{0,5}}$"
)
REPEAT = (
    r"(?:(?:as |like )?i(?:'ve| have)? (?:already |just )?(?:told you|asked you|said)(?: this| that)?"
    r"(?: already| before| earlier| twice| (?:\w++ ){1,2}times)?"
    r"|i keep (?:telling you|saying)|how (?:many times|often) (?:do i (?:have|need) to|must i|have i) "
    r"(?:tell you|told you|say|said|repeat)(?: this| it| myself)?|for the (?:last|\w{1,9}th|third) time"
    r"|(?:once|yet) again|again(?=[,:]))"
)
RULE_FORM = (
    r"(?:no|never|always|don'?t|do not|not to|(?:to )?(?:stop \w+?ing|(?:only )?use|always|never)|avoid"
    r"|we (?:only |don'?t |do not |never |always )?use|i (?:prefer|hate|don'?t (?:want|like))) \S"
)

TASK_VERB = (
    r"(?:fix|add|implement|create|build|make|write|update|change|refactor|rename|remove|delete|move|run|rerun"
    r"|try|check|install|redo|revert|undo|switch|replace|convert|continue|finish|open|look|show|go|get|set"
    r"|start)"
)

# Words that narrow a rule: a clause before it, a sentence after it, and a sentence that may do so.
CONDITION = (
    r"(?:(?:only|just|at least) )?(?:in|on|for|inside|within|under"
    r"|outside|across|with|during|at|when(?:ever)?"
    r"|while|where|if|unless|except|before|after|regarding|as (?:for|long as))\b"
    r"(?! (?:general|short|fact|any case|that case|least|last|real|what it"
    r"|second thought|\w++'s sake|the (?:\w++ time|love|record))\b)"
)
EXCEPTION = (
    r"\W{0,3}(?:(?:but|well|ok|oh|and),? )?(?:except|unless|excluding|(?:other than|apart from|aside from)"
    r"(?! that)|as long as|provided|(?:the )?(?:only |one )?exceptions?\b"
    r"|(?:only|not|just|never(?<=but never)|at least) (?:in|on|for|when|if|with|inside|outside|under|after)\b"
    r"|not the )"
)
RESERVATION = (
    r"^\W{0,3}(?:but|however|although|though|otherwise"
    r"|until)\b(?!,? (?:first|now|for now|please|can you|let))"
    r"|\b(?:though|tho|only)\W{0,3}$|\b(?:except(?:ions?)?|exempt|appl(?:y|ies) (?:only )?(?:to|in)|goes for"
    r"|only (?:about|for|in)|(?:is|are|'s) (?:still )?(?:fine|ok|okay|allowed)|can (?:stay|keep|still))\b"
)
_OWN_CLAUSE = (
    r"\b(?:i|we|you|it|that|this|is|are|was|were|has|have|not|no|thanks?|good|great|nice|perfect|cool|works"
    r"|done|\w++n't|\w{2,20}ed)\b"
)
NO_MERE_NAME = rf"^{TASK_VERB}\b|{_OWN_CLAUSE}"
QUESTION = (
    r"(?:^|[,:;] |[-–—] )(?:(?:what|how|why|who)(?:'?s|'?d)?\b(?! (?:i|we|you) )"
    r"|^which\b|wheres\b|where's\b|(?:which \w++|where|when) (?:do|does|did|is|are|should|can|would|will)\b"
    r"|(?:do|have) (?:i|we|you)\b|(?:does|did|is|are|was|should|shall|can|could|would|will|isn't|aren't) "
    r"(?:i|we|you|it|there|they)\b(?<!can you)(?<!could you)|^(?:does|did|is|are|should|shall|can) "
    r"|any (?:idea|tips|advice|thoughts)|i(?: was|'m| am)? (?:wonder|curious)|(?:right|correct)\W{0,3}$)"
)
ONWARDS = r" (?:with|is|was|to|on|from|in the|and)\b"  # "going forward with the plan"
JOINT = r"[,;] | [-–—]{1,2} |—|\n| (?=(?:and|but) )|\("
REPORTED = (
    r"\b(?:should|must|shall|will|would|can|could|needs? to|has to|said|says?|wrote|told|tells?|if|when"
    r"(?:ever)?"
    r"|unless|once|after|so that|to (?:\w++ ){1,4}$)\b|^(?:i(?! need| want|'d like)|it|they|he|she|make (?:it"
    r"|the|them)|have|let (?:it|the))\b"
)

# Where a statement ends and a task begins.
NEXT_TASK = (
    r"(?:[,;]| [-–—]| and\b) ?(?:(?:and|but|so) )?(?:now(?! on)|for now(?=,? \w++ \w)|anyway|let'?s|(?:can"
    r"|could) you|go ahead)\b"
    rf"|(?:,? so|[;\n]| [-–—]|,(?= please)) ?(?:please |just )?{TASK_VERB} (?:the|this|that|it|those|them"
    r"|again)\b"
    rf"|,? (?:and |then |and then )(?:please )?{TASK_VERB} (?:this|that|those|these|the (?:failing"
    r"|broken))\b"
)
ANY_TASK = rf"(?:,|,? (?:and|so|then|and then)) (?:please |just )?{TASK_VERB}\b(?= )"
LAST_TASK = rf"(?:[,;]|,? so) (?:please |just )?(?P<verb>{TASK_VERB}) (?!and |or )[^,]{{1,80}}$"
LEADS_TO_AN_ORDER = rf"(?:^|, ){CONDITION}|\b(?:when|whenever|if|time)\b|, {TASK_VERB} "
TASK = rf"\b{TASK_VERB} (?:an?|the|this|it|me)\b|\bshould\b"
SUBJECT = r"(?:i|we|my|our|the|this|all|every|there)\b"

# Signs that a statement will not last, or makes no sense without its conversation.
PASSING = (
    r"\b(?:for (?:now|the moment|the time being|today)|(?:this|that) (?:time|once)|right now|at the moment"
    r"|temporarily"
    r"|(?:for|in|during|of|on) (?:this|the current) (?:one|task|session|chat|conversation|change|pr|ticket"
    r"|run|step|fix"
    r"|commit|branch|case))\b"
)
WITHDRAWN = (
    r"\b(?:just kidding|jk|never ?mind|(?:scratch|forget|ignore) that|(?:just|only) for (?:now|today|this))\b"
)
_DATED = (
    r"\b(?:today|tonight|tomorrow|yesterday|earlier|yet|(?:i|we|you)(?:'ve| have)? "
    r"(?:just|already|still(?! (?:have to |need to )?(?:support|target|use) )))\b"
)
_POINTING = (
    rf"\b(?:this|these|those)\b(?! {_PLACE})|\b(?:that (?:way|one|file|again)|the (?:same|above|other|latter"
    r"|former)"
    r"|(?:like|do|doing|of) (?:that|so)|above|below|as follows|the following|option \w)\b|\b(?:that"
    r"|there)\W{0,5}$"
)
SOFTWARE = (
    r"\b(?:the|it|each) (?:\w++ ){0,2}?(?:app(?:lication)?|button|page|form|dialog|modal|screen|endpoint"
    r"|function"
    r"|method|component|widget|script|program|tool|bot|ui|api|server|system|field|menu|cli|command|parser"
    r"|site)"
    r" (?:should|must|needs to|has to|will|shall|is to)\b|\b(?:the|a|each) (?:user|customer|visitor|player)\b"
    r"|\busers (?:can|should|will)\b"
)
_UNSURE = (
    r"\b(?:maybe|perhaps|might|may (?:want|need|add)|could|probably|someday|not sure|i guess|i think"
    r"|we'll see)\b"
)
_OF_THE_TALK = (
    r"\b(?:i|we|you) (?:told|asked|said|talked|discussed|mentioned)\b|\bthe (?:first|second|last) one\b"
    r"|^you(?:'re| are) (?!to |not |never |only |allowed )|^let'?s (?:finish|start|continue"
    r"|fix|move|get|do)\b"
    r"|^whenever you(?:'re| are| can| get| have)\b"
)
IN_HAND = (
    r"\b(?:(?:the|your) (?:first|second|third|last|latest|previous|new|old|original|current|simpler) "
    r"(?:approach|option|way|version|idea|solution|suggestion|plan|design|variant|method|attempt)"
    r"|the (?:\w++ ones|new (?:helper|function|class|file|name|format))|the failing|keep going"
    r"|your (?:approach|idea|solution|suggestion|plan)|(?:approach|plan|variant) [a-d1-4]|remaining|the rest"
    r"|(?:lines?|steps?|phase) \d++)\b"
    r"|^the (?:function|method|class|variable|loop|helper|handler"
    r"|component|button|field|file|test|bug|error) "
    r"(?:\w{1,20}s|now|will|should)\b"
)
OF_THE_MOMENT = f"{PASSING}|{_POINTING}|{_DATED}"
NEEDS_CONTEXT = f"{_POINTING}|{_DATED}|{_UNSURE}|{_OF_THE_TALK}|{IN_HAND}"
BEHAVIOUR = (
    r"(?!all |every |each |any |our )(?:\S++ ){1,4}?(?:returns|raises"
    r"|throws|takes|accepts|emits|renders|shows"
    r"|displays|prints|retries|expects|defaults)\b"
)
CODE = (
    r"\b(?:use|not|never|of|than) (?:[^\s,]|[\d\W]{1,5}"
    r"|(?!snake_)[a-z]++[_(.]\S{1,40}|map|foreach|filter|reduce|let"
    r"|var|const|for|while|list|dict|set|tuple|int|float|null|none|true|false"
    r"|await|async|idx|tmp|err|ctx|res|req)(?:[\s,.]|$)"
)
LOCAL = rf"^(?:not )?to |^no (?:output|response|luck)|\b(?:the|anything)\b|{CODE}"
JOKE = r"\b(?:lol|lmao|rofl|(?:ha){2,9}|hehe)\b|[:;]-?[)p](?!\S)|[😂🤣😅😉😜🙃]"
REMARK = (
    r"^(?:i(?:'ll| will| won't|'m (?:going to|gonna)| am going to"
    r"| promise|'m never| should| need to| have to)|ill"
    r"|(?:i|we|you)(?:'ve| have)? (?!decided|agreed|switched|moved"
    r"|migrated|renamed|dropped|ditched|settled|standardi|stopped using|upgraded|need)(?:\w{2,20}ed|broken?"
    r"|owe|forgot|did|didn't|made|wrote|left|lost|ran|got|had|was|were)"
    r"|i(?:'m| am) (?:tired|busy|hungry|late|away|off"
    r"|out|in a))\b"
    r"|\b(?:(?:more|be) careful|do better|try harder|was|were|failed"
    r"|crashed|(?:is|are) (?:broken|down|failing|due)"
    r"|(?:have|got) an? (?:\w++ )?(?:meeting|call|appointment|demo|flight|interview|deadline)"
    r"|(?:at|by|until) (?:noon|\d\d?(?::\d\d)? ?(?:[ap]m|o'clock|(?=\W{0,3}$)))"
    r"|in (?:an?|\d++) (?:minute|min|hour|day)s?|(?:next|last) (?:week|month|night)"
    r"|(?:on|by|until|next) (?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)

# Whether what follows "remember" is a habit, a reminder, a statement or a recollection.
HABIT = (
    r"\b(?:always|never|whenever|every|each time|any ?time|before (?:\w++ing|each|any)|after (?:each|any)"
    r"|instead of)\b"
)
ONE_OFF = (
    r"\b(?:you (?:need|have|still|were|are|must|should)|(?:we|i|you)(?:'re|'m| are| am) (?:only )?(?!using"
    r"|running|living)\w+?ing|needs? (?:to|an?))\b"
)
ENQUIRY = r"(?:tell|show|remind) me (?:the|how|what|where|which|why)|explain (?:how|what|why)"
CLAUSE = (
    r"(?:i|we|you|always|never)\b|(?:\S++ ){1,6}?(?:is|are|isn't|aren't|has|have|must|should|can't|cannot"
    r"|doesn't"
    r"|don't|always|never|only|uses?|runs?|lives?|needs?|requires?|goes|go|means?|prefers?)\b"
)
RECALLED = (
    r"(?:when|how|what|why|where|who|which|if|whether|me|about)\b|(?:the |that )?(?!here|today)\w++ (?:we|i"
    r"|you|when|where|from last) "
)

# Rules that have no lead-in.
_OCCASION = r"(?:(?:when|before|after) (?:you |\w+?ing\b)[^,]{0,60}, )"
COMMAND = (
    rf"(?P<scope>{SCOPE},? )?(?P<occasion>{_OCCASION})?(?:please |(?P<we>we )|you (?:should |must )"
    rf"|{ASKING})?"
    r"(?:always|never(?:,? ever)?|(?:don'?t|do not) ever) (?:(?:make sure|remember|be sure) (?:to "
    r"|you ))?(?P<verb>[a-z-]++) (?!out |into )\S"
    r"|(?:whenever|every time|each time|any ?time) you [^,]{3,80}, (?:please )?(?!it\b|the\b|i\b"
    r"|you\b)(?P<then>[a-z]++) "
)
CUSTOM = (
    r"we (?:only )?use (?!an? |the )[^,;]{1,40}?(?:,| and| but)? (?:never|not|instead of|rather than) \S"
    r"|(?:we )?(?:don'?t|do not) use (?!an? |the )[^,;]{1,30}[,;] we use \S"
    r"|i (?:always |generally |usually )prefer \S|i prefer (?!an? |the |to )[^,;]{1,30} over \S"
    r"|i (?:always|never) (?:want you to|use) \S"
    r"|(?:our|the team's|the project's) (?:\w++ )?(?:convention is|(?:policy|rule"
    r"|standard) is (?:to|that)) \S"
    rf"|(?:this|our) {_PLACE} (?:only |always |never )?(?:uses|follows|requires) (?!too |a lot"
    r"|lots|more |some )\S"
)
LIKELY = (
    r"(?:we (?:only |don'?t |do not )?use|i prefer|next time,?|note that (?:we|our|i|my)) (?!an? |the |it "
    r"|th)\S|no (?:[\w-]++ ){1,3}?in (?:commit|pr\b|prs\b|pull request|your|our)"
)
PRACTICE = r"(?:we |i )?(?:always|never|only use|use|prefer|follow|(?:don'?t|do not) (?:use|allow))\b"
WORKFLOW = (
    r"\b(?:(?:force.)?push(?:ing)? (?:\w++ )?to|force.push|commit(?:s|ting)?|pushing|rebase|squash|deploy"
    r"(?:ing)?|prs?"
    r"|pull requests?|git|lint(?:er)?|run (?:\w++ ){0,3}tests|ask(?:ing)? (?:me|before|first)|without asking"
    r"|changelog)\b"
)
# What a person tells a colleague to do. Verbs such as show, return and retry say what a program should do.
WORKING_VERBS = """
use run write ask answer reply respond explain tell commit push force-push force merge rebase squash amend
deploy test lint format edit modify touch change add put keep follow prefer check create update install
delete remove name document mock hardcode hard-code import assume apologize apologise sign pin work branch
include make leave
"""

# Conventions and decisions that are mentioned in passing. Each speaks of a kind of thing, not of one thing.
_GENERIC = r"(?!(?:the|this|that|these|those|it|its|them|an?|my|your|any(?:thing)?|into|out|up|too|so)\b)\S"
_WORK = (
    r"(?:test|commit|commit message|pr|pull request|branch|branche|change|release|deploy|migration|flag"
    r"|setting|option|endpoint|function|method|classe|module|package|component|comment|docstring|doc|import"
    r"|dependencie|dependency|querie|query|log|log call|log line|error message|secret|timestamp|feature|fix"
    r"|fixe|handler|type|name|variable|script|fixture|route|model)"
)
_PRACTISED = (
    r"(?:use|write|follow|(?:squash|rebase)(?:[ -]merge)?|merge|deploy|release|ship|cut|support|target|pin"
    r"|keep(?! \w+?ing\b)|name|prefer|run|host|store|format|lint|indent|accept|allow|require|test|tag|sign"
    r"|review|version|track|document|commit|push|branch|publish|manage|mock)"
)
_OUTCOME = r"(?!(?:\w++ ){0,2}(?:pass|fail|work|break|crash|hang|green|red|time|stuck|succeed|now|still|too))"
_KINDS = r"(?!(?:the|this|these|those|my|some|both) )(?:[\w-]++ ){0,2}[\w-]+?s"
_IN_GENERAL = (  # a subject with no article, as in "test data" and "dates on letters"
    r"(?!(?:these|those|my|your|an?|some|both|i|you|we|he|she|they|there|which|now)\b)"
    r"(?:(?!the |this |that |it )[\w!./-]++ ){1,5}?"
)
_NO_FAULT = (
    r"(?!\d|un\w|\w+?(?:ing|ly)\b|\w+?ed (?!as |with |in (?!this |our ))"
    r"|(?:an?|all|no[nt]?|so|too|very|way|pretty|kind|still|out|off|full|being"
    r"|broken|wrong|slow|flaky|empty|null|none|red|bad)\b)"
)
_STYLE = (
    r"(?:conventional|(?:snake|camel|pascal|kebab|lower|upper|title|sentence)[ _-]?case"
    r"|(?:in the )?imperative"
    r"|(?:prefixed|suffixed) with|named after|written in|in (?:english|utc))\b"
)
OUR_WAY = (
    rf"(?:for (?!each |every |some |example |instance |now ){_GENERIC}\S*+(?: \S++){{0,2}}? )?"
    r"we(?: (?:always|never|only|still|also|now|usually|all|don'?t|do not|no longer|must|have to)){0,3}"
    rf" {_PRACTISED} {_GENERIC}"
    r"|we (?!\w+?(?:ed|ing)\b|(?:go|went|struggle|agree|start|begin|deal|live|fail|crash|end|continue)\b)"
    rf"\w++(?: test)? with {_GENERIC}\S*+(?: here)?(?:[,.]|$)"
    rf"|we (?:don'?t|do not) care about (?!.{{0,60}} here){_GENERIC}"
    rf"|(?:all )?our {_KINDS} (?:all |only |always )?(?:use|follow|run on|go (?:to|through)"
    rf"|are (?:based|built|written|hosted|stored|kept|managed) (?:on|in|with|by)) (?!\d|nowhere){_GENERIC}"
    rf"|{_KINDS} (?:(?:here|{SCOPE}) are (?:always )?{_STYLE}"
    rf"|are always {_NO_FAULT}[^,]{{1,40}} {SCOPE})"
    rf"|(?:this|our) {_PLACE} (?:is|runs) on (?!fire|hold|track|git|branch|main|master){_GENERIC}"
    r"|(?:staging|prod(?:uction)?) is (?:\w++[ -]only|(?:at |on )?(?:https?://|[a-z][\w-]*+\.[a-z]))"
    r"|(?:staging|prod(?:uction)?|ci|releases|deploy(?:ment)?s|backups) (?:now |only |always )?"
    r"(?:runs? (?:on|in|from)|(?:is|are) (?:hosted|cut|deployed) (?:on|from|by)"
    r"|(?:go(?:es)? out|happens?) (?:on|every|from)) "
    r"|(?:[\w-]++ )?\w+?s (?:live|belong) (?:in|under|next to|beside) "
    r"|(?:our |the )?(?:(?:max(?:imum)? )?line (?:length|width)|min(?:imum)? (?:\w++ ){1,2}?) ?is (?:now )?\d"
)
NORM = (
    r"we (?:must|should) (?:never|always) \w"
    rf"|{_IN_GENERAL}(?:(?:must|may) (?:never|always) |(?:is|are)(?:n'?t| not| never) allowed (?:to|in|on) "
    rf"|(?:is|are) (?:(?!always ){_NO_FAULT}[^,;]{{1,40}} (?:{SCOPE}|{LATER})|[\w-]+?[ -]style here))"
    r"|any(?:thing)? (?!idea|chance|of |other |more )(?:[^\s,]++ ){1,6}?"
    rf"(?:must|should|ha(?:s|ve) to|(?:needs|gets) an?) {_OUTCOME}"
    r"|we (?:never|don'?t|do not) (?!seem|need|want|have|get|see|know|care)\w++(?:, always |"
    rf" {_GENERIC}[^,;]{{0,60}}(?:without (?:asking|checking with)|, always ))"
    r"|we call [^,]{1,60}, (?:not|never) "
    r"|no [^,]{2,60}, ever\b"
    r"|keep (?:your )?(?:answers|replies|explanations) (?:short|brief|concise)"
    rf"|(?:every|any|all new|new) (?:[\w-]++ ){{0,3}}{_WORK}s? (?:(?:that|to|in|of) (?:\S++ ){{1,4}}?)?"
    rf"(?:always )?(?:must|should|needs?|ha(?:s|ve) to|gets? an?|go(?:es)? (?:in|through|under)) {_OUTCOME}"
    rf"|(?:all )?(?!the |this |these |those |my )(?:[\w-]++ ){{0,2}}{_WORK}s (?:(?:should|must) "
    r"(?:always|never|not)|must|always (?:gets? an?|go|needs?|use)|never (?:go|use)|follow"
    rf"|go (?:in|under|through)) {_OUTCOME}"
    r"|(?=\S{0,99}[/.ǂ])\S++ (?:is|are) (?:frozen|off.limits|vendored|(?:auto-?)?generated(?=[,;]| so| from)"
    r"|(?:copied|synced) from [^,]{1,40},? so (?:we )?(?:never|don'?t|do not) )"
    r"|(?!it |that |this |who )[a-z]++ (?:reviews|approves|signs off on|is in charge of|(?:owns|maintains)"
    r"(?! (?:the|an?|its) )) (?!are |is |were |for |of |in |on )"
)
DECISION = (
    r"we(?:'?ve| have)? (?:just |finally |now )?(?:(?:decided|agreed) (?:to (?:go with|use|drop|keep|stay"
    r"|stick|switch|move to|standardi[sz]e)|on|against)|(?:settled|standardi[sz]ed) on|stopped using"
    rf"|(?:switched|moved|migrated|upgraded)(?: over| back)? (?:to|from|off)|dropped|ditched) {_GENERIC}"
    r"|we(?:'re| are) (?:now )?(?:(?:moving|switching|migrating)"
    rf"(?: {_GENERIC}\S*+)?(?: over| back)? (?:to|from|off)|dropping"
    rf"|(?:going|sticking) with|no longer (?:using|supporting)|going to(?= \d)) {_GENERIC}"
    r"|(?:staging|prod(?:uction)?|ci|releases|deploy(?:ment)?s) (?:has |have |is |are )?"
    r"(?:mov(?:e[sd]?|ing)|switched) (?:to|off|from) "
    rf"|(?:[\w-]++ ){{1,4}}(?:is|are) \S*?\d[^,]{{0,20}} {LATER}"
    rf"|{_KINDS} (?:go|use|run|live|get|come|happen|need|ship) [^,;]{{1,60}} {LATER}"
)
BAN = (
    rf"(?:(?:don'?t|do not|never) (?:just |ever )?(?!worry|forget|know|think|see|care)\w++"
    rf"|stop \w+?ing(?: me)?|avoid) (?:an? )?{_GENERIC}"
)
BAN_IN_GENERAL = (
    r"^never (?!(?:mind|seen|heard|been|got|had|said|did|saw|thought|meant|knew|\w+?(?:ed|[^s]s|ing)"
    r"|in(?:side|to)?|outside|on|at|by|for|from|with(?:out)?|through|via|as|to|before|after|again|once)\b)|"
    rf"{SCOPE}|\bin (?:\w++ )?{_WORK}s\b(?![/.]\w)|\bwithout (?:asking|checking with|telling)\b"
    r"|\b(?:after|before|on|in|with) (?:every|each)\b|\b(?:to|on) (?:main|master)\b|\b(?:anywhere|ever)\b"
)
ROUTINE = (
    r"(?:run|format|lint|test|rebase|ask|check|update) [^,]{1,60} "
    r"(?:before|after) (?:every|each|any) (?:commit|push|pr|release|merge|change)\b"
)
CALLS_IT_A_RULE = (
    r"(?:that|this|it)(?:'?s| is) (?:(?:an?|the|our) (?:\w++ )?(?:rule|convention|policy|standard)"
    r"|(?:what|how) we (?:use|do|work)(?: it| things)?)(?: here)?\W{0,3}$"
)
GIVES_UP = (
    r"(?:forget(?: about)?|no more|drop|scrap|stop using|(?:don'?t|do not|never) use) "
    r"(?!that |this |these |those )[^,]{2,40}(?:,[^,]{2,30})?, $"
)
ASIDE = r"[,;:] | [-–—]{1,2} |—| (?=(?:and|but|so) )"
SUPPOSED = (
    r"\b(?:if|when(?:ever)?|unless|once|whether|suppose|assume|imagine|pretend|say|says|said|wrote|claims?"
    r"|told|so that|e\.g|example|make sure|ensure|for this)\b"
)
# A description of the program as it is comes before a request to change it.
FAULTED = (
    r"\b(?:currently|recently|at present|so far|but|which is|migrate|replace|switch|convert"
    r"|port (?:it|this|them)|get rid|(?:change|fix|stop) (?:it|that|this)|remove them"
    r"|slow|bug|wrong|problem|bad|should(?:n'?t)?|why)\b"
)
INSISTS = rf"\balways\b.{{1,60}}{SCOPE}"  # so "fix that" means the work that broke with it
SPEAKS_FOR_US = r"(?:for [^,]{1,40} )?we|(?:all )?our "
SPECIFIES = r"\b(?:write|build|create|implement|make|add|design|generate|need|want) (?:me )?(?:an?|some)\b"
PROSE = r"\b(?:write|draft) (?:\w++ ){1,3}(?:post|e-?mail|article|announcement|message|page|story|copy)\b"
AFTERTHOUGHT = (
    rf",? so (?:please |just )?(?:{TASK_VERB}|tag|ask|ping)\b|, (?:{TASK_VERB}|take) (?:one|it|that|them)\b"
)
# A sentence that has one of these words may hold such a mention.
MENTION_HINTS = """
we we're we've weve must should need needs has have always never follow go goes get gets live belong don't
dont not no stop avoid before after staging prod production ci releases deploys deployments backups length
width minimum min frozen generated vendored limits reviews approves signs charge owns maintains now forward
rule convention policy our here repo repository project codebase monorepo copied synced allowed any
anything ever keep
"""
# The patterns are slow to compile, so a sentence must first hold one of these.
LEAD_IN_HINTS = (
    *("remember", "memor", "note", " down", "forget", "in mind", "record", "reminder", "for later", "rule"),
    *("from now", "from here", "from today", "this point", "starting ", "forward", "henceforth", "future"),
    *("next time", "convention", "policy", "preference"),
)
REPEAT_HINTS = ("told", "tell", "said", "say", "asked", "repeat", "time", "again")
RULE_HINTS = (
    *LEAD_IN_HINTS,
    *REPEAT_HINTS,
    "no ",
    "always",
    "ever",
    "time",
    "use",
    "prefer",
    "follow",
    "requires",
    "allow",
    "standard",
)
