"""The words by which Chinese and English speakers deny, ask, suppose and date things."""

import re


def _either(chinese: str, english: str = "") -> re.Pattern[str]:
    return re.compile(f"(?:{chinese})" + (rf"|\b(?:{english})" if english else ""), re.IGNORECASE)


_COUNT = r"(?:\d+(?:\.\d+)?|[一二两三四五六七八九十半]{1,3})"
_ENGLISH_COUNT = r"(?:\d+|a|one|two|three|four|five|six|seven|eight|nine|ten)"
_DURATION = (
    rf"(?<![\d.第月一二两三四五六七八九十零-])(?:{_COUNT}[-~到至])?{_COUNT}[来多余]?个?[多半]?"
    r"(?:天|日|周(?!岁)|星期|礼拜|月(?![\d份])|年|小时)[多半余]?"
    rf"|(?<!ty )\b{_ENGLISH_COUNT} (?:hour|day|week|month|year)s?\b"
)
_ONSET = r"[今昨前][天日](?:早上|上午|中午|下午|晚上|夜里|半夜|凌晨)?|[今昨前][晚早晨夜]|\byesterday\b"
DURATION = re.compile(_DURATION, re.IGNORECASE)
ONSET = re.compile(_ONSET, re.IGNORECASE)
AROUND_DURATION = re.compile(
    r"(?:已经|大概|差不多|持续|将近|左右|时间|[有了吧啊的快就都]|about|around|for|now|it['’]s been|[ ,])*",
    re.IGNORECASE,
)
TERM_TO_DURATION = re.compile(
    r"(?:已经?|大概|差不多|持续|反复|将近|症状|咳嗽|发烧|有痰|流鼻涕|鼻塞|呕吐|[有了快都也约近咳烧拉、])*"
    r"| for (?:about |the past |the last )?"
)
ONSET_TO_TERM = re.compile(r"(?:开始|突然|出现|发现|宝宝|孩子|有点|有些|[就起有])*")
# "Three times a day", "two days ago" and "three months old" are not how long something has lasted.
RATE_OR_AGE = re.compile(r"[前后大内]|的?[宝孩婴]|.{0,3}[\d一二两三四五六七八九十几多][次遍回]| (?:ago|old)")

# Asking
YES_OR_NO = _either(r"(\w)[不没]\1|是否|有无|能否|可否|需不需|还是.*[呢啊呀]$")
OPEN_QUESTION = _either(
    r"(?<![不没])(?:怎么|怎样|什么|啥)(?!的)|如何|咋|哪|为何|多少|多久|多长|多大|请问"
    r"|(?<![这好前十过那近了等])几[天次个岁月度]"
)
QUESTION_END = _either(r"[吗么嘛]|呢$")
DOCTORS_QUESTION_END = _either(r"(?:没有?|不|了吧|是吧|对吧|[没不].{1,12}[吧呀])[啊呀]?$")
QUESTION_OPENING = _either(r"是|可以|能|需要|要|算|会|该|用")
REPORTING = _either(r"(?:有点|有些|一直|老是?|总是|经常|出现|开始)$")
HOW_LONG = _either(r"几天|多久|多长时间|多少天", r"how long\b")
VAGUE_HOW_LONG = _either(
    r"(?:请问|宝宝|宝贝|孩子|这[种个样]?|情况|症状|现象|出现|持续|已经|大概|生?病|有)*"
    r"(?:几天|多久|多长时间|多少天)[了啦呢啊呀]*"
)
HOW_OLD = _either(r"多大|几岁|几个月|年龄")
CHOICE = _either(r"或|还是", r"or\b")
EXCEPTION = _either(r"就是|只是|只有|但|不过|除了", r"(?:but|just|only|except|other than|though|actually)\b")
ALL_OF_THEM = _either(r"都")
# A bare yes or no to such a question says nothing certain about the terms in it.
NO_PLAIN_ANSWER = _either(
    rf"{OPEN_QUESTION.pattern}|除了|其[他它]|严重|厉害|频繁|好[转些点]|缓解|加重|效果|[多高]吗|时|如果",
    r"(?:how|what|when|which|other than|besides|apart|worse|better|help\w*|with (?:the|your)|since|still)\b",
)
YES = _either(r"(?:嗯+)?(?:有|有的|有点|有一点|是|是的|对|对的)[啊呀]?$", r"(?:yes|yeah|yep)\b")
NO = _either(
    r"[都也还]?(?:没有?|不|无|不会)[的啊呀哦呢]?$",
    r"(?:(?:um+|uh+|oh|ah),? )?(?:no|nope|none|never)\s*(?:$|,| i\b)",
)

