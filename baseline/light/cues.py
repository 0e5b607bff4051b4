"""The words around a mention that tell its status, whatever the item: denial, question, advice and so on."""

import re
from enum import IntFlag, auto
from functools import lru_cache
from typing import NamedTuple

from mieds.baseline.light.phrases import CLAUSE_BREAK, Match

_REACH = 30  # characters of a clause read on each side of a mention; some people never punctuate


class Cue(IntFlag):
    DENIAL = auto()
    ABSENT = auto()
    QUESTION = auto()
    INQUIRY = auto()
    WHETHER = auto()
    ADVICE = auto()
    NEEDLESS = auto()
    DONE = auto()
    NORMAL = auto()
    CONDITION = auto()
    GENERAL = auto()
    HEDGE = auto()
    VERDICT = auto()
    EXPERIENCE = auto()
    YES = auto()
    NO = auto()
    UNSURE = auto()
    THANKS = auto()


_WORDS = {
    Cue.DENIAL: "(?<!有)没(?!有?(?:力|劲|精神|效|用|好|事|问题|办法))|(?<!有)无(?!力|法|论|效)|未(?!来)"
    "|否认|(?<![不能])排除了|可以排除|(?<![是会要用能])不(?:是|像|会|考虑|存在|算|支持|属于|太像|至于)"
    "|不(?:怎么|太|再)?$",
    Cue.ABSENT: "^(?:症状|现象|的)?[都也倒是还就]{0,2}(?:没有?|不会|无|阴性)"
    "(?:了|过|的|啊|[做查发].?)?[,。.! ]?$"
    "|^.{0,4}(?:无关|没有?关系|可能性(?:不大|比?较?很?小)|消失|(?<!就)好了|退了)",
    Cue.QUESTION: r"[吗嘛]|(?:(?<![什怎这那多])么|[呢没不否吧])[?,。. ]?$|\?",
    Cue.INQUIRY: "怎么|怎样|如何|多少|多久|多长|几[天次年]|(?<![没有])(?:什么|啥)|有什么|哪|咋|为何",
    Cue.WHETHER: r"有没|有无|是否|(.)不\1|还是",
    Cue.ADVICE: "建议|最好|需要|应该|应当|可以|必须|[做查拍测验量]一?[个下]|(?<![主重不])要|可行"
    "|复查|完善|进一步|定期|监测|看看|[再先][做查]|去",
    Cue.NEEDLESS: "不用|不需要|不必|没有?必要|不建议|无需|不适合",
    Cue.DONE: "[做查拍测验量放][了过的完]|显示|提示|结果|报告|查出|发现|术后|已经|提供|[发传]的|来看|看了",
    Cue.NORMAL: "(?<!不)正常|没有?(?:什么|啥|大)*(?:问题|事|异常)|还[好行可]|[挺很良都]好|未见|好着|不[高低]",
    Cue.CONDITION: "如果|假如|要是|若|的话|一旦|万一|必要时|除非",
    Cue.GENERAL: "引起|导致|造成|诱发|预防|防|避免|容易|一般|比如|例如|常见|等"
    "|风险|危险|注意|治疗|患者|药|排除",
    Cue.HEDGE: "可能|怀疑|也许|不排除|不能排除|不一定|担心|怕|估计|好像|疑似",
    Cue.VERDICT: "考虑|诊断|确诊|就是|属于|应该是|说是|这是|你是|您是|存在|说明|像是|算是|确实|提示|显示"
    "|^(?:[你您]|[你您]?这个?|还)?(?:是|有点?)$",
    Cue.EXPERIENCE: "感觉|觉得|有点|有些|有时|偶尔|经常|总是|老是|一直|最近|昨|今天|出现|[天年月周]了|病史",
    Cue.YES: "^(?:嗯|恩|对|就?是[的啊,。]|就?是$|有(?![没什啥])|会(?!不)|偶尔|都有)|(?<!没)[做查](?:了|过)",
    Cue.NO: "^(?:这个|这些|那个|其[他它]|别的|目前|暂时|好像|以前|之前|应该|[都也还,。 ])*"
    "(?:没|无|木有|不(?!知|清|客|好意|懂|用谢))|[都也]没有?(?:[,。]|$)|。没有(?:[,。]|$)",
    Cue.UNSURE: "不知道|不清楚|不确定|不记得|忘了|没注意|不懂|不好说",
    Cue.THANKS: "谢|好的|客气|知道了|明白",
}
_PATTERNS = [(cue.value, re.compile(words)) for cue, words in _WORDS.items()]
_SENTENCE_BREAK = re.compile(r"[。;!?]")


@lru_cache(maxsize=1 << 14)
def cues_in(text: str) -> int:
    """The cues in a folded text, as the bits of `Cue`."""
    return sum(bit for bit, pattern in _PATTERNS if pattern.search(text))


class Surroundings(NamedTuple):
    """The text on each side of a mention. What follows it keeps its closing punctuation."""

    earlier: str  # the sentence up to the mention's clause
    before: str  # the clause up to the mention
    inside: str
    after: str  # the rest of the clause
    later: str  # the rest of the sentence


def surroundings(text: str, match: Match) -> Surroundings:
    left, right = text[max(0, match.start - _REACH) : match.start], text[match.end : match.end + _REACH]
    left = _SENTENCE_BREAK.split(left)[-1]
    before = CLAUSE_BREAK.split(left)[-1]
    right = right[: stop.end()] if (stop := _SENTENCE_BREAK.search(right)) else right
    after = right[: stop.end()] if (stop := CLAUSE_BREAK.search(right)) else right
    inside = text[match.start : match.end]
    return Surroundings(left.removesuffix(before), before, inside, after, right.removeprefix(after))
