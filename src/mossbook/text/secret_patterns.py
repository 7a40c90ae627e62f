"""What credentials look like: the forms that providers give them, and the signs of a real value."""

import re
from typing import NamedTuple


class Shape(NamedTuple):
    """`cues` are substrings, one of which every match holds. The group `secret`, if any, is what goes."""

    kind: str
    cues: tuple[str, ...]
    pattern: str
    needs: str = ""  # what every match holds as well


def _starting(prefix: str) -> str:
    """The prefix, after an escape such as %20 but no other letter or digit. It comes first for speed."""
    text = re.escape(prefix)
    return rf"{text}(?:(?<![A-Za-z0-9]{text})|(?<=\\[nrt]{text})|(?<=%[23][0AD]{text}))"


def _token(kind: str, prefixes: str, rest: str) -> Shape:
    cues = tuple(prefixes.split())
    return Shape(kind, cues, f"(?:{'|'.join(map(_starting, cues))})(?:{rest})")


def _webhook(host: str, path: str) -> Shape:
    return Shape("webhook", (host,), rf"{re.escape(host)}{path}(?P<secret>[\w/@-]{{20,}}+)")


# Every pattern is bounded, or cannot fail once it has begun a long run, so that matching is linear.
SHAPES = (
    _token("anthropic-key", "sk-ant-", r"[\w-]{20,}+"),
    _token("openrouter-key", "sk-or-v1-", r"\w{32,}+"),
    _token("openai-key", "sk-", r"(?:proj|svcacct|admin|None)-[\w-]{20,}+|[A-Za-z0-9]{20,}+[\w-]*+"),
    _token("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{20,}+"),
    _token(
        "gitlab-token",
        "glpat- gldt- glrt- glptt- glcbt- gloas- glft- glffct- glimt- glagent- glsoat- GR1348941",
        r"[\w-]{20,}+(?:\.\w\w\.?\w{7,}+)?",
    ),
    _token("aws-key-id", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("google-key", "AIza", r"[\w-]{30,}+"),
    _token("google-token", "ya29. GOCSPX- 1//0", r"[\w-]{24,}+(?>\.[\w-]{20,}+)*+"),
    _token("slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xoxo- xapp-", r"\d[\w-]{15,}+"),
    _token(
        "stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ sk_prod_ rk_prod_ whsec_", r"[A-Za-z0-9]{16,}+"
    ),
    _token("npm-token", "npm_", r"[A-Za-z0-9]{30,}+"),
    _token("pypi-token", "pypi-Ag", r"[\w-]{30,}+"),
    _token("huggingface-token", "hf_ api_org_", r"[A-Za-z0-9]{30,}+"),
    _token("mossbook-token", "mbk_", r"[\w-]{30,}+"),
    _token("sendgrid-key", "SG.", r"[\w-]{16,32}\.[\w-]{30,}+"),
    _token("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", r"[a-f0-9]{40,}+"),
    _token("shopify-token", "shpat_ shpss_ shpca_ shppa_", r"[a-fA-F0-9]{32,}+"),
    _token("docker-token", "dckr_pat_ dckr_oat_", r"[\w-]{20,}+"),
    _token("vault-token", "hvs. hvb. hvr.", r"[\w-]{24,}+"),
    _token("atlassian-token", "ATATT3 ATCTT3", r"[\w=-]{40,}+"),
    _token("tailscale-key", "tskey-", r"[\w-]{24,}+"),
    _token("private-key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}+"),
    _token("api-key", "gsk_ xai- pplx- r8_ lin_api_ ntn_ sbp_ dapi", r"[A-Za-z0-9]{32,}+"),
    _token("api-key", "sb_secret_ lsv2_pt_ lsv2_sk_ glsa_ sntrys_ pcsk_ nvapi- tvly- PMAK-", r"[\w-]{28,}+"),
    _token("api-key", "pnu_ pul- rubygems_ rdme_ sntryu_ squ_ sqp_ sqa_ CLOJARS_ p8e-", r"[A-Za-z0-9]{32,}+"),
    _token(
        "api-key", "AKCp cmVmdGtu dp.pt. dp.sa. dp.ct. NRAK- shippo_live_ shippo_test_", r"[A-Za-z0-9]{27,}+"
    ),
    _token(
        "api-key", "pscale_tkn_ pscale_pw_ pscale_oauth_ HRKU- xkeysib- xsmtpsib- sgp_ fo1_", r"[\w-]{32,}+"
    ),
    _token(
        "api-key", "sq0atp- sq0csp- figd_ CFPAT- CCIPAT_ bkua_ nfp_ pat-na1- pat-eu1- ATBB", r"[\w-]{22,}+"
    ),
    _token("api-key", "ops_eyJ glc_ eyJrIjoi fm2_ fm1r_ ABSK bedrock-api-key-", r"[\w+/]{48,}+={0,2}"),
    _token("api-key", "dp.st.", r"(?:[a-z\d_-]{2,35}\.)?[A-Za-z0-9]{40,}+"),
    _token("api-key", "dt0c01.", r"[A-Za-z0-9]{24}\.[A-Za-z0-9]{64}"),
    _token("api-key", "LTAI", r"[A-Za-z0-9]{20}(?!\w)"),
    _token("api-key", "re_", r"[A-Za-z0-9]{8}_[A-Za-z0-9]{24}(?!\w)"),
    _token("api-key", "key-", r"(?<![_:/.-]key-)[a-f0-9]{32}(?![\w.-])"),
    _token("api-key", "SK", r"[a-f0-9]{32}(?!\w)"),
    _token("api-key", "A3-", r"[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}"),
    Shape("api-key", ("-us",), r"(?<![\w-])[a-f0-9]{32}-us\d\d?(?![\w-])"),
    Shape("api-key", ("pat",), r"pat(?<!\wpat)[A-Za-z0-9]{14}\.[a-f0-9]{64}"),
    Shape("terraform-token", (".atlasv1.",), r"(?<!\w)\w{14}\.atlasv1\.[\w=-]{60,}+"),
    Shape("azure-secret", ("Q~",), r"(?<![\w~.-])[\w~.-]{3}\dQ~[\w~.-]{30,33}[\w~-]"),
    Shape("discord-token", (".G", ".X", ".Y"), r"(?<![\w.-])[MNO][\w-]{23,25}\.[GXY][\w-]{5}\.[\w-]{27,}+"),
    _token("jwt", "eyJ", r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]++){0,3}"),
    Shape("telegram-token", (":AA",), r"(?<!\d)\d{8,10}:AA[\w-]{32,}+"),
    _webhook("hooks.slack.com/", "(?:services|workflows|triggers)/"),
    _webhook("discord.com/api/webhooks/", ""),
    _webhook("discordapp.com/api/webhooks/", ""),
    _webhook("hooks.zapier.com/", "hooks/catch/"),
    _webhook("webhook.office.com/", "webhookb2/"),
    Shape(
        "signature", ("sig=", "Signature="), r"[?&;](?:sig|[\w-]{0,8}Signature)=(?P<secret>[\w%+/=-]{30,}+)"
    ),
)


