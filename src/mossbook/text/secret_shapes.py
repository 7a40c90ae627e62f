"""What credentials look like: the forms that providers give them, and the signs of a real value."""

import re
from typing import NamedTuple


class Shape(NamedTuple):
    """`cues` are substrings, one of which every match holds. The group `secret`, if any, is what goes."""

    kind: str
    cues: tuple[str, ...]
    pattern: str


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
    _token("gitlab-token", "glpat- gldt- glrt- glptt- glcbt- gloas-", r"[\w-]{20,}+(?:\.\w\w\.\w{9,}+)?"),
    _token("aws-key-id", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("google-key", "AIza", r"[\w-]{30,}+"),
    _token("google-token", "ya29. GOCSPX- 1//0", r"[\w-]{24,}+(?:\.[\w-]{20,}+)*+"),
    _token("slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", r"\d[\w-]{15,}+"),
    _token("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"[A-Za-z0-9]{16,}+"),
    _token("npm-token", "npm_", r"[A-Za-z0-9]{30,}+"),
    _token("pypi-token", "pypi-Ag", r"[\w-]{30,}+"),
    _token("huggingface-token", "hf_ api_org_", r"[A-Za-z0-9]{30,}+"),
    _token("mossbook-token", "mbk_", r"[\w-]{30,}+"),
    _token("sendgrid-key", "SG.", r"[\w-]{16,32}\.[\w-]{30,}+"),
    _token("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", r"[a-f0-9]{40,}+"),
    _token("shopify-token", "shpat_ shpss_ shpca_ shppa_", r"[a-fA-F0-9]{32,}+"),
    _token("docker-token", "dckr_pat_ dckr_oat_", r"[\w-]{20,}+"),
    _token("vault-token", "hvs. hvb.", r"[\w-]{24,}+"),
    _token("atlassian-token", "ATATT3", r"[\w=-]{40,}+"),
    _token("tailscale-key", "tskey-", r"[\w-]{24,}+"),
    _token("private-key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}+"),
    _token("api-key", "gsk_ xai- pplx- r8_ lin_api_ ntn_ sbp_ dapi", r"[A-Za-z0-9]{32,}+"),
    _token("api-key", "sb_secret_ lsv2_pt_ lsv2_sk_ glsa_ sntrys_ pcsk_ nvapi- tvly- PMAK-", r"[\w-]{28,}+"),
    _token("jwt", "eyJ", r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]++){0,3}"),
    Shape("telegram-token", (":AA",), r"(?<!\d)\d{8,10}:AA[\w-]{32,}+"),
    _webhook("hooks.slack.com/", "(?:services|workflows|triggers)/"),
    _webhook("discord.com/api/webhooks/", ""),
    _webhook("discordapp.com/api/webhooks/", ""),
    _webhook("webhook.office.com/", "webhookb2/"),
    Shape(
        "signature", ("sig=", "Signature="), r"[?&;](?:sig|[\w-]{0,8}Signature)=(?P<secret>[\w%+/=-]{30,}+)"
    ),
)

_STAND_IN = (
    r"(?i)redacted|example|placeholder|change.?(?:me|this|it)|replace.?(?:me|this|with)|dummy|xxxx|\*\*\*"
    r"|\.\.\.|…|•|(?<![a-z])your|[_ -]here$|\$[{(]|\{\{|%\(|^<.*>$|^\[.*\]$|^\{.*\}$|^%\w+%?$"
    r"|^(?-i:\$(?:[A-Z_][A-Z\d_]*|[a-z_:A-Z]+))$"
    r"|^(?:(?:my|the|a|some|new|old|test|fake|db|user)[_ -]?)?(?:pass(?:word|wd|phrase)?|pwd?|secret|token)$"
    r"|^(?:none|null|nil|true|false|undefined|str|string|required|optional|hidden|empty|unset|text)$"
)
_NAME = r"[a-z]{1,20}(?:[A-Z][a-z]{1,20})*|(?:[A-Z][a-z]{1,20})+|[A-Z]{1,20}"
_NAME_ENDING = r"(?:Key|Token|Secret|Password|Type|Credential|_(?:KEY|TOKEN|SECRET|AUTH|key|token))s?$"
_REFERENCE = r"(?:[a-z]+://|~?/[a-z.]+/|\.\.?/|[A-Z]:\\|arn:)"


def is_stand_in(value: str) -> bool:
    """Whether a value only shows where a secret would go."""
    return len(set(value)) < 3 or re.search(_STAND_IN, value[:200]) is not None


def is_made_of_words(value: str) -> bool:
    """Whether a value reads as a name, such as `settings.oauth2_token` or `accessToken`."""
    if re.search(_NAME_ENDING, value[-20:]):
        return True
    if re.search(r"(?i)[b-df-hj-np-tv-xz]{8}", value[:200]):
        return False
    parts = re.split(r"[-_./:]+", value[:200].strip("_"))
    return all(len(part) <= 3 or re.fullmatch(rf"(?:{_NAME})\d{{0,3}}", part) for part in parts)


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
