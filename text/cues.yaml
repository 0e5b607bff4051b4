# The words that tell how a clinical term is meant. Every extractor, the audit and the notes read by them.
# To teach the reader a new wording, add it to the `phrases` of the rule that it belongs to.
#
# A rule has:
#   kind:     its name. Trained models learn from kinds, so several rules may share one, and none is renamed.
#   sets:     the flags that it gives a term: denied, asked, queried, answered, hedged, supposed, general,
#             planned, advised, done, past, resolved, diagnosed, normal, abnormal or someone_elses.
#   reads:    forward (the terms after it), backward, both, or reply (it answers the other speaker's question).
#             Without it, the rule only ends other rules' scopes or informs trained models.
#   covers:   list (the nearest term and those listed with it; the default), clause or sentence.
#   reach:    how many characters or English words may stand between it and a term, bridges apart (30).
#   sure:     beyond this many, the flag is only likely, and notes leave the term out (as reach).
#   commas:   yes if it goes on through a list that is typed with commas.
#   stops:    the kinds that end its scope.
#   yields:   it leaves alone a term that has one of these flags already.
#   weak:     yes if it ends no other rule's scope.
#   speaker:  patient or doctor; without it, both.
#   who:      the person whom it names.
#   phrases:  separated by spaces. [没无] is one of these characters, (以前|之前) one of these words, and ? makes
#             the part before it optional. ^ and $ tie a phrase to the start and end of a clause. A is any
#             character that repeats. Type _ for a space, and ？（） in full width to mean those marks.
#   unless:   look-alikes, inside which a phrase is no cue.
#
# A cue that lies inside a longer cue does not count, so 没有 is no denial in 有没有. Nor does one inside a term.

# Denying