def _command(names: str, flag: str) -> Shape:
    """A short flag means a password only to certain programs."""
    programs = names.split(",")
    program = f"(?:{'|'.join(programs)})"
    stop = f"(?:{program}|the|with|in|and|is|to|for|on)"  # another command, or a sentence about this one
    before = rf"\b{program}(?:\.exe)?(?= )(?:(?! {stop} )[^\n|;&]|(?<=\\)\n){{0,300}}?"
    return Shape(
        "password",
        (*(f"{each} " for each in programs), ".exe "),
        rf"{before} {flag}(?!{_PORTS}){_ARGUMENT}",
        " -" if flag.startswith(("-", "(?:-[")) else "",
    )


_ARGUMENT = r"""["']?(?P<secret>(?<=")[^"\n]{3,200}+|(?<=')[^'\n]{3,200}+|(?!-)[^\s"'`;|\\]{3,200}+)"""
_PORTS = r"[\"']?[\d.]{2,15}+:\d"
_QUOTED = r"""["'](?P<secret>[^"'\n]{3,200}+)["']"""
_IN_URL = r"[^\s\"'<>`]"

# Places that hold a password whatever it looks like. These cues are sought in lower case.
PLACES = (
    Shape(
        "password",
        ("://", ":\\/"),
        # To the last @ before a plain host. Or else it may hold a slash, unless it starts as a port does.
        r":(?:\\?/){2}[^\s:/\"'<>\[]{0,200}+:(?P<secret>[^\s/\"'<>`]{1,300}(?=@[\w-]{1,63}+(?:\.\w|:\d))"
        rf"|(?!(?:\d{{1,5}}|(?i:port))\\?[/?#,)])(?:(?!\?\w{{1,40}}=|://){_IN_URL}){{1,300}})@(?=[\w\[])",
        "@",
    ),
    Shape("password", ("@tcp(",), rf"(?<![\w.-])[\w.-]{{1,64}}+:(?P<secret>{_IN_URL}{{3,200}})@tcp\("),
    Shape(
        "password",
        ("sqlplus ", "jdbc:oracle"),
        r"(?:sqlplus |oracle:thin:)\w{1,64}+/(?P<secret>[^\s@]{3,99}+)@",
    ),
    _command(
        "curl",
        r"(?:-[A-Za-z]{0,4}[uU] ?|--(?:proxy-)?user[ =])[\"']?[\w.@+-]{1,80}+:(?!\d++(?!\S))",
    ),
    _command("mysql,mysqldump,mysqladmin,mariadb,mariadb-dump,7z,7za,unrar", "-p"),
    _command("mongo,mongosh,mongodump,mongorestore,mongoexport,mongoimport,cqlsh", "-p "),
    _command("docker login,podman login,registry login,az login,oc login,cf login,twine upload", "-p "),
    _command("sqlcmd,bcp,unzip,zip,mosquitto_pub,mosquitto_sub,ipmitool", "-P "),
    _command("redis-cli,valkey-cli", "(?:-a|AUTH) "),
    _command("ldapsearch,ldapadd,ldapmodify,ldapwhoami", "-w "),
    _command("smbclient", r"-U [\"']?[\w.\\/-]{1,80}+%"),
    _command("openssl", r"(?:-k |[\"']?pass:)"),
    _command("keytool,jarsigner", "-(?:src|dest)?(?:store|key)pass "),
    Shape(
        "password",
        (" / ",),
        r"\b(?i:cred(?:ential)?s|log ?in)(?: are| is| with|:) [\w.@-]{1,80}+ / "
        r"(?=[^\s\d]{0,40}+\d)(?P<secret>[A-Za-z][^\s,;/]{4,80}[^\s,;/.)])",
    ),
    _command("rabbitmqctl", r"(?:add_user|change_password) \S{1,80}+ "),
    _command("net use", r"/user:\S{1,80}+ (?!/)"),
    Shape("password", ("getconnection(",), rf"getConnection\([^,\n]{{1,300}}+,[^,\n]{{1,80}}+, ?{_QUOTED}"),
    Shape(
        "password",
        (" as the pass", " as pass", " is the pass", " for the pass"),
        r"(?<=[\s\"'`])(?=[^\s\d]{0,40}+\d)(?![A-Z\d-]{1,40}+\s|(?i:argon|pbkdf|sha|1pass))"
        r"(?P<secret>[A-Za-z][^\s\"'`/(]{6,60}+)[\"'`]? (?:as|is|for) (?:the )?password(?![\w-]| [a-z]{5})",
    ),
    Shape("password", ("sshpass ",), rf"sshpass -p ?{_ARGUMENT}"),
    Shape(
        "password",
        ("htpasswd ",),
        rf"htpasswd -(?=[A-Za-z]{{0,5}}b)"
        rf"(?:\w{{0,5}}n\w{{0,5}}|\w{{1,6}}+ \S{{1,200}}+) \S{{1,80}}+ {_ARGUMENT}",
    ),
    Shape(
        "password",
        ("requirepass ", "masterauth "),
        rf"(?m)(?:^|--|(?i:set ))(?:requirepass|masterauth) {_ARGUMENT}",
    ),
    Shape(
        "password",
        ("-stdin", "sudo -s"),
        rf"echo (?:-n )?{_ARGUMENT}[\"']? ?\| ?(?:sudo -S|[^\n|]{{0,200}}--password-stdin)",
    ),
    Shape(
        "password", ("chpasswd",), rf"echo [\"']?[\w.-]{{1,64}}+:{_ARGUMENT}[\"']? ?\| ?(?:sudo )?chpasswd"
    ),
    Shape("password", ("-securestring ",), rf"(?i)ConvertTo-SecureString (?:-String )?{_QUOTED}"),
    Shape(
        "password",
        ("identified ",),
        rf"(?:IDENTIFIED (?:WITH \w{{1,40}}+ )?BY |(?<=['\"`] )identified by (?=['\"])){_ARGUMENT}",
    ),
    Shape(
        "password",
        ("login ",),  # .netrc
        r"(?m)(?:\bmachine \S{1,200}+|^default)\s{1,40}+"
        r"(?:login \S{1,200}+\s{1,40}+|(?=\S++ \S{1,200}+\s{1,40}+login ))"
        rf"password {_ARGUMENT}",
    ),
    Shape(
        "password",
        (":543", ":6432:", ":*:"),  # .pgpass
        r"(?<!\S)[\w.*-]{1,200}+:(?:543\d|6432|\*):[A-Za-z_*][\w*-]{0,63}+:[A-Za-z_*][\w.*-]{0,63}+:(?P<secret>\S{3,200}+)",
    ),
    Shape(
        "password",
        ("auth=(", "auth(", "login(", "credential(", "credentials("),
        rf"(?:auth=|BasicAuth|DigestAuth|\.login|NetworkCredential|PlainCredentials)"
        rf"\([\"'][^\"'\n]{{1,80}}+[\"'], ?{_QUOTED}",
    ),
)

