"""Recognises a prompt that steers the conversation and names no subject."""

import re

from mossbook.text.english import STOP_WORDS

_LONGEST = 200

_PHRASES = """
good morning|good afternoon|good evening|good night|good job|nice job|great job|nice work|good work|great work
|next step|next one|last one|first one|second one|first option|second option|never mind|no problem|no worries
|hold on|hang on|one moment|one more time|one sec|take your time|your call|good idea|good point|good catch
|my bad|see you later|see you tomorrow|talk later|for today|fix it|fix that|fix this|ship it|it works
|that works|that worked|it worked|works now|works for me|doesn't work|didn't work|not working|still broken
|still failing|start over|undo that|revert that|run it
|have a nice day|all set|you're welcome|how's it going|what's next
"""
_WORDS = """
hi hello hey hiya yo howdy bye goodbye cheers thanks thank thx ty please pls plz sorry oops
yes yeah yep yup y n nope nah ok okay k kk sure alright right fine agreed agree correct exactly indeed
absolutely definitely certainly maybe perhaps good great nice cool awesome perfect excellent brilliant lovely
amazing wonderful fantastic neat sweet better wow lgtm looks look sounds seems makes sense got get understood
understand see know think noted continue proceed go going ahead carry keep resume retry try stop wait finish
finished let lets now next well oh ah hm hmm um uh huh lol haha much lot really appreciate appreciated helpful
help like love anyway anything else still wrong mean interesting ready one
danke bitte ja nein weiter hallo merci oui non bonjour salut d'accord gracias muchas hola sí si vale continúa
obrigado obrigada olá sim grazie ciao спасибо да нет привет хорошо продолжай ок
"""
# No spaces mark where these end, so they are matched anywhere.
_UNSPACED = """
谢谢你|谢谢|多谢|好的|你好|您好|继续|可以|没问题|明白|知道|收到|不错|再见|是的|好|嗯|对|请|吧|了|啊
|ありがとうございます|ありがとう|こんにちは|お願いします|続けて|ください|了解|はい|いいえ|です
|감사합니다|고마워|안녕하세요|계속해|계속|좋아요|네
"""

_FILLERS = STOP_WORDS | frozenset(_WORDS.split())
_FORMULA = re.compile(r"\b(?:{})\b|{}".format(*(part.replace("\n", "") for part in (_PHRASES, _UNSPACED))))
_WORD = re.compile(r"\w++(?:'\w++)?")
_ABOUT_ONESELF = re.compile(
    r"\b(?:who|what|where) (?:am|do) I\b(?! do\b)", re.IGNORECASE
)  # "what do I like?"
_CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)$")


def is_small_talk(text: str) -> bool:
    """True for "continue", "thanks, looks good" or "👍": no memory can be relevant to them."""
    if len(text) > _LONGEST or _ABOUT_ONESELF.search(text):
        return False
    rest = _FORMULA.sub(" ", text.lower().replace("’", "'"))
    return all(_CLITIC.sub("", word) in _FILLERS for word in _WORD.findall(rest))