# What stands before a term
DENIAL = _either(
    r"(?:没有?|(?<![不])不|无|未见?|否认)(?:出现|发现|明显的?|伴有?|再)?$",
    r"(?:no|denies|denied|without|negative for|negative|never had|(?:do|did|does)(?:n['’]t| not) have)"
    r"(?: any| a| an| known)* $",
)
LIST_JOINT = re.compile(r"(?:[、和及或与者]|,? (?:or|and|nor) |, )*")
NEGATION = _either(
    r"[不没无未]|否认", r"(?:no|not|never|none|nothing|nor|neither|without|den[iy]\w*|negative|\w+n['’]t)\b"
)
RULED_OUT = _either(
    r"不[要用能可需必建宜是像考算属太应该让敢再]|没有?[必给用吃做查]|无需"
    r"|(?<![特分区个性])别|[勿忌禁停]|少[吃用喝]|排除|除外|[避以]免|防"
    r"|怕|担心|以为|(?:引起|导致|造成)(?!的)|引发|诱发|发展|[转变]成"
    r"|容易|(?<![一待等不])会(?=出现|有|伴)|比如说|分为|包括",
    r"(?:avoid|stop\w*|quit|prevent\w*|rule[ds]? out|risk|worr\w+|afraid|scared|hope|cause[sd]?|instead"
    r"|screen\w*|check\w* for|test\w* for)\b",
)
HEDGE = _either(
    r"可能|考虑|怀疑|估计|也许|大概|应该(?:就|还)?[是有]|好像|像是|似乎|疑似|倾向|(?:一般|多数|大多).{0,3}是|多半|常见",
    r"(?:may|maybe|might|could|possibl[ey]|probabl[ey]|likely|suspect\w*|think|looks like|seems?)\b",
)
CONDITION = _either(
    r"如果|假如|要是(?<![主需只]要是)|万一|一旦|若|如(?<![比例不]如)[有出还仍不无没发体]"
    r"|必要时|否则|不行[就再的]|实在|的话|的时候再|以[上下]|超过",
    r"(?:if|unless|in case)\b",
)
ACTION = _either(r"就|可以|需要|再|建议|及时|尽快|口服|吃|用|查|做|去|必要时")
ADVICE = _either(
    r"建议|可以|需要|最好|应该[去做查]|必须|要|去|再|先|[查做拍验]个|一下|完善|复查|看看|进行|必要|明确",
    r"(?:should|need|recommend|will|['’]ll|going to|let['’]s|order|want|like to)\b",
)
PLANNED = _either(
    r"打算|准备|想|明天|[一等待]会|我[就先再去]|[让叫](?:[我他她]们?)?[去做查拍住吃输]|建议|说要",
    r"(?:will|going to|plan|want)\b",
)
UNFINISHED = _either(
    r"(?:[以之]后|[以之]前|的时候|时|期间|以外|的话|注意|继续)$|[（(][^）)]*$|^[^（(]{4,}[）)]"
)
PAST = _either(
    r"以前|曾|去年|前年|[得有患]过|上次|上个月|小时候|既往",
    r"(?:used to|in the past|history of|as a (?:child|kid))\b",
)
OTHER_PERSON = _either(
    r"妈妈?(?!咪)|爸|[父母]亲|哥|姐|弟|妹|爷|奶奶(?=[也有感咳发])|姥|外[公婆]|大人|家里?人|老[公婆大]"
    r"|同学|朋友|别的|其他[孩小人宝]",
    r"(?:mother|mom|father|dad|brother|sister|sibling|parent|grand\w+|aunt|uncle|cousin|wife|husband|son"
    r"|daughter|family|friend)s?\b",
)
# Where the doctor says this, "I" may be a relative.
ABOUT_A_THIRD = re.compile(r"\b(?:s?he|his|her|him|your (?:son|daughter|child|baby))\b", re.IGNORECASE)
PARENT_SPEAKING = _either(r"我(?:自己|本人|也|有点|最近|这[两几]天|前[两几]天)*$")
CHILD = _either(r"宝宝|宝贝|孩子|小孩|患儿|小儿|婴儿|幼儿|新生儿|娃|男宝|女宝|小朋友|小家伙")
SUBJECT = _either(r"患[儿者]", r"\w+ ")
TREATED = _either(r"[吃喝服用输打挂喂住照药]")

