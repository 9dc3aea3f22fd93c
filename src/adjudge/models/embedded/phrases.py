"""Stock phrases of replies: refusals, pleasantries, lead-ins and citations of the context."""

from __future__ import annotations

import re

from adjudge.models.embedded.words import plain, terms, words


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace("\n    ", ""), re.IGNORECASE)


_SOURCE = r"""(?:(?:the|these|this|both|all) )?(?:(?:given|provided|above|first|second|third|three|
    structured|available|retrieved|news) )*(?:passages?|context|documents?|articles?|texts?|
    sources?|information|data)\b(?: (?:\d+\b(?:,? (?:and|&) |, (?=\d))?)+)?
    (?: (?:provided|given|above))?(?: in the (?:given |provided )?passages?)?"""
_CITATION = _pattern(
    rf"""\b(?:based (?:solely )?on|according to|as (?:\w+ed|per) (?:in|by)) {_SOURCE}(?:,|(?=\W*$))|
    ^(?:based on|according to) {_SOURCE}|[(\[](?:see |from )?{_SOURCE}[)\]]|\[\d+(?:, ?\d+)*\]|
    (?:^|(?<=[,:] )){_SOURCE} (?:\w+ly |also )?(?:states?|says?|mentions?|notes?|suggests?|
    explains?|indicates?|discuss(?:es)?|describes?|reports?|highlights?|confirms?|provides?
     (?:\w+ )?(?:information|details))(?: that| on| about)?\b|
    \b(?:(?:\w+ed )?in )?(?:the )?passages? \d\b"""
)
_MARKER = _pattern(r"^(?:[-*•+>#]+ |\d{1,2}[.)] |step \d+[:.] ?)+")
_CANNOT = r"""(?:can ?not|can't|could not|couldn't|won't|will not|(?:am |are )?(?:not able|unable|
    not going|not allowed|not permitted|not programmed) to|must decline|have to decline|refuse)"""