- kind: denial
  sets: [denied]
  reads: forward
  reach: 5
  sure: 0
  commas: yes
  stops: [turnabout, affirmation, experience, denial, question]
  phrases: >
    没有? 木有 无 未 未见 否认 从[不没未]有? 不伴有? 不存在 不曾 不会有?
    no denies denied without negative_for negative never_had (do|did|does)(n't|_not)_have
  unless: >
    没有?(力|劲|效|用$|用处|好|事|办法|法|能|想到|睡|休息|变|改善|缓解|减轻|停|断|退|止|消|完|多久|一会|几|走|注意|在意|管)
    没有?明显(好转|改善|缓解|变化|减轻|效果) 无明显(好转|改善|缓解|变化|减轻) [没无]有?(明显|任何|什么)?(诱因|原因|征兆|缘故)
    无(力|法|论|效|意|缘无故|奈|好转|改善|缓解) 未(来|婚|成年|好|愈|退|缓解|改善) 未见(明显)?(好转|改善|缓解) 不是没有? 并非[没无]有?
    没有?一天 没有?(以前|之前|那么|这么) 不会(是|吧|真)

- kind: denial
  sets: [denied]
  reads: forward
  reach: 0
  stops: [turnabout]
  phrases: 不 不再 不怎么 不太 不是很
  unless: >
    [动时要得]不[动时然不] 不得不 没有?一天不 [舒睡吃受忍止控]不 不(仅|但|光|止|只|停|断|时|过|住|了|然|管|论|知|适|舒服|好|少)
    好不容易 动不动 时不时

- kind: denial  # a diagnosis that is ruled out
  sets: [denied, diagnosed]
  reads: forward
  reach: 6
  commas: yes
  stops: [turnabout, verdict, affirmation, denial]
  phrases: 排除了 (可以|能|可|已经?|基本)排除 不(是|像|会是|考虑|算|支持|属于|太像|至于|能诊断|能说明) 算不上 谈不上 ruled_out
  unless: 不是没有? 不是(很|太|特别|说) [莫要]不是 不会是

- kind: denial  # English lets a negation stand far from its term
  sets: [denied]
  reads: forward
  covers: clause
  sure: -1
  stops: [turnabout]
  phrases: not never none nothing nor neither deny (do|did|does|have|has|had|is|was|are|were|ca|wo|could|would)n't

- kind: absent
  sets: [denied]
  reads: backward
  reach: 1
  stops: [turnabout]
  speaker: patient
  phrases: >
    (症状|现象|的)?[倒也还就是]?是?(没有?|不会|木有)$ [还也]?[没未]有?去?([做查拍测验量吃用]|出现|发生|发作)过?$ 从来?没有?过?$

- kind: absent
  sets: [denied]
  reads: backward
  reach: 3
  commas: yes
  stops: [turnabout]
  phrases: (这些|那些|什么的|之类的|等)?我?(都|均|全|全都)是?(没有?|无|不会|否认|没有?[做查]过?)$

- kind: absent  # as on a form
  sets: [denied, answered]
  reads: backward
  reach: 0
  phrases: (病?史|症状|情况)?：_?(无|否|否认|没有?|未做|未查)$ _?（_?[-—一]_?） 病?史?_?[无否]$

- kind: absent  # a diagnosis that is ruled out
  sets: [denied, diagnosed]
  reads: backward
  reach: 4
  stops: [turnabout]
  phrases: >
    无关 没有?关系 可能性(不大|不高|比?较小|很小|小|低) (可以|已经?|基本|能)排除$ 排除了$ 不(像|考虑|支持)$ (is|was|were)_(negative|ruled_out)

- kind: absent  # it is over
  sets: [resolved]
  reads: backward
  reach: 4
  stops: [turnabout]
  phrases: 消失 好了 退了 止住 停了 没有?了$ 痊愈 治愈 (is|are|was|has|have)_(gone|resolved)
  unless: 就好了 [没未不]有?(消失|止住|痊愈|治愈) 没能止住 [做查吃弄]好了 好了[又再一点些很不]

- kind: affirmation
  phrases: 有 伴有? 出现 有时 have has
  unless: 没有?(再|明显)?出现 [未无不](再|明显)?出现 [还所]有 有(过|关|效|用)

- kind: affirmation  # as on a form
  sets: [answered]
  reads: backward
  reach: 0
  phrases: (病?史|症状|情况)?：_?(有|是)$ _?（_?[+十]+?_?）

- kind: turnabout
  phrases: >
    但是? 就是? 只是 只有 不过 可是 而且 然后 还有 还是 所以 因为 由于 却 反而 结果 导致 引起 现在 后来 除了
    but just only except other_than though actually however

- kind: bridge  # words that do not lengthen the way from a cue to its term
  phrases: >
    有 过 的 再 伴 出现 发现 发生 明显 什么 啥 任何 其[他它] 感觉到? 觉得 感到 [做查得患]过? 查出 检查出? 去 一?[个下] 任何
    症状 any a an known the history_of

# Asking

- kind: question
  sets: [asked]
  reads: backward
  covers: clause
  commas: yes
  speaker: doctor
  phrases: 吗 嘛 么$ 呢$ 没有?$ 不$ 否$ [了是对]吧$ ？
  unless: "[什怎这那多]么"

- kind: question  # 没有高血压吧, but not 吃点布洛芬吧
  sets: [asked]
  reads: backward
  covers: clause
  yields: [advised]
  speaker: doctor
  phrases: 吧$

- kind: question  # a patient's question often follows a complaint without a pause
  sets: [asked]
  reads: backward
  covers: clause
  reach: 6
  commas: yes
  stops: [advice, inquiry, whether, request]
  speaker: patient
  phrases: 吗 嘛$ 么$ 吧$ ？
  unless: "[什怎这那多]么"

- kind: question  # whatever else the clause names is what the question is about
  sets: [queried]
  reads: backward
  covers: clause
  speaker: patient
  phrases: 吗 嘛$ 么$ 呢$ ？ A不A
  unless: "[什怎这那多]么 动不动 时不时"

- kind: whether  # a choice
  sets: [asked]
  reads: backward
  reach: 0
  speaker: doctor
  phrases: 还是
  unless: 还是(要|需|可以|有|建议)

- kind: request
  phrases: 请问 能 该 正常吗 严重吗 要紧 有事 有关

- kind: whether
  sets: [asked]
  reads: forward
  covers: clause
  commas: yes
  phrases: >
    A不A 有没有? 有木有 有无 是否 能否 可否 可不可以 需不需要
    (do|did|are|were|have)_you (does|did|is|was|has)_(he|she) (is|are)_there
  unless: 动不动 时不时

- kind: whether
  sets: [asked]
  reads: backward
  reach: 0
  phrases: A不A$ A没A$ 有没有$ 做没做 查没查 是否 (都|还)?(有|是|会有)(什么|啥|哪些)(症状|表现|意思|病) 哪[个种]
  unless: 动不动 时不时

- kind: inquiry  # an open question takes its subject as given
  sets: [queried]
  reads: both
  covers: clause
  phrases: 怎么 怎样 如何 多少 多久 多长 几[天次年] 什么 啥 哪 咋 为何 how what when which
  unless: "[没无]有?(什么|啥) 不怎么 什么的 [这好前十过那近了等]几[天次年] 没多久 哪怕"

- kind: degree  # so does a question of degree
  sets: [queried]
  reads: backward
  reach: 4
  speaker: doctor
  phrases: 严重 厉害 频繁 好[转些点] 缓解 加重 效果 多[吗么不] 时[有会是] 的时候 worse better

# Doubting and supposing

- kind: hedge
  sets: [hedged]
  reads: forward
  covers: clause
  commas: yes
  phrases: >
    可能 怀疑 也许 不能?(完全)?(排除|除外) 不一定 估计 好像 疑似 似乎 以为 不确定
    may maybe might could possibl[ey] probabl[ey] likely suspect(ed)? think looks_like seems?

- kind: hedge
  sets: [hedged]
  reads: backward
  reach: 4
  phrases: 可能性? 不能?(完全)?(排除|除外) 待排 待查 不一定

- kind: hedge  # a fear
  sets: [supposed]
  reads: forward
  covers: clause
  commas: yes
  phrases: 担心 怕 害怕 worr(y|ied) afraid scared
  unless: 怕[冷热光风] 哪怕

- kind: condition
  sets: [supposed]
  reads: forward
  covers: sentence
  phrases: 如果 假如 要是 若 一旦 万一 必要时 除非 否则 实在不行 不行[就再] 如[有出还仍不无没] if unless in_case
  unless: "[主需只]要是 [比例不]如[有出还仍不无没] 若隐若现"

- kind: condition
  sets: [supposed]
  reads: backward
  covers: clause
  speaker: doctor
  phrases: 的话 的时候再

- kind: general  # what might be, or is to be prevented
  sets: [supposed, general]
  reads: forward
  covers: clause
  commas: yes
  phrases: >
    (会|可|可以|能|容易|易|可能会?)(引起|导致|造成|诱发|引发|出现) 发展[成为] [转变]成 预防 防止 防 避免 以免 排除 除外 排查
    avoid prevent rule_out risk cause[sd]? check_for test_for screen(ing)?_for
  unless: 就会出现 也会出现 不能(引起|导致)

- kind: general
  sets: [general]
  reads: both
  covers: clause
  commas: yes
  phrases: 引起 导致 造成 诱发 容易 一般 比如 例如 常见 等 风险 危险 注意 治疗 患者 药 包括 分为 的(孩子|宝宝|小孩|人) 年龄段

- kind: verdict
  sets: [diagnosed]
  reads: forward
  reach: 8
  commas: yes
  stops: [denial]
  phrases: 诊断 确诊 就是 属于 说是 [这你您]是 存在 说明 算是 确实 提示 显示 ^是 ^还是 ^[你您]有点? ^这个是
  unless: (症状|表现|也)就是 就是(因为|说)

- kind: verdict
  sets: [diagnosed, hedged]
  reads: forward
  reach: 8
  commas: yes
  stops: [denial]
  phrases: 考虑 应该[就还]?[是有] 像是 倾向 多半是

- kind: particular  # a doctor's words about this patient, as against the illness in general
  phrases: 目前 现在 根据 这[是就个种] [你您] 还是 your?

# Advising, planning and doing

- kind: advice
  sets: [advised]
  reads: forward
  covers: clause
  commas: yes
  speaker: doctor
  phrases: >
    建议 最好 需要 应该 应当 可以 必须 [做查拍测验量]一?[个下] 要 可行 复查 完善 进一步 定期 监测 [再先][做查] 去 进行
    [就再先][吃用喝加] [吃用喝加]一?[点些] 继续 口服 必要时
    should need recommend will going_to let's order want like_to
  unless: "[主重只]要 要[紧么] 过去 去年"

- kind: advice
  sets: [advised]
  reads: backward
  reach: 2
  speaker: doctor
  phrases: 看看 试试 [做查拍测验量]一?[个下] 复查 (可以|需要|要|必须)[做查吃用] 即可

- kind: advice  # the patient reports it, or asks for it
  sets: [advised]
  reads: forward
  covers: clause
  commas: yes
  speaker: patient
  phrases: 建议 需要 应该 可以 [让叫](我|他|她|我们)?[去做查拍住吃输] 说要 要求?[去做查拍] 要不

- kind: needless
  sets: [advised, denied]
  reads: forward
  covers: clause
  commas: yes
  stops: [turnabout, advice]
  phrases: >
    不(用|需要?|必|建议|适合|要|宜|能|可以?|应该|让|敢)[再去]?[做查吃用喝]? 没有?必要 无需 [别勿忌禁] 少[吃用喝] 停[用掉服] stop quit instead_of
  unless: "[特分区个性差]别 别[的人处] 不能(引|导|动|走|平|睡|呼|确|入|缓|自|控|活|正|完|说) 不要紧 不可能 不用(担心|紧张|客气|谢)"

- kind: needless
  sets: [advised, denied]
  reads: backward
  reach: 4
  stops: [turnabout]
  phrases: >
    (不用|不需要|不必|没有?必要|不建议|不要|不能|不宜|可以不|先不)再?[做查吃用喝]?$ 别再?[做查吃用喝]$ 停[掉用药]$ 少[吃用喝]点?$

- kind: plan
  sets: [planned]
  reads: forward
  covers: clause
  commas: yes
  speaker: patient
  phrases: 打算 准备 计划 预约 约了 想去?[做查拍测] 明天 后天 下周 下个月 [一等待]会儿?[去就再] 我[就先再]去 will going_to plan

- kind: done
  sets: [done]
  reads: both
  covers: clause
  commas: yes
  phrases: "[做查拍测验量放吃用][了过的完] 显示 提示 结果 报告 查出 发现 术后 已经 提供 [发传]的 来看 看了"

- kind: past
  sets: [past]
  reads: forward
  reach: 8
  commas: yes
  stops: [turnabout]
  phrases: 以前 曾经? 去年 前年 [得有患]过 上次 上个月 小时候 既往 used_to in_the_past history_of as_a_(child|kid)

- kind: experience
  phrases: 有点 有些 有时 偶尔 经常 总是 老是 一直 最近 昨 今天 [天年月周]了 开始

- kind: experience  # too weak to end a denial, as in 没有感觉胸闷
  weak: yes
  phrases: 感觉 觉得 出现 病史

# Results

- kind: normal
  sets: [normal]
  reads: backward
  covers: clause
  reach: 8
  commas: yes
  stops: [turnabout]
  phrases: >
    正常 [没无]有?(什么|啥|发现|查出)?(大|明显)?(问题|事|异常|毛病) 未见(明显)?异常 还[好行可] 还可以 [挺很良都]好 好着 不错 不[高低] 阴性 规律 尚可
  unless: 不太?(正常|规律) 不是很(好|正常) 正常[吗么不] 还可能

- kind: abnormal
  sets: [abnormal]
  reads: backward
  reach: 4
  phrases: 不太?(好|正常|规律|佳|行) 不是很好 差 异常 欠佳 下降 减退

- kind: complaint  # inside a term, this makes it the name of a trouble: 失眠 as against 睡眠
  phrases: 失 不 厌 秘 虑 郁 躁 多 嗜 早醒 频 少 烟 酒

# Whose it is

- kind: person
  who: self
  reads: forward
  covers: sentence
  reach: 3
  stops: [person]
  speaker: patient
  phrases: 我 本人 我自己 i
  unless: >
    我(家|们|给|看|想|就|带|的|怕|觉得|感觉|以为|担心|是|问|去|该|要|用|买|喂|把|怀疑|发现|听|说|能|可|需|应|这|在|先|再|都|还|刚|没|不|已)
    [给跟让叫和问帮]我 我也?(不知道|没给)

- kind: person
  who: child
  reads: forward
  covers: sentence
  stops: [person]
  phrases: >
    我?家?的?(宝宝|宝贝|孩子|小孩|儿子|女儿|闺女|娃) 患儿 小儿 婴儿 幼儿 新生儿 男宝 女宝 小朋友 小家伙 my_(son|daughter|baby|child)
  unless: "[生带要怀哄抱]了?完?过?个?(宝宝|孩子|小孩|娃)"

- kind: person
  who: mother
  reads: forward
  covers: sentence
  stops: [person]
  phrases: 我?的?(妈妈?|母亲|老妈)
  unless: 妈咪 大姨妈 宝妈

- kind: person
  who: father
  reads: forward
  covers: sentence
  stops: [person]
  phrases: 我?的?(爸爸?|父亲|老爸)

- kind: person
  who: spouse
  reads: forward
  covers: sentence
  stops: [person]
  phrases: 我?的?(老公|老婆|丈夫|妻子|爱人|老伴|媳妇|对象|[男女]朋?友)

- kind: person
  who: relative
  reads: forward
  covers: sentence
  stops: [person]
  phrases: >
    我?的?(哥哥?|姐姐?|弟弟?|妹妹?|爷爷|奶奶|姥[姥爷]|外[公婆]|婆婆|公公|岳[父母]|舅舅|叔叔|姑姑|朋友)
  unless: "[吃喝喂]奶奶 奶奶粉"

- kind: person  # never the patient
  who: bystander
  reads: forward
  covers: sentence
  stops: [person]
  phrases: >
    家[里中]有?人 家族 家人 父母 大人 同事 同学 邻居 室友 别人 有人 (别的|其他)(孩子|小孩|人|宝宝|小朋友)
    (宝宝|孩子|小孩|他|她)的?(哥哥|姐姐|弟弟|妹妹|爸爸?|妈妈?|爷爷|奶奶)
    family friends? parents? mother mom father dad wife husband brother sister sibling grand(mother|father|ma|pa) aunt uncle cousin

- kind: heredity  # a relative is brought up as history, and so is not the patient
  phrases: 遗传 去世 过世 走的 我(没有?|会|也|自己|本人|是不是|有没有|要不要|需要)

# Replying

- kind: agreement
  reads: reply
  phrases: ^(嗯|恩|嗯嗯|恩恩|对|对对|是|就是|没错)$ ^(yes|yeah|yep)

- kind: "yes"
  reads: reply
  phrases: ^嗯?(有|会|都有|也有|有过|有一?[点些]点?|偶尔会?有?|经常|有时候?会?有?|[做查测量]过|[做查测量]了)$

- kind: "yes"
  reads: reply
  sure: -1
  phrases: ^(嗯|恩|对|是的|有|会|偶尔|都有|经常) [做查][了过]
  unless: 有[没什啥] 会不 对[了于不] 没有?[做查][了过]

- kind: "no"
  sets: [denied]
  reads: reply
  phrases: >
    ^(这个|这些|那个|其[他它]的?|别的|目前|暂时)?[都也还倒]?(没有?|无|木有|不|不会|不是|否|从来?没有?|没有?[做查测量]过?)$
    ^没有?[吧呀] ^((um|uh|oh|ah),?_)?(no|nope|none|never)$ ^no,

- kind: "no"
  sets: [denied]
  reads: reply
  sure: -1
  phrases: ^(这个|这些|那个|其[他它]|别的|目前|暂时|好像|以前|之前|应该)?[都也还]?(没|无|木有|不) [都也]没有?$
  unless: 不(知|清|客|好意|懂|用谢|过|好|舒服|严重|厉害|多|一定|排除|能排除|确定|记得) 没(事|关系|错|注意)

- kind: unsure
  reads: reply
  phrases: 不知道 不清楚 不确定 不记得 忘了 没注意 不懂 不好说 不一定

- kind: thanks
  phrases: 谢 好的 客气 知道了 明白