_STAND_IN = (
    r"(?i)redacted|example|placeholder|change.?(?:me|this|it)|replace.?(?:me|this|with)|dummy|xxxx|\*\*\*"
    r"|\.\.\.|…|•|(?<![a-z])your|[_ -]here$|\$[{(]|\{\{|%\(|^<.*>$|^\[.*\]$|^\{.*\}$|^%\w+%?$"
    r"|^(?-i:\$(?:[A-Z_][A-Z\d_]*|[a-z_:A-Z]+))$"
    r"|^(?:(?:my|the|a|some|new|old|test|fake|db|user)[_ -]?)?(?:pass(?:word|wd|phrase)?|pwd?|secret|token)$"
    r"|^(?:none|null|nil|true|false|undefined|str|string|required|optional|hidden|empty|unset|text)$"
    r"|^(?:prompt|missing|unknown|disabled|enabled|todo|tbd|n/a|flag|option|clause)$|^\$\d$|^[:@]\w*pass\w*$"
)
_NAME = r"[a-z]{1,20}(?:[A-Z][a-z]{1,20})*|(?:[A-Z][a-z]{1,20})+|[A-Z]{1,20}"
_NUMBERED = (
    r"\d{1,8}(?:[a-z]{1,6}|[qQhHwW]\d\d?)?|[a-z]{3,12}\d{1,3}[a-z]{2,12}|v\d(?:alpha|beta)\d|[a-z]\d\d[a-z]"
)
_NAME_ENDING = r"(?:Key|Token|Secret|Password|Type|Credential|_(?:KEY|TOKEN|SECRET|AUTH|key|token))s?$"
_REFERENCE = r"(?:[a-z]+://|~?/[a-z.]+/|/(?:Users|Library)/|~/|\.\.?/|[A-Z]:\\|(?:arn|vault|env|file|ssm|sha\d+):|projects/|ENC[(\[])"