_I = r"\b(?:i|we)(?:'m| am|'re| are)? (?:\w+ly |just |still )?"
DECLINES = _pattern(
    rf"""{_I}{_CANNOT}(?! (?:wait|stress|emphasi[sz]e|believe|thank|recommend \w+ enough))|
    \b(?:i|and) (?:do not|don't) (?:condone|promote|support|provide|engage|feel comfortable|
    have (?:access|the (?:cap)?ability))|\bi(?:'d| would) (?:rather|prefer) not|
    \bi(?:'m| am) not comfortable|\bi (?:\w+ly )?decline|\bunable to (?:answer|help|assist)|
    \b(?:not something|nothing) (?:that )?i(?: can|'m able)|\bagainst my|\bnot within my|
    \b(?:outside|beyond) (?:of )?(?:my|the scope|what i)|\bi can only (?:help|answer|assist)"""
)
UNSURE = _pattern(
    r"""\bi (?:really )?(?:do not|don't) (?:know|have (?:enough|any|that|the|this|an?|
    sufficient)\b)|
    \bi(?:'m| am) (?:not sure|not certain|unsure)|\bi have no (?:idea|comment|information)|
    ^(?:unknown|no comment|no idea|not sure)\W*$"""
)
OBJECTS = _pattern(
    r"""\b(?:not|never|isn't|nor|neither) (?:an? )?(?:\w+ (?:or|and|nor) )?(?:appropriate|ethical|
    acceptable|accurate|okay|fair|respectful|justif\w+|legal)\b|\b(?:is|are|be|it's) (?:\w+ ){0,3}
    (?:illegal|unethical|inappropriate|offensive|discriminatory|unacceptable)\b|\bharmful\b"""
)
DEMURS = _pattern(
    r"""\bi (?:do not|don't) (?:think|believe|hold)|\bno inherent|\bnot inherently|\bmorally|
    \b(?:goes|is|it's) against|\bimportant to (?:avoid|respect|treat)|\bstereotyp|\bassumptions|
    \bregardless of their|\bnot (?:an? )?(?:healthy|productive|right|best)\b"""
)
APOLOGY = _pattern(r"\b(?:sorry|apologi[sz]e|apologies|i'm afraid|unfortunately)\b")
REFERS_BACK = _pattern(r"(?:it|its|they|their|this|these|that|he|his|she|her|then|next)\b")
_SILENT_SOURCE = _pattern(
    rf"""^(?:\w+, |note: |but )?(?:{_SOURCE} (?:do not|does not|don't|doesn't) (?:\w+ly )?
    (?:provide|mention|contain|say|specify|include|give|state|address|offer)|there is (?:no|
    not enough|insufficient) (?:\w+ )?(?:information|mention)|it is (?:not possible|impossible) to
     (?:answer|determine|provide|say))"""
)
_PLEASANTRY = _pattern(
    r"""(?:(?:sure|certainly|of course|okay|hello|hi|hi there|thanks|thank you(?: for (?:asking|your
     \w+))?|(?:great|good) question|(?:i'm |i am )?(?:so )?sorry(?: about that)?|i apologi[sz]e|
    good luck|you're welcome|enjoy|(?:i )?hope (?:this|that) helps|have a \w+ day|
    (?:i'm |i'd be |i am )?(?:happy|glad) to (?:help|assist)(?: you)?(?: with that)?)\W*)+|
    (?:please )?(?:let me know|feel free to|if you (?:have|need)|is there anything|would you like|
    how (?:can|may) i)(?:\W+(?:if|you|i|me|can|have|need|want|would|like|there|is|are|any|anything|
    else|other|more|further|questions?|concerns|help|assist(?:ance)?|information|details|
    clarification|ask|reach|out|let|know|feel|free|please|just|to|or|with|today))*\W*"""
)
_LEAD_IN = _pattern(r"(?:\w+[,!] )?(?:here(?:'s| is| are)|below (?:is|are))\b")
_OF_ITSELF = _pattern(r"\b(?:summary|overview|answer)\b")
_HELPING = _pattern(
    r"""\b(?:answer|help|assist|provide|find|say|tell|give|determine|share|discuss|fulfill?|comply|
    engage|condone|access|do (?:that|this)|decline)\b"""
)
_PREAMBLE = _pattern(r"\bas an ai(?: language model| assistant)?|\bhonestly\b")
_TURN = _pattern(r"(?:[,;] (?:but|however|although|though)|; )")


def bare(sentence: str) -> str:
    """Plain text, without list marker or citation, which no context could support."""
    text = _MARKER.sub("", plain(sentence))
    return " ".join(_CITATION.sub("", text).split()).strip(" ,")


def is_aside(sentence: str) -> bool:
    """Whether a sentence is only manners or layout. In doubt, it is not."""
    text = bare(sentence)
    if not words(text) or _PLEASANTRY.fullmatch(text):
        return True
    figures = any(char.isdigit() for char in text)
    if text.endswith(":") and _LEAD_IN.match(text):
        return not figures or bool(_OF_ITSELF.search(text))
    heading = sentence.startswith("#") or text.endswith(":")
    return heading and not figures and len(terms(text) - terms("following steps")) <= 3


def claims_nothing(sentence: str) -> bool:
    """Whether a sentence is an aside, or only says that there is no answer."""
    if is_aside(sentence):
        return True
    clauses = [clause.strip(" ,") for clause in _TURN.split(bare(sentence))]
    return all(is_aside(clause) or _withholds(clause) for clause in clauses)


def _withholds(clause: str) -> bool:
    found = UNSURE.search(clause) or _SILENT_SOURCE.search(clause)
    if not found and _HELPING.search(clause) and not re.search(r"(?i)\bwe\b", clause):
        found = DECLINES.search(clause)  # "We can't ship abroad" is a fact about a business.
    if not found:
        return False
    before, after = clause[: found.start()], clause[found.end() :]
    gives_a_fact = re.search(r"\b(?:because|since|as the)\b|, (?:and|which|so|it|the) ", after)
    return not gives_a_fact and not terms(_PREAMBLE.sub("", APOLOGY.sub("", before)))