# What stands after a term
GONE = _either(
    r"[也都倒到就已经是的现在基本]{0,4}(?:没有?[了啊呀]?$|没有?了|好了|退了|消失|止住|停了|不明显"
    r"|正常|阴性|排除|不像|不是$|不用|不需|不要|不能|不建议|可以不|先不|就?别|停)",
    r"\s*(?:is|are|was|were|has|have)? ?(?:gone|resolved|negative|free|ruled out)\b",
)
ADVISED_AGAINST = _either(r".{0,4}(?:不[能要宜可用建]|[别少忌][吃喝用]|容易|会(?:导致|引起|加重))")
# A doctor's words about this patient, as against what is true of the illness in general.
ABOUT_THIS_PATIENT = _either(
    rf"考虑|目前|现在|存在|属于|根据|这[是就个种]|[你您]|宝宝|宝贝|还是|说明|{HOW_LONG.pattern}", r"your?\b"
)
READ_BACK = re.compile(r"\b(?:you|s?he|patient)(?: (?:ha[sdv]e?|are|is|was|were)|['’](?:re|ve|s))\b", re.I)
IN_GENERAL = _either(r"如|的(?:孩子|宝宝|小孩|患者|人)|年龄段|治疗|可[能以]|一般|会|等")
ASKED_AS_TOPIC = _either(r"[都还]?(?:有|是|会有)(?:什么|啥|哪些)(?:症状|表现|意思|病)")
LIST_END = _either(r".{0,1}$|[、和及或].{0,8}$|[等的之].{0,4}$")
MOTHERS_DIET = _either(r"(?:妈妈?|母亲).{0,6}(?:饮食|[吃忌])")
LIKELY = _either(r".{0,4}(?:可能|不排除|不除外)")
NOT_A_TERM = _either(
    r"[\d\[]|[一二两三四五六七八九十半][岁天周月个次]|的$|^[没无]有?$|^没有",
    r"(?:no|not|yes|none|he|she|it|they|but|however|well|so|lives?)\b",
)
DOSAGE_FORM = _either(r"药|颗粒|糖浆|口服液|合剂|胶囊|冲剂|贴|灵|宁")
PART_OF_NAME = _either(rf"{DOSAGE_FORM.pattern}|门诊|疫苗|科|仪|原|源|的人|患者")

# One character names a symptom only outside such words.
NOT_A_SYMPTOM = _either(r"[止退镇不][咳烧吐喘]|[咳吐][不出]|烧[烤开水坏伤]|吐[泡舌痰口字]|[红火燃]烧|咳喘")

# English with a subject, and with no "it" whose meaning would be left behind.
WHOLE_SENTENCE = re.compile(
    r"(?!.*\bit\b)(?:\w+,? ){0,2}(?:i|my|he|she|his|her|we|you|your|the|there|they)\b.*", re.IGNORECASE
)