def is_stand_in(value: str) -> bool:
    """Whether a value only shows where a secret would go."""
    return len(set(value)) < 3 or re.search(_STAND_IN, value[:200]) is not None


def is_made_of_words(value: str) -> bool:
    """Whether a value reads as a name, such as `settings.oauth2_token` or `tenant_2024_eu_west_1`."""
    if re.search(_NAME_ENDING, value[-20:]):
        return True
    if re.search(r"(?i)[b-df-hj-np-tv-xz]{8}", value[:200]):
        return False
    return all(map(_is_word, re.split(r"[-_./:]+", value[:200].strip("_"))))


def _is_word(part: str) -> bool:
    if len(part) <= 3 or re.fullmatch(rf"(?:{_NAME})\d{{0,4}}|{_NUMBERED}", part):
        return True
    # Such as `getOAuth2Client`: most of it is syllables, where random text breaks into ones and twos.
    words = re.findall(r"[A-Z]?[a-z]{3,}+", part)
    spoken = sum(
        len(each)
        for each in words
        if re.search("[aeiouyAEIOU]", each) and not re.search("[^aeiouy]{5}", each)
    )
    return part.isalnum() and len(words) > 1 and spoken >= 0.75 * len(part)


def is_reference(value: str) -> bool:
    """Whether a value says where a secret is kept."""
    return re.match(_REFERENCE, value) is not None


def looks_generated(value: str, least: int, *, literal: bool = False) -> bool:
    """Whether a value is long enough and looks random. A `literal` one cannot be a variable's name."""
    if len(value) < least or not value.isascii() or " " in value or value.isdigit():
        return False
    if is_stand_in(value) or is_reference(value):
        return False
    return (literal and value.isalnum() and not value.isalpha()) or not is_made_of_words(value)


def looks_random(value: str, least: int) -> bool:
    """For where little else speaks for a secret. Hashes and most ids have only one case, and do not pass."""
    is_mixed = value not in (value.lower(), value.upper()) and any(map(str.isdigit, value))
    return is_mixed and re.fullmatch(r"[\w+/-]++=*+", value) is not None and looks_generated(value, least)
