# The words that tell how a clinical term is meant. Every extractor, the audit and the notes read by them.
# To teach the reader a new wording, add it to the `phrases` of the rule that it belongs to.
#
# A rule has:
#   kind:     its name. Trained models learn from kinds, so several rules may share one, and none is renamed.
#   sets:     the flags that it gives a term: denied, undone, asked, queried, answered, hedged, supposed, general,
#             planned, advised, done, past, resolved, diagnosed, normal, abnormal or naming.
#   clears:   the flags that it takes away.
#   reads:    forward (the terms after it), backward, both, sequel (the last terms before it, in an earlier clause
#             too), reply (it answers the other speaker's question), subject (the terms after it are this
#             person's) or none (it only hides the cues inside it).
#             Without it, the rule only ends other rules' scopes or informs trained models.
#   covers:   list (the nearest term and those listed with it; the default), clause or sentence. A reply that
#             covers all answers for every illness that the doctor named.
#   reach:    how many characters or English words may stand between it and a term, besides the bridges of
#             words.yaml (30).
#   sure:     beyond this many, the flag is only likely: notes leave the term out, and trained models decide.
#   commas:   yes if it goes on through a list that is typed with commas.
#   stops:    the kinds that end its scope.
#   barriers: single characters that end its scope.
#   needs:    it reaches only a term that has one of these flags already.
#   yields:   it leaves alone a term that has one of these flags already.
#   about:    it reaches only a term that holds one of these characters, or whose category's name does.
#   only:     it reaches only these sorts of term: illness, measure (血压), procedure, drug or other (睡眠).
#   spares:   it reaches all sorts but these. A term's sort follows from its category's name.
#   after:    it counts only after a cue of one of these kinds in its clause (with commas, or in the one before),
#             and only if none of its stops has come since.
#   weak:     yes if it ends no other rule's scope, as a rule with `only` or `about` never does.
#   speaker:  patient or doctor; without it, both.
#   who:      the person whom it names.
#   phrases:  separated by spaces. [没无] is one of these characters, (以前|之前) one of these words, and ? makes
#             the part before it optional. ^ and $ tie a phrase to the start and end of a clause; ~ is like ^, but
#             lets such words as 嗯, 这个 and 目前 come first, and in a sequel any word of time. A is any character that repeats, and <echo> any
#             word of that list in words.yaml. Type _ for a space, ？（） in full width for those marks, and 痛 for 疼.
#   unless:   look-alikes, inside which a phrase is no cue.
#
# A cue that lies inside a longer cue does not count, so 没有 is no denial in 有没有. Nor does one inside a term.

# Denying

- kind: denial
  sets: [denied]
  reads: forward
  reach: 2
  sure: 0
  commas: yes
  stops: [turnabout, affirmation, experience, denial, question, advice]
  barriers: "就也还才都会又了史只光老总倒:"
  phrases: >
    没有 木有 么有 没得 莫得 冇 唔系好? 无 无端坐 未[闻触]及 未见 未有 否认有? 未诉 不[见带]有 从[不没未]有? 不伴有? 不存在 不曾 未曾 不会有 [看听摸]不[到见出]有?
    [没未]有?能?(检?查出|查到|测出|看出|看到|发现|抓到|捉到|捕捉到|记录到) [没未]有?(显示|提示|达到|到|发展[到成]|伴随|合并|表现出?|引起|导致|造成|感到?) 不伴随
    no denies denied without negative_for negative never_had (do|did|does)(n't|_not)_have
  unless: >
    没有(力|劲|效|用$|用处|好|事|办法|法|能|想到|睡|休息|变|改善|缓解|减轻|停过?|断过?|间断过?|见[好轻效]|退|止|消|完|多久|一会|几|走|注意|在意|管|活动|运动|干|动|控制|治|按时|规律|精神|胃口|食欲|吃药|药|钱|时间)
    [怎什那这多]么有 [没无]有?明显(好转|改善|缓解|变化|减轻|效果) [没无]有?(明显|任何|什么)?的?(诱因|原因|征兆|缘故|先兆|理由)
    无(力|法|论|效|意|缘无故|奈|好转|改善|缓解|故|端|名|规律|聊|数|比|痛(人流|胃|肠|性|分娩|的)|创|症状|所谓|非) 未见(明显)?(好转|改善|缓解)
    没有比 [没无]有?(以前|之前|那么|这么|这样|如此|像(今天|现在|这|以前|之前)) 从没有?(这么|这样|如此|像|停|断) 没得(到|治|办法|力|劲|精神|胃口|好转|效)

- kind: denial
  sets: [denied]
  reads: forward
  reach: 0
  stops: [turnabout]
  phrases: 不 不再 不(容易|太会|怎么会|常|经常) 不憋 不怎么? 不咋 不太 不是很 不会 没 未 唔 不过敏 没有?(听说|诊断|确诊|说)过?有? 不(太|怎么)?[吃喝用] 从[不没][吃喝用] [没未]有?[吃喝用打输服涂擦抹贴]过?
  unless: >
    [动时要得]不[动时然不] [舒睡吃受忍止控怪]不 不(仅|但|光|止|只|停|断|时|住|了|然|管|论|知|适|舒服|好|少|觉间|典型|规则|稳定|明原因)
    未闭 不会[吐咳]痰 [咳吐]不出 不(严重|厉害) 不(太|是很|怎么)(严重|厉害|明显) 好不容易 不会(是|吧|真) 不过 不[吃喝用](药|饭|东西|就|的话) 不用 没有?用$ 没有?用[还就的啊,] 没有?(间?断|停)过 没有?[吃喝](饭|东西|早|午|晚|药|完|多|饱|好|几|水)

- kind: denial  # for a complaint, this says only that nobody looked
  sets: [denied, undone]
  reads: forward
  reach: 4
  sure: 2
  commas: yes
  stops: [turnabout, affirmation, experience, denial, question]
  barriers: 就也还才都会又了
  phrases: "(没有?|未)([做查拍测验量放照行装]|检查|化验|复查|进行|完善|接受)过? 没有?(去|敢|给|来得及|顾上|顾得上|时间|空|钱|开始)去?[做查拍测验放吃用] 没有?给([他她]|孩子|宝宝)[做查吃用喂] 没有?(给[我他她]?)?[开配] 不给[我他她]?[吃用做开] 不肯[吃用做喝]"
  unless: 没有?(开始|配合|放射|放松|做完|查完)

- kind: denial  # 没做过检查，包括心电图
  sets: [denied]
  reads: forward
  reach: 2
  commas: yes
  after: [denial]
  speaker: patient
  phrases: ^(包括|比如|例如|诸如|比方)说? ^更?(别说|别提|不用说|何况)

- kind: denial  # 没有在运动时胸痛过
  sets: [denied]
  reads: forward
  reach: 5
  sure: 0
  only: [illness]
  barriers: 就也还才都会又了
  phrases: 没有(在|因为?) 从来?没(在|因为?) 没有?发现[他她]?对
  unless: 没有?在(意|乎|家|吃|用)

- kind: denial  # the list is announced first
  sets: [denied]
  reads: forward
  reach: 0
  commas: yes
  phrases: (都|均)(没有?|无)： (没有?|无|否认)(以下|下列|如下)(症状|情况|疾病|病史)?：? 阴性(症状|体征)：

- kind: denial
  sets: [denied]
  reads: forward
  reach: 0
  about: 烟酒
  phrases: 不(怎么|太)?[沾碰爱] ^不好 没有?[沾碰]过?

- kind: denial  # a question that expects no answer
  sets: [denied]
  reads: forward
  reach: 0
  only: [illness]
  speaker: patient
  phrases: 哪里?(有|来的?)(什么|啥) 哪来的 没有?(突然|经常)

- kind: denial  # a diagnosis that is ruled out
  sets: [denied, diagnosed]
  reads: forward
  reach: 6
  sure: 2
  commas: yes
  stops: [turnabout, verdict, affirmation, denial, experience]
  barriers: 是就也还才会又
  phrases: >
    排[除出]了 (可以|能|可|已经?|基本|能够)(排除|除外) 不(是|叫|像|像是|会是|考虑是?|算|算是|支持|属于|太像是?|至于|能诊断为?|[太大]?符合|[太大]?可能是?|应该是|认为是?|能算是?|是(很|太|特别)像|大像|怎么像) 算不上 谈不上
    不(觉得|认为|感觉)(自己|我|你|您|这)?(是|像|有多?) 没有?人?说过?[我他她](有|是) 没有?人?诊断过?[我他她] 没有?觉[得着]哪[儿里]? 诊断不了 达不到 够不上 不够诊断 误诊[为成] 还不[到是] 没有?(证据|依据)(支持|表明|显示|说明|诊断) [并绝]非 ruled_out
  unless: 不是(很|太|特别|说|一直|每|经常|总|因为|这|那|完全|要) 才能排除 [莫要岂]不是 莫不会是 ^该不会?是 [我这那他她]该不会?是

- kind: denial  # English lets a negation stand far from its term
  sets: [denied]
  reads: forward
  covers: clause
  sure: -1
  stops: [turnabout]
  phrases: not never none nothing nor neither deny (do|did|does|have|has|had|is|was|are|were|ca|wo|could|would)n't

- kind: idiom  # the first of two negations: 没有一次爬楼不气喘
  reads: forward
  reach: 7
  needs: [denied]
  clears: [denied, supposed, diagnosed]
  weak: yes
  phrases: >
    (没有?|无)[一哪] 不是说? 难说 没说 不能说 谁说 没有?人(敢|能) 不(代表|等于|说明|表示|证明|意味着|见得) 哪有? 很少有?(一天|时候) 从来?没有不 没有不
    [没无]法 没有?办法 [未何]尝 并非 (别|不要)(以为|认为) 很难
  unless: (没有?|无)一[点丝些] 哪里?(有|来的?)(什么|啥) 不是(很|太|特别) 是不是

- kind: idiom  # 说不胸闷是假的
  reads: backward
  reach: 1
  needs: [denied]
  clears: [denied, supposed]
  phrases: 那?也?不对 [都也]难 那?是(假的|假话|骗[人你您]的?|不可能的) 才怪

- kind: idiom  # two negations, or one that denies nothing
  reads: none
  phrases: >
    (不是|并非|不算|未尝|不是说|不能说|谁说|哪能|咋能|咋会|怎么能|怎能|怎么可能|怎么会|哪会|不可能)(我|完全|一点都?|从来)?(没有?|不|无|没有?[做查]过?)
    没有?[一哪]个?(天|刻|晚|夜|晚上|次|回|日|分钟)是?(不|没有?) [哪那]一?[天次晚]不 无时无刻不? 无一天不 不得不 不得已 不能不 不可不 不[做查放]是?不行 少不了 免不了 难免
    没完没了 没日没夜 不由自主 不知不觉 动不动 时不时 说不[出上]来? 不一会 不明原因 [止忍禁按挡憋]不住 控制不[住了] 不小心 没想到 无意[中间] 得?不得了 得不行
    (没说|不见得|不能算|不敢说)(不是?|没有?) (不是|并非)不(考虑|像|支持|算|能|可以|需要|用|该|要)[做查放]? 不用力 好不了 不管是? 无论是?
    不知道?(为什么|为啥|为何|怎么|咋|什么原因)(回事|搞的|了|的)? 不是非[做查放]不可 莫名其妙 不是[很太]?(严重|厉害) 别提
    (从来?)?没有?能?<mastering>过? 不是一般[的地] (好转|缓解|改善|办法|征兆|效果|迹象|变化|作用|规律)[都也]没有? 不(算|太|算太|是很|是太)?(严重|厉害|明显|剧烈)的 无休止 没头没脑 [没无]有?(明显|任何)?(诱因|原因)的 (从未有|从没有?|从来没有)过的 前所未有 没有比这 (没有?办法|[没无]法)不[做查放]? 不能?否认有? (没有?理由|不建议[你您]?|不要)不[做查放]? 没有?(哪[种个]|什么|一种)药 无症状[性的型]

- kind: absent
  sets: [denied]
  reads: backward
  reach: 1
  sure: 0
  stops: [turnabout]
  barriers: 别其前
  speaker: patient
  phrases: >
    (就|还是|的话(目前|现在)?是?)?(没有?|不会|木有|没得|不存在|不沾边)$ _没有?$ ……?_?(没有?|无)$
    (从来?|一直|还|也)?(没有?|未有?|[不未]曾)(出现|发生|发作|[有得犯见])过?(在我身上)?$ 从不$ 都不$ [跟和与]我(没有?关系|无关|无缘)$

- kind: absent  # 核磁太贵了就没做
  sets: [denied, undone]
  reads: backward
  reach: 7
  only: [procedure]
  yields: [done]
  barriers: 别其
  speaker: patient
  phrases: (就|所以|一直)没有?去?[做查]$ 忘了?去?[做查]$

- kind: absent  # 核磁排不上号，到现在没做成
  sets: [denied, undone, answered]
  reads: sequel
  only: [procedure]
  yields: [done, normal, abnormal, asked]
  speaker: patient
  phrases: ^(所以|一直|至今|到现在|最后|结果)[也还都就]?没有?(去|敢)?[做查拍]成?$

- kind: absent  # whatever stood in the way
  sets: [denied, undone]
  clears: [planned, advised]
  reads: sequel
  only: [procedure]
  yields: [done, normal, abnormal, asked]
  speaker: patient
  phrases: 没有?能?[做查拍放跑验][成上]$ 没有?[排约赶轮]上号?$ 给耽[误搁]了$ 白跑了?一趟$ 没有?让[做查拍]$

- kind: absent
  sets: [denied]
  reads: backward
  reach: 2
  commas: yes
  about: 烟酒
  phrases: (都|一概|从来?)?不(怎么)?[沾碰]$ 没有?[沾碰]过$ 不抽也?不喝 都不[来好]$

- kind: absent  # 抽烟倒是不抽
  sets: [denied]
  reads: sequel
  about: 烟酒
  speaker: patient
  phrases: (倒是?|是|基本上?|从来?|一直|一[点口根][都也]?)不[抽喝]$ 滴酒不沾 ~(彻底)?戒[掉断]?了$ ~不[抽喝]了$

- kind: absent  # what was only read about: 网上写的胸闷、盗汗，我都没有
  sets: [denied]
  reads: sequel
  needs: [general]
  clears: [supposed]
  only: [illness]
  speaker: patient
  phrases: 我(倒是?)?(一[个样项条][都也]|都|全都?)没有?$

- kind: absent  # it closes a long denial: 没有一躺下就咳嗽的情况
  sets: [denied]
  reads: backward
  reach: 0
  after: [denial]
  stops: [affirmation, experience]
  only: [illness]
  speaker: patient
  phrases: (的|这种|这样的)(情况|现象|经历)$

- kind: absent  # 不管是头晕还是头痛都没有
  sets: [denied]
  reads: backward
  covers: clause
  after: [idiom]
  needs: [asked]
  clears: [asked]
  speaker: patient
  phrases: 都没有?[做查有]?过?$

- kind: absent
  sets: [denied, undone]
  reads: backward
  reach: 4
  sure: 2
  stops: [turnabout]
  barriers: 别其
  phrases: >
    都?(没有?|未)([做查拍测验量放照抽]|检查|化验|复查)过?$ 没有?(去|敢|给|来得及|顾上|时间)去?[做查拍测验放]$ 没有?(来得及|顾上|时间|空|敢)去?$ [做查]不[了成]$ 没有?[做查]成$
    漏[做查]了$ [还也]?[没未]有?(去|约[上到]?|排[上到]|给?开|给?安排|同意|弄|搞)成?过?$ (拒绝|取消)了$ 不给[做查]$
  unless: 没有?[做查]过?[吗吧]

- kind: absent
  sets: [denied]
  reads: backward
  reach: 1
  stops: [turnabout]
  yields: [done]
  spares: [illness]
  speaker: patient
  phrases: "[还也]?[没未]有?(敢|给[他她]?|开始|来得及)?[吃用喝]过?$"

- kind: absent
  sets: [denied]
  reads: backward
  reach: 4
  commas: yes
  stops: [turnabout, affirmation]
  barriers: 别其
  phrases: >
    (都|均|全|全都|全部|统统|通通|一概|一[个样项点][都也]|皆)是?(未见|不是|不沾边|不存在|不曾有|没有?|无|不会|否认|木有|没得)$
    (都|均|全都|一概|一[个样项种]也)还?(没有?|未|[不未]曾|从[没未]|从来没有?)([做查有]|出现|发生|得|犯|感觉到?|发现)过?$ 都不[沾占]$ [都均]不(明显|符合)$ (都|一[个样项条]也)对不上号?$ 是一点没有?$ 都(排除|除外)了$ 没有一[样个项]是?有$

- kind: absent  # as on a form
  sets: [denied, answered]
  reads: backward
  reach: 0
  phrases: >
    (=|-|——?|→|/)_?(无|否|否认|没有?)$
    ：_?(不<echo>|均无|暂无|尚无|从不|从未|没有?|不|不是|不会|木有|未(见|及|患|发现|出现|发生|曾有?)|no?|0次?)$ _no$ ：_?(本人|自己)?[无否] ：?_?[☐□][有是]_?[☑√✓■][无否] ：_?[-—]$
    ：?_?[（【]_?(无|否|没有)_?[）】] _?([无否]|否认)$ _?[×✗✘❌-]$ 】(无|否|没有)
  unless: ：_?无(力|法|明显诱因|诱因)

- kind: absent  # of a test, this is its result
  sets: [denied, answered, normal]
  reads: backward
  reach: 0
  phrases: ：?_?[（【]_?([-—–−一]|阴性)_?[）】] ：_?阴性

- kind: absent
  sets: [denied, undone, answered]
  reads: backward
  reach: 0
  phrases: "[：】（]_?[未没]有?[做查行放测拍]过?"

- kind: absent  # 糖尿病，无
  sets: [denied]
  reads: backward
  reach: 0
  commas: yes
  speaker: patient
  phrases: ^(无|否|否认|暂无)$ ^(那|这个?|我)?(还?真|倒是?|是|确实|从来?)(没有?|不曾有?)(过|的事)?$

- kind: absent  # the term stands alone, as a heading or an echo of the question
  sets: [denied, answered]
  reads: sequel
  needs: [asked]
  speaker: patient
  phrases: ~(没有?|无|否|不会|木有)$

- kind: absent
  sets: [denied]
  reads: sequel
  needs: [advised, planned, supposed]
  clears: [advised, planned, supposed, done]
  spares: [illness, measure]
  speaker: patient
  phrases: ~(后来|最后|结果)?没有?(去|敢|同意|来得及)?([做查拍放去吃用]|做成)$ ~(拒绝|取消)了$

- kind: absent  # a diagnosis that is ruled out
  sets: [denied, diagnosed]
  reads: backward
  reach: 4
  stops: [turnabout]
  yields: [done]
  phrases: >
    的?(可能性?|几率|概率)(不大|不高|不太大|比?较[小低]|很[小低]|非常小|极[小低]|小|低) (可以?|已经?|基本|能|是可以)(排除|除外)$ 排除[了掉]$
    (应该|肯定)?不(像|太像|考虑|支持|可能|太可能|至于|成立|符合)$ (肯定|绝对)不是$ ：_?排除$ 谈不上$ 算不上$ [证依]据不(足|充分) 没有?(什么|啥)?[证依根]据$ (可以|能)(放心|完全|彻底)排除$ (is|was|were)_(negative|ruled_out)

- kind: absent
  sets: [denied, diagnosed]
  reads: backward
  reach: 1
  only: [illness]
  speaker: doctor
  phrases: 不存在$ 是没有的$

- kind: absent
  sets: [denied, diagnosed]
  reads: backward
  reach: 1
  commas: yes
  only: [illness]
  speaker: doctor
  phrases: "[都均]((可以?|能|已经?)?(排除|除外)|不(考虑|像|支持))$"

- kind: absent  # this says only what it is not the cause of
  sets: [denied, diagnosed]
  reads: backward
  reach: 2
  sure: -1
  speaker: doctor
  phrases: 无关 没有?关系

- kind: absent
  sets: [denied, diagnosed]
  reads: sequel
  needs: [hedged, supposed, diagnosed]
  clears: [hedged, supposed]
  speaker: patient
  phrases: 排除[了掉]?$ (说|结果|发现|证实|其实)并?不是$ 否定了$ 虚惊一场 [看搞弄诊]错了$ 是?误诊了?$

- kind: absent  # it is over
  sets: [resolved]
  reads: backward
  reach: 4
  sure: 2
  stops: [turnabout, condition]
  phrases: >
    <over> [前早周月天年拜]就(<over>|没有?了) 已[愈退消止] 就消失了 没有?了$ [没未不]有?再(犯|发作|发$|发过|出现|复发|有)过? 再也?没有?(犯|发作|出现|复发|来|找)?过?我?$
    没有?(复发|犯过) (is|are|was|has|have)_(gone|resolved)
  unless: >
    [儿会钟下息觉完]就(好了|消失|没有?了|退了|消了|停了) (会|[息钟时]后|能|才|快|想|要|可|可以|自行|自己|难|易|法|好不好|彻底)(好了|消失|消退|退了|治好|治愈|痊愈|止住) [没未不]有?(完全|明显|彻底)?(消失|消退|止住|痊愈|治愈|治好|好利索)
    没能止住 都?好不了 [做查吃弄约太]好了 好了[再一点些很不许大多几两] 好了又[犯来复反发有] [退消]了([又再点些]|一[点些会半下]) 药停了 (怎么|如何|怎样)(治好|治愈) 治好了一般 药(已经|也|都|就)停了 (消失|消退|治好|治愈|痊愈)(吗|么|率|的可能|不了)

- kind: absent
  sets: [resolved]
  reads: sequel
  speaker: patient
  phrases: >
    (现在|目前|如今|后来|今天|已经|这两天|这周|最近|早就|[昨前]天起)(已经?|就|早就?|也|基本|完全|倒是|都|全)?(<over>|正常|没有?了|没事了|不会了|恢复正常)$
    (现在|目前|如今|后来|今天|已经|这周|这[两几]天)(已经?|也|完全|基本|一点[都也])?(不<echo>|不了|没有|无)$ ~不<echo>了$ ~一[回次][都也]没有?$ 一[回次][都也]?没有?(犯|发作)过?$ 药就?(止住|好利索)了$ ~一点(感觉)?[都也]没有?了$ 没有?再(犯|发作|出现|复发|<echo>)过?$ 再也?[没不]有?(犯|发作|出现|复发|<echo>)过?$
  unless: 药(现在|目前|后来|今天|已经)(已经?|就|也|都)?停了 体温(现在|目前|今天)正常

- kind: absent
  sets: [resolved]
  reads: sequel
  about: 烧热
  speaker: patient
  phrases: ~烧?(已经|就)?(退了|退干净了|退下[来去]了|降下[来去]了|退烧了)$ 体温(已经)?(恢复)?正常了 体温(现在|目前|今天)正常

- kind: absent  # 小时候贫血，长大就好了
  sets: [resolved]
  reads: sequel
  needs: [past]
  speaker: patient
  phrases: "[就后](<over>|消退了|没有?了)$"
  unless: (休息|会儿?|分钟|一下|一阵子?)[就后]就?(<over>|没有?了)

- kind: relapse
  reads: sequel
  needs: [resolved]
  clears: [resolved, past]
  phrases: 又(开始|犯|复发|回?来|出现|发作|有|反复|<echo>)(起来)?了?$ 复发了

- kind: relapse
  reads: sequel
  needs: [denied]
  clears: [denied, past]
  speaker: patient
  phrases: (现在|最近|今年|这次|今天|这[两几]天|后来)(却|才|又|也)?(查出来?)?(有了|才有|会了|开始了|确诊了)$ (今年|这次|最近|后来)[才又却]?查出来?了$ (这[次回]?|[昨今][天晚])是?[头第]一[次回]$

- kind: relapse  # 原先没有糖尿病，去年冬天确诊了
  reads: sequel
  needs: [denied]
  clears: [denied, past, undone]
  spares: [procedure, drug]
  speaker: patient
  phrases: ~(确诊|查出来|得上|患上|<echo>起来|<echo>上)了$ ~(今天|现在|这会儿?|[昨今]晚|刚才)又?<echo>了$ ~有了$

- kind: done  # 一直没做造影，上周终于做了
  sets: [done]
  reads: sequel
  needs: [denied]
  clears: [denied, past, undone, answered]
  only: [procedure]
  speaker: patient
  phrases: ~(补[做查拍上]|[去又]补?[做查拍放]|(终于|总算|已经|才|刚|[天午周月拜])[做查拍放])[了的]$

- kind: relapse  # what began in the past is not over: 去年查出高血压
  reads: forward
  reach: 2
  needs: [past]
  clears: [past]
  phrases: 查出来?有? 确诊为? 开始 就有 至今 到现在

- kind: relapse
  reads: backward
  reach: 2
  needs: [past]
  clears: [past]
  phrases: 至今 到现在 [多几0123456789十]年了?$

- kind: occasion  # a denial for some of the time takes back no complaint
  reads: forward
  reach: 3
  stops: [turnabout]
  phrases: >
    白天 晚上 夜[里间] 早上 平时 平常 有时候? (休息|安静|躺着|坐着|不动|不活动|不运动|躺下)(时|的时候)? 以前 之前 原来 过去 从前 一开始 刚开始 起初 (其他|别的)(时候|时间)
    [左右][边侧] 另一[边侧]

- kind: occasion  # nor does a denial while medicine holds it down
  reads: forward
  covers: sentence
  about: 烧热痛
  phrases: 退[烧热][药针栓贴] 止痛[药片针] 美林 布洛芬 泰诺林? 对乙酰氨基酚

- kind: affirmation
  phrases: 有 伴有? 出现 有时 have has
  unless: 没有?(再次?|明显|同时)?出现 [未无不](再次?|明显|曾)?出现 [还所]有 有(过|关|效|用) 没有?再有 (觉得?|发现|说)有 [没未]有?([查看测]出|看到|见|提示|显示|感觉)有

- kind: affirmation  # as on a form
  sets: [answered]
  reads: backward
  reach: 0
  clears: [denied]
  phrases: >
    ：_?+ (：|=|-|】)_?(有|是|y|yes|偶尔|经常|有一?点点?|有时|阳性|已做)$ _?[（【]_?([+十]+?+?|有|是)_?[）】] _?[√✓✔✅] 】(有|已做)

- kind: affirmation
  sets: [answered]
  reads: sequel
  needs: [asked]
  speaker: patient
  phrases: ~(有|是|会|有一?点|偶尔)$

- kind: turnabout
  phrases: >
    但是? 就是? 只是 只有 不过 可是 而且 而是 然后 还有 还是 所以 因为 由于 却 反而 结果 导致 引起 现在 后来 除了 主要 光是
    but just only except other_than though actually however

# Asking

- kind: question
  sets: [asked]
  reads: backward
  covers: clause
  commas: yes
  speaker: doctor
  phrases: 吗 嘛 么$ 没有?$ 不$ 否$ [了是对]吧$ ？ [较很会]多么$ ma$
  unless: "[什怎这那多]么 [好行]吗$"

- kind: question  # 没有高血压吧, but not 吃点布洛芬吧
  sets: [asked]
  reads: backward
  covers: clause
  yields: [advised]
  speaker: doctor
  phrases: 吧$ [好行]吗$

- kind: question
  sets: [asked]
  reads: backward
  covers: clause
  commas: yes
  yields: [advised, diagnosed]
  speaker: doctor
  phrases: 呢$

- kind: question  # a patient's question often follows a complaint without a pause
  sets: [asked]
  reads: backward
  reach: 6
  commas: yes
  stops: [advice, inquiry, whether, request, experience]
  speaker: patient
  phrases: 吗 嘛$ 么$ 吧$
  unless: "[什怎这那多]么 [点些天年月次了行右样]吧"

- kind: question  # some end every complaint with a question mark
  sets: [asked]
  reads: backward
  reach: 6
  sure: -1
  stops: [advice, inquiry, whether, request, experience]
  speaker: patient
  phrases: ？

- kind: whether  # a choice
  sets: [asked]
  reads: both
  reach: 1
  speaker: patient
  phrases: 还是
  yields: [denied]
  unless: ^还是 [用效也后了药]还是 还是([降退消止好]不|有|会|很|不|没|一|在|挺|比较|老|总|这|那|要|得|正常|好|<level>|<echo>)

- kind: question  # whatever else the clause names is what the question is about
  sets: [queried]
  reads: backward
  covers: clause
  speaker: patient
  phrases: 吗 嘛$ 么$ 呢$ ？ A不A
  unless: "[什怎这那多]么 动不动 时不时 得不得了"

- kind: whether  # a choice
  sets: [asked]
  reads: backward
  reach: 0
  speaker: doctor
  phrases: 还是
  unless: 还是(要|需|可以|有|建议|得|应|比较|很|不|正常) (考虑|应该|可能|说明|主要|孩子|宝宝)还是 ^还是

- kind: request
  phrases: 请问 能 该 要紧 有事 有关 会好 危险 影响 (正常|严重|没问题|没事)[吗么吧] 怎么(回事|办)

- kind: request  # 胸闷正常吗 and 如何缓解头痛？ ask about a complaint, not whether it is there
  reads: backward
  reach: 3
  only: [illness]
  needs: [asked]
  clears: [asked]
  speaker: patient
  phrases: (正常|严重|没问题|没事|算?[高重多]|遗传|传染|危险|治好|根治)[吗么吧]

- kind: request
  reads: forward
  reach: 3
  only: [illness]
  needs: [asked]
  clears: [asked]
  speaker: patient
  phrases: 缓解 止住? 改善 减轻 消除 调理 (怎么|如何|怎样)(治疗?|控制|处理) 为什么 为啥 怎么会 原因(导致|引起|造成)的?

- kind: question  # 吃头孢，行吗
  sets: [asked]
  reads: backward
  reach: 4
  sure: -1
  commas: yes
  only: [procedure, drug]
  yields: [done]
  speaker: patient
  phrases: ^(可以|行|好|对)[吗么不]$ ^(可不可以|行不行|好不好|对不对)$ [也就都](行|可以)了?吧 对症[吧吗] 好(还是|_还是) 好$ 多少?钱 (手术,?)?成功率 费用 贵[不吗] 均可 怎么[做吃用查]
  unless: "[做查放弄是]好"

- kind: question  # 还能消融不
  sets: [asked]
  reads: backward
  covers: clause
  reach: 6
  only: [procedure, drug]
  yields: [done]
  speaker: patient
  phrases: 不$ 要不要 用不用 需不需要 有没有 是[治查看干做](什么|啥)
  unless: 不[了的过] [也并从都]不

- kind: question  # 我这算心衰不
  sets: [asked]
  reads: backward
  reach: 0
  only: [illness]
  speaker: patient
  phrases: 不$ 了没有?$

- kind: whether  # 血压正常吗
  sets: [asked]
  reads: backward
  reach: 6
  only: [measure]
  phrases: 正常[吗么不] 算高

- kind: topic  # a question about an illness as such. 我的 before the term says that it is had
  sets: [supposed, general]
  reads: backward
  reach: 1
  only: [illness]
  speaker: patient
  phrases: >
    发作(时|的时候)?都?有(什么|啥|哪些)(症状|表现) 是(什么|啥)(病|东西|意思)?$ 是(怎么?样|什么样)的?$ 一般是怎么 是怎么得的$ 是指 指的是 什么意思 是(什么|啥)感觉 早期有(什么|啥|哪些) 的(区别|不同|定义) 有(什么|啥)(区别|不同) (都|一般|主要)?(有|会有|会出现)(什么|啥|哪些)(症状|表现|前兆)
    (要|需要)?做(什么|啥|哪些)检查才?能(知道|确诊|查出|确定) 的(早期|典型|主要|常见)(症状|表现) 会不会(发生|出现)$ 的?(病人|患者|人)是不是
    (一般|通常|早期|初期|晚期)?都?会?有(哪些|些?(什么|啥))(症状|表现|前兆|先兆|征兆|信号|特[点征]|类型) (到底|究竟)?是[个种](什么|啥)(病|东西) (一般|通常)?分为?(几|哪几|哪些)[级种类型期]
    的(诊断标准|发病率|死亡率|发病机制|原理|分[级类型期]|英文|知识|高发) (怎么|如何)(分[级类型期]|定义) 有(什么|啥)不一样 是一回事 (好发|多发|高发)于?(什么|哪)

- kind: topic  # 盆腔炎会导致腹痛吗
  sets: [supposed, general]
  reads: backward
  reach: 1
  only: [illness]
  needs: [queried]
  speaker: patient
  phrases: (会|会不会|能|能不能|可以|可能)(导致|引起|引发|造成) 的?(患者|病人|人)(能|可以|可不可以) (一定|都|也|就)会 是不是(都|就|一定)会
  unless: "[也就都]会是"

- kind: topic
  sets: [supposed, general]
  reads: forward
  reach: 3
  only: [illness]
  speaker: patient
  phrases: (什么样的?|怎么?样|怎么)才?(算|叫) (怎么|如何|怎样|什么检查)才?(能|可以)?(确诊|诊断|判断|确定|预防|排除|区分) 才能(确诊|诊断|判断|排除) 我是说 才能?不会?[得患] 多少才?(算|叫) (碰[上到]|遇[上到]|看到)(别人|路人)

- kind: topic
  sets: [supposed, general]
  reads: forward
  reach: 1
  only: [illness]
  needs: [queried]
  speaker: patient
  phrases: ~以后 [说那]以后 将来 今后 ~哪一?天 (以后|将来)(老了|年纪大了)(得了?)? ^(碰|遇)[上到]
  unless: 哪一?天[都也不]

- kind: topic  # the writer asks out of interest
  sets: [supposed, general]
  reads: both
  covers: sentence
  only: [illness]
  needs: [queried]
  speaker: patient
  phrases: (就是|只是|纯属|纯粹)(好奇|想?了解) 提前了解 (考试|作业|练习)题 写科普 [涨长学]点?知识 随便问问 先(了解|问问)

- kind: choice  # the first half of 是 … 还是
  weak: yes
  phrases: ^是 [看底竟定道清]是 是不是

- kind: whether
  sets: [asked]
  reads: both
  reach: 4
  sure: -1
  commas: yes
  after: [choice]
  phrases: 还是
  unless: 还是(有|会|很|不|没|在|挺|比较|老|总|这|那|要|得|正常|需|可以|建议|应)

- kind: question  # 做过手术吗，支架或者搭桥
  sets: [asked]
  reads: forward
  reach: 0
  commas: yes
  speaker: doctor
  phrases: "[吗么]$"
  unless: "[什怎这那多]么"

- kind: whether  # 还有别的不舒服吗？比如胸闷
  sets: [asked]
  reads: forward
  covers: clause
  commas: yes
  after: [question, whether]
  speaker: doctor
  phrases: 比如 例如 像 包括

- kind: whether
  sets: [asked]
  reads: forward
  covers: clause
  commas: yes
  stops: [general]
  barriers: 啊呀
  phrases: >
    A不A 有没有? 有木有 有无 是否 能否 可否 可不可以 需不需要 会否 什么[是叫] 啥[是叫] 何为 (想|帮我)?了解一?下 是不是因为 难道 [别莫]不?会?是 该不会?是
    (do|did|are|were|have)_you (does|did|is|was|has)_(he|she) (is|are)_there
  unless: "[特区]别是 [但可]是不是 应该不?会?是 动不动 时不时 [不了]得不得 得不得了 不得不"

- kind: whether
  sets: [asked]
  reads: backward
  reach: 0
  phrases: >
    A不A$ A没A$ 有没有$ 做没做 查没查 是否$ (都|还|一般)?(有|是|会有)(什么|啥|哪些)(症状|表现|意思|病$|危害|前兆|区别) 哪[个种]
    的(症状|表现|前兆|征兆)(是|有)(什么|啥|哪些) 怎么(区分|分$|预防|判断|诊断|确诊) 有没有(空腹|按时|在)?[吃用喝做查]
  unless: 动不动 时不时

- kind: inquiry  # what a test is to show is not put to the patient
  sets: [queried, asked, supposed]
  reads: forward
  covers: clause
  reach: 6
  speaker: doctor
  phrases: 看看?一?下?(是|是否|是不是|有没有|有无) (分析|了解|明确|判断|确定|确认|确诊|观察)一?下?(是|是否|是不是|有没有|有无) 了解一?下
  unless: (可以|基本|已经?|能够?|初步)(判断|确定|确认|确诊|明确)是 [来我上]看是 [你您]确诊是

- kind: inquiry  # an open question takes its subject as given
  sets: [queried]
  reads: both
  covers: clause
  phrases: 怎么 怎么样 咋样 怎样 如何 多少 多久 多长 多高 干嘛 几[天次年] 什么 啥 哪 咋 为何 how what when which
  unless: "[没无]有?(什么|啥|怎么|咋) 不(怎么|咋) (什么|啥)[的都也] [这好前十过那近了等多上]几[天次年] 多[查做测量]几次 没多久 有(什么|啥)(不正常|不好|问题|异常|毛病)的?[吗么没不] 哪怕 没有?([看查][出到]|发现|做|干)(什么|啥)"

- kind: degree  # so does a question of degree
  sets: [queried]
  reads: backward
  reach: 4
  speaker: doctor
  phrases: 严重 厉害 频繁 好[转些点] 缓解 减轻 改善 加重 效果 多[吗么不] 时[有会是] 的时候 期间 [之以][前后] 时候 [之以]外 worse better

- kind: degree  # and a question about its cause, course or treatment, whose no denies only that
  sets: [queried]
  reads: backward
  reach: 4
  only: [illness]
  needs: [asked]
  barriers: 或及
  speaker: doctor
  phrases: 有(没有)?关 影响 放射 [吃服用][过着]?药 治疗?[过了] 控制[得的住] 规律 持续

- kind: degree
  sets: [queried]
  reads: backward
  reach: 0
  about: 咳
  needs: [asked]
  speaker: doctor
  phrases: (有|有没有|带)[痰血]

- kind: degree  # 除了发烧还有什么
  sets: [queried]
  reads: forward
  reach: 1
  needs: [asked]
  clears: [asked]
  speaker: doctor
  phrases: 除了

- kind: manner  # a question that 正常 or 不好 answers
  reads: backward
  covers: clause
  commas: yes
  speaker: doctor
  phrases: 怎么?样 咋样 如何

- kind: progress  # a question that takes a complaint as given, unless the reply is that it is over
  reads: backward
  reach: 3
  only: [illness]
  speaker: doctor
  phrases: (怎么?样|咋样|如何)了 (现在|今天|最近)(怎么?样|咋样|如何) 好一?[点些转]儿?了?[吗么没] (缓解|减轻|改善)了?[吗么没]

# Doubting and supposing

- kind: hedge
  sets: [hedged]
  reads: forward
  covers: clause
  commas: yes
  stops: [general, experience]
  phrases: >
    可能有一?[点些] 可能 怀疑 也许 或许 (不能?|无法|难以|很难|没法|没有?|未能?|不敢|不好|不足以)(完全|彻底|轻易)?(排除|除外) 没有?(证据|依据|办法|理由)(能|可以|能够)?排除 排除不了 不一定(不?是|没有?)? 未必(不?是|没有?)? 估计 好像 疑似 似乎
    (不知道?|不清楚|不晓得|[看搞分说]不清|拿不准)(到底)?是 不确定 说不定 认为 不(代表|等于|意味着|能说明|能说|敢说|能保证|敢保证|能肯定|能确定)就?(一定|肯定)?就?(不?是|没有?|可以排除|能排除)?
    may maybe might could possibl[ey] probabl[ey] likely suspect(ed)? think looks_like seems?
  unless: 好像(有[点些]|还?是?没|不|也|还|又) 不知道?是(什么|啥|怎么|咋|为|不是)

- kind: hedge
  sets: [hedged]
  reads: forward
  reach: 5
  phrases: 以为 当[成作做] 与其说?是?

- kind: hedge  # 没有基础病，像高血压; but also 不痛，像感冒
  sets: [hedged]
  reads: forward
  reach: 0
  commas: yes
  after: [denial]
  speaker: patient
  phrases: ^像

- kind: hedge
  sets: [hedged]
  reads: backward
  reach: 4
  stops: [turnabout]
  phrases: >
    的可能性? 可能性 可能$ (不能?|无法|难以|很难|没法|未能?)(完全)?(排除|除外) 排除不[了掉] 待排 待查 不一定 说不好$ 不好说$ 不知道$ 不是(不|没有?)可能
    ：_?(不详|不清楚|不知道|不确定|未知)

- kind: hedge  # the doctor only repeats what the patient once denied
  sets: [supposed]
  reads: forward
  covers: clause
  needs: [denied]
  yields: [asked, diagnosed]
  speaker: doctor
  phrases: "[你您](上[次回]|之前|刚才|前面|早上|昨天|当时|时)?还?说 记得[你您] (上[次回]|之前|刚才|前面)还?说"

- kind: hedge  # a fear
  sets: [supposed]
  reads: forward
  covers: clause
  commas: yes
  stops: [experience, turnabout]
  phrases: (担心|怕)(自己|我|他|她)?(哪一?天)?会?(突然|有一天) 为了不[得患让]? 提醒我?(小心|当心|注意) [☐□] (怕|担心)的就?是 [可真]不想 唯恐 担忧 不想[得有] 不希望 希望(不是|别|不要|没有?) 但愿(不是|别|不要|没有?) 祈祷 担心 怕 害怕 生怕 恐怕 梦[见到] worr(y|ied) afraid scared
  unless: 怕[冷热光风] 哪怕 (担心|怕)[得的][不很要睡厉直] 不[用要必](担心|害?怕) 可怕

- kind: hedge  # what nearly happened, or is only a likeness
  sets: [supposed]
  reads: forward
  reach: 1
  speaker: patient
  phrases: 差一?点儿? 险些 几乎要 快要 感觉[快要]要? 像要 (就算|即使|即便|哪怕)真?是 就像 以后会 将来 迟早 早晚[会得要] 可能[会要得] [说想]要 [生夫]说会 (觉得|感觉)(自己|我)[快要]要?

- kind: hedge
  sets: [supposed]
  reads: backward
  reach: 1
  phrases: 是我?最(担心|害?怕)的 一样的?感觉 似的 的?(前兆|先兆|征兆) 的?(风险|几率|概率)

- kind: hedge  # beside a negation that no rule explains, a test or a drug is not taken as done
  sets: [hedged]
  reads: forward
  reach: 4
  sure: -1
  only: [procedure, drug]
  yields: [denied, done, normal, abnormal]
  stops: [turnabout]
  barriers: 就才又
  speaker: patient
  phrases: 没 不 未 想 咨询 考虑 能
  unless: 没有?(效|用|好|超|什么|啥|见|作用|停|断) [功可才]能 想到 不(管用|顶用|懂|见|好|行|错|起|过|少|久|知|到)

- kind: hedge
  sets: [hedged]
  reads: backward
  reach: 2
  sure: -1
  only: [procedure, drug]
  yields: [denied, done, normal, abnormal]
  stops: [turnabout]
  speaker: patient
  phrases: 没 不 未 价格 考虑 商量
  unless: 没有?(效|用|好|超|什么|啥|见|作用|停|断) 不(管用|顶用|懂|见|好|行|错|起|过|少|久|知|到|够|缺)

- kind: hedge  # nor is an illness taken as had. Common wordings that deny nothing are listed as idioms
  sets: [hedged]
  reads: forward
  reach: 3
  sure: -1
  only: [illness]
  yields: [denied, resolved, asked]
  stops: [turnabout, affirmation, experience, idiom]
  barriers: 就也还才都会又了光老总便而却的得时后
  speaker: patient
  phrases: 没 未 无
  unless: 没有?(力|劲|效|用|好|事|办法|法|想到|睡|吃|喝|休息|精|胃口|食欲|多|少|来由|防备|能?(改善|缓解|减轻)|完|停|断|退|消|这|那|错|去|带|骗|太?在意|[把盖穿戴]|一[个天次]) 无(奈|力|法|论|效|意|缘|故|端|名|规律|比|诱因|明显诱因|征兆|一|痛) 未经 未能(控制|改善|缓解|止)

- kind: hedge
  sets: [hedged]
  reads: backward
  reach: 2
  sure: -1
  only: [illness]
  yields: [denied, resolved, asked]
  stops: [turnabout]
  speaker: patient
  barriers: 我
  phrases: "[都也并倒均][没不]"
  unless: "[都也并倒均][没不]有?(好|退|消|停|断|减|见|变|缓|改|止|行|舒|轻|少|厉害|严重|明显|知|管|用|敢|能|想|爱|吃|睡|去|力|劲|效|事|太|是很|怎么|多|大|算|当|在意|办法|法|精|胃口|是|降|怕|会很|出门)"

- kind: hedge  # nor if its clause ends in a negation, however far on
  sets: [hedged]
  reads: backward
  reach: 7
  sure: -1
  only: [illness]
  yields: [denied, resolved, asked]
  stops: [turnabout, experience, affirmation]
  barriers: 别其前药
  speaker: patient
  phrases: ([也都还并倒真是就]|从来?|觉得|感觉|好像|应该)(没有?|未|无)过?$ (没有?|未|不曾)(看出来?|发现|感觉到?|觉得|出现|发生|见到?)过?$ 很少[有得]$

- kind: hedge  # nor is an entry on a form whose value is negative in some other way
  sets: [hedged]
  reads: backward
  reach: 4
  sure: -1
  only: [illness, measure, procedure, drug]
  yields: [denied, normal, abnormal, done, answered]
  speaker: patient
  phrases: ：_?[无否未没不/]
  unless: ：_?(无力|不停|不断|不时|无明显诱因|无诱因)

- kind: condition  # a warning that the patient passes on
  sets: [supposed]
  reads: forward
  covers: clause
  speaker: patient
  phrases: 必要时 说(严重了|实在不行|不行就|再犯) 以防 防着 比方说有 说不(注意|控制|治疗?|吃药|管|及时) 说再(严重|不|这样|发展|拖) [再照](这样|这么|拖)下去 再这[样么] (交代|嘱咐|叮嘱|吓唬)我? 不然 否则 搞不好 弄不好
  unless: (不然|否则)就 ^不然<echo>

- kind: hedge  # hearsay
  sets: [supposed, general]
  reads: forward
  covers: sentence
  stops: [person, experience]
  speaker: patient
  phrases: 听说 听别?人[说讲] 据说 网上 上网 百度 说明书 [书视频闻音圈]上?(看到)?[说写讲] 新闻 别人说 有人说 网查 [刷看]到一?[个篇条] 科普 (条款|合同|保单|文章|帖子|公众号|课本|教材|报纸|小说|电视剧?|电影|节目|药盒|包装)[里上中]?[说写讲] (副作用|不良反应)(有|包括) (小说|电视剧|电影|条款|合同)[里中] (招工|招聘|入职|投保|征兵)(要求|规定|条件) 软件上 有?(朋友|网友|病友)(说|推荐) 不是说
  unless: 网上(买|问诊|咨询|挂) 没有?听说 听了?一?听说 [也并倒]不是说 [男女]朋友说 朋友说[他她]

- kind: condition
  sets: [supposed]
  reads: forward
  covers: sentence
  speaker: doctor
  phrases: 只要 将来 以后 迟早 这样下去 直到 ^等到?不 如果 假如 假设 要是 若 倘若 一旦 万一 必要时 除非 否则 不然 实在不行 不行[就再] 再不(控制|注意|治|管|戒|减) 最坏 (术后|打完针?|用药后|吃药后)可能 如[有出还仍不无没再] ^如 当(出现|你|您) if unless in_case
  unless: "[主需]要是 [比例不]如[有出还仍不无没再] 如(何|此|图|上|下|你|您|今) 若隐若现 [了好完药生冒烧凉]以后 等不[了及]"

- kind: general  # 有细菌感染才可以用, 也属于感冒的范畴
  sets: [general]
  clears: [diagnosed]
  reads: backward
  reach: 0
  needs: [diagnosed]
  only: [illness]
  speaker: doctor
  phrases: (的(指[征证]|时候|情况))?才(可以?|能|需要|[用吃]) 的范[畴围]

- kind: condition  # 怎样才能不咳嗽
  sets: [supposed]
  reads: forward
  reach: 2
  only: [illness]
  phrases: 才[能会] 自然就
  needs: [denied]

- kind: condition  # 没感冒之前
  sets: [supposed]
  reads: backward
  reach: 0
  needs: [denied]
  phrases: "[之以]前 的时候"

- kind: condition  # what follows 就 is the patient's experience: 要是走快了就胸闷
  sets: [supposed]
  reads: forward
  covers: clause
  commas: yes
  barriers: 就
  speaker: patient
  phrases: 如果 假如 假设 假使 要是 若 一旦 万一 我只要 是不是只要 if unless in_case
  unless: "[主需只]要是 若隐若现"

- kind: condition
  sets: [supposed]
  reads: backward
  covers: clause
  commas: yes
  speaker: doctor
  phrases: 才能(确定|确诊|诊断|算) 的话 的时候再 时?[就要请需应]?(及时|随时|立即|马上|赶紧)(就医|就诊|复诊|去医院|来医院|去急诊)
  unless: (治疗|药|药物|目前|现在|情况|这样|这个|那个|体温|症状|宝贝|宝宝|孩子|考虑|平时|饮食)的话

- kind: condition  # 不痛就不用吃, 胸痛时含服
  sets: [supposed]
  reads: backward
  reach: 0
  only: [illness, measure]
  speaker: doctor
  phrases: 了?就(不|别|停|可以|要|得|去|吃|用|先|赶紧|没事|行|好) 了?再[吃用去来] (时|的时候|发作时)(可以?)?(口服|含服|含|服|吃|用|再|才)

- kind: condition  # 彩超如果正常
  sets: [supposed]
  reads: backward
  reach: 0
  only: [procedure]
  speaker: doctor
  phrases: 如果 要是 若 (有问题|不好|异常|正常|没问题)(再|就|的)

- kind: lesson  # with an illness for its subject, a denial is of that illness and not of the patient: 咽炎不会有痰
  sets: [supposed, general]
  reads: forward
  reach: 5
  only: [illness]
  yields: [asked, diagnosed]
  speaker: doctor
  phrases: 不会有? 没有 不

- kind: general  # 叶酸一般不会推迟月经
  sets: [supposed, general]
  reads: forward
  reach: 5
  only: [illness]
  needs: [denied]
  yields: [diagnosed]
  speaker: doctor
  phrases: 一般 通常 往往 多数 很少 就不会

- kind: general  # what it takes to make a diagnosis
  sets: [supposed, general]
  reads: forward
  reach: 2
  only: [illness]
  speaker: doctor
  phrases: "[才再]能?(考虑|诊断|确诊|算|叫|是) (即?可以?|来|用于|就)(诊断|确诊) (常见|典型|多见)的?就?是 即使是? 就算是? 下一步就?是"
  unless: ~可以(诊断|确诊)为

- kind: general
  sets: [supposed, general]
  reads: backward
  reach: 0
  only: [illness]
  speaker: doctor
  phrases: 的(根源|元凶|一种表现|表现之一) 必须[有要] (的?(病人|患者|人|宝宝|孩子))(会|一般|都|容易|常) 的(诊断标准|特点|定义) 的(常见|主要)?(诱因|危险因素) 的常见原因

- kind: general  # it is said of people at large
  sets: [supposed, general]
  reads: forward
  covers: clause
  only: [illness]
  speaker: doctor
  phrases: 不是(所有|每个|每种|凡是) ^(很多|好多|不少|多数|大多数|大部分) ^(血压|血糖|心率|体温)(超过|高于|低于|大于)

- kind: general  # a doctor speaks of what a drug does, and does not prescribe it
  sets: [supposed, general]
  reads: backward
  reach: 4
  only: [drug]
  yields: [advised]
  speaker: doctor
  phrases: 主要是 是[治止抗复感退消化针管]  是用[来于] 属于 含有 副作用 耐药 治标 伤[胃肝肾] 不行$ 不能(同时|一起|喂) 没有(消炎|作用|用) 的作用 对[于这]

- kind: general  # nor is a drug prescribed in a clause that tells a fact
  sets: [supposed, general]
  reads: both
  covers: clause
  only: [drug]
  yields: [advised, asked, done, denied]
  speaker: doctor
  phrases: 是 会 缺乏 导致 作用
  unless: (或者|还|但|要|可|于|主要)是 是(可以|合适|对的|需要) 一会

- kind: condition  # 不手术能治好吗
  sets: [supposed]
  reads: backward
  reach: 0
  only: [procedure, drug]
  needs: [denied]
  phrases: 能 可以 行[吗不] 会 的话

- kind: hedge  # 不会这么快就脱水了吧
  sets: [supposed]
  reads: forward
  reach: 1
  only: [illness]
  speaker: patient
  phrases: 不会(这么|那么)快就? 只要(不|没有?)

- kind: whether  # 我能排除新冠病毒肺炎吗
  sets: [asked]
  clears: [denied]
  reads: backward
  covers: clause
  reach: 8
  needs: [diagnosed]
  after: [denial]
  only: [illness]
  speaker: patient
  phrases: 吗

- kind: whether  # 不是新冠肺炎吧
  sets: [asked]
  reads: backward
  covers: clause
  reach: 4
  needs: [denied]
  after: [denial]
  only: [illness]
  speaker: patient
  phrases: 吧？

- kind: proviso  # a threshold or a moment on which a doctor's advice depends
  speaker: doctor
  weak: yes
  phrases: >
    超过 高于 大于 低于 [度°℃0123456789]以[上下] 的时候 时$ 时[再就可才用吃要候] 无效 不见效 不(缓解|好转|见好|改善) 效果不[好佳] 不行$ 才考虑 再考虑 加重
  unless: 及时 小时 同时 平时 暂时 随时 按时 定时 有时 有的时候 不要?能?超过

- kind: general  # what might be, or is to be prevented
  sets: [supposed, general]
  reads: forward
  covers: clause
  commas: yes
  phrases: >
    (会|可|可以|能|容易|易|可能会?)(引起|导致|造成|诱发|引发|得|患|并发) 发展[成为到] [转变]成 预防 防止 防 避免 以免 免得 排除 除外 排查 筛查 警惕
    avoid prevent rule_out risk cause[sd]? check_for test_for screen(ing)?_for
  unless: 不能(引起|导致) 变成了

- kind: general
  sets: [supposed, general]
  reads: forward
  covers: clause
  commas: yes
  speaker: doctor
  phrases: (会|可|可以|能|容易|易|可能会?)出现 才能排除 可能会 小心 当心 谨防 副作用 不良反应 并发症 (有的|有些|少数|个别|部分)(人|病人|患者) 听说过 (能|愿意)接受 观察 留意 (典型|常见|主要)(表现|症状) 下行

- kind: general
  sets: [general]
  reads: both
  covers: clause
  commas: yes
  phrases: 引起 导致 造成 诱发 容易 一般 比如 例如 常见 等 风险 危险 注意 治疗 患者 药 包括 分为 的(孩子|宝宝|小孩|人) 年龄段
  unless: 药物?过敏

- kind: verdict
  sets: [diagnosed]
  reads: forward
  reach: 8
  sure: 4
  commas: yes
  stops: [denial]
  barriers: 看查诱治管
  phrases: (毫无疑问|无疑|显然|明显|明摆着|铁定|确定)就?是 诊断 确诊 就是 初步判断是 (判断|认为|诊断)[是为] (可以|基本|能)(确定|肯定|明确)[是为有] 属于 说是 [这你您而]是 这个是 [得患]的是 得了 存在 说明 算是 诊断[很已]经?(明确|清楚) 结论[很已]?(明确|清楚) (问题|原因|病因)找到了 确实 提示 显示 符合 ^是 ^还是 ^[你您]有点? 肯定是 初步
  unless: (症状|表现|也)就是 表现呢,就是 仅仅就是 ^还是(白天|晚上|夜) 就是(因为|说|要|看|查)

- kind: verdict
  sets: [diagnosed, hedged]
  reads: forward
  reach: 8
  sure: 4
  commas: yes
  stops: [denial]
  phrases: 考虑 考虑还是 应该[就还]?[是有] 像是 [更很较着还]像 倾向 多半是 大概率是 八成是 十有八九是 象是

- kind: verdict
  sets: [diagnosed]
  reads: forward
  reach: 2
  sure: 0
  barriers: 看查
  only: [illness]
  speaker: doctor
  phrases: >
    (你|您|孩子|宝宝|宝贝|患儿)(现在|目前|这个?|还是|确实|是)?(有|患有|轻[微度]|有一?[点些]) (这种?个?|您?你?的?)情况(主要)?是 主要是 (孩子|宝宝|宝贝)还是(一个)? 那就?是 已经[有是]? 现在出现 (典型|生理性)的 ~[轻中重]度 至少是有 (提示|合并|看)是?有(轻[度微]|一?[点些])? ^有一?[点些]
    (只|不过|仅仅?|无非|顶多|最多)是 (<kin>|[他她])(这个?|目前|现在)?(是|患有) (老人家?|老太太|老爷子|[他她])有 上(写的|显示的|看)?[是有] 上写着 上(能|可以)看到
  unless: 主要是(明确|为了?|看|查) (有些|有的|很多|多数)小?(宝宝|孩子|宝贝)有 不是?典型的 (孩子|宝宝|宝贝)还是<echo> 不(只|仅仅?)是 其[他它][是有] [早晚网本际论床以马界学]上[是有] 上(是不是|是否|有没有|有无) (<kin>|[他她])是(不是|否|因为) 有些(人|小?宝宝|孩子|病人|患者)

- kind: verdict
  sets: [diagnosed, hedged]
  reads: forward
  reach: 4
  sure: -1
  only: [illness]
  speaker: doctor
  phrases: (很|极|非常)有?可能就?[是有]? 可能就?是 可能有一?[点些] 多是 估计就?是? (感觉|觉得|我看|听着|看着)是 (高度|我)怀疑 ^怀疑 ~像 (这个|那)像
  unless: "[也还]有?可能就?是 像([你您他她]|这|那) 一般多是 多是[由因]"

- kind: verdict
  sets: [diagnosed, hedged]
  reads: backward
  reach: 1
  speaker: doctor
  phrases: 的?可能性?(比?较|很|最|更)?大

- kind: verdict
  sets: [diagnosed]
  reads: backward
  reach: 0
  sure: -1
  speaker: doctor
  phrases: (引起|导致|造成)的$ 所致

- kind: verdict
  sets: [diagnosed]
  reads: backward
  reach: 1
  only: [illness]
  speaker: doctor
  phrases: 的?诊断是?(明确|成立)$ (是|很|比较|已经|基本)(明确|肯定|确定)$ (可以|已经|基本)确诊$ 无疑$ 而已$ 罢了$ 没跑了$

- kind: hedge  # a verdict that is itself denied: 很难说是冠心病
  sets: [hedged]
  reads: forward
  reach: 8
  only: [illness]
  needs: [diagnosed]
  yields: [denied]
  clears: [diagnosed]
  speaker: doctor
  phrases: 不(能|可以|敢|好说|足以|见得) 很难 难以 没有?(理由|法) 无法 别[老总再] 谁(说|告诉)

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
    建议 最好 需要 应该 应当 可以 必须 要 可行 完善 定期 监测 (可以|需要|要|必须|得)[做查吃用放] 推荐 不能不 不得不 尽快 尽早
    换成? 改[用成为] [就先][做查吃用喝] 必要时
    should need recommend will going_to let's order want like_to
  unless: "[主重只]要 要[紧么] 过去 去年 应该(还|不|没) 可以(肯定|确定|放心|明确)"

- kind: advice  # these may follow 不用, and so do not end its scope
  sets: [advised]
  reads: forward
  covers: clause
  commas: yes
  weak: yes
  speaker: doctor
  phrases: "[做查拍测验量]一?[个下] 复查 进一步 再[做查吃用喝] 去 进行 加[上用做查] 配合 服用 [就再先]加 [吃用喝加]一?[点些] 继续 口服"
  unless: 过去 去年 复查[了过] 有没有?[做查拍测验量]一?[个下]

- kind: advice  # an order with nothing but its verb
  sets: [advised]
  reads: forward
  reach: 2
  sure: -1
  commas: yes
  weak: yes
  only: [procedure]
  yields: [asked, done, queried]
  speaker: doctor
  phrases: (查|做|拍|验|检查|化验)(一次)?：? [加背跑约开]个 [你您](安排|约|开) 再约 改[查拍成为] 直接 首选 改做 每[年月] 半年一次 [应可需][查做行] 给予 予以? 倾向 支持
  unless: (查|做|拍|验|检查|化验)[了过的完] [没未不]有?(查|做|拍|验|检查|化验) 为(什么|啥)[做查] 经验 能做 当做 叫做

- kind: advice
  sets: [advised]
  reads: backward
  reach: 3
  sure: -1
  commas: yes
  only: [procedure]
  yields: [asked, done, denied]
  speaker: doctor
  phrases: (也|都|还是|都还)?[要得](补|重|再)?[做查]?$ 补[上查] 一[起块][查做抽]?$ 就够了?$ (都|这[两三几][个项])[做查]一下
  unless: "[重主必觉记]要 [觉记懂值晓]得"

- kind: advice  # here 了 does not say that it is done
  sets: [advised]
  reads: backward
  reach: 4
  commas: yes
  speaker: doctor
  phrases: (一[起块]儿?|先去?|赶紧|抽空|顺便|明[天早]都?|一上午都)[做查拍]了吧?$ 不可$

- kind: done  # the doctor reads a report: 彩超上是…
  sets: [done]
  reads: backward
  reach: 0
  sure: -1
  only: [procedure]
  yields: [advised]
  speaker: doctor
  phrases: 上 里 看到了 ： 结论 [0123456789]
  unless: 上[午面海网传] 24小时

- kind: advice  # 抽空把彩超做了
  sets: [advised]
  reads: forward
  reach: 2
  commas: yes
  only: [procedure]
  speaker: doctor
  phrases: 把

- kind: explanation  # 把报告发来看看 advises no test
  reads: backward
  reach: 4
  needs: [advised]
  clears: [advised, done]
  speaker: doctor
  phrases: "[发传](过来|上来|给我|来|一下|我) 给我看"

- kind: needless  # 把这个改为那个
  sets: [advised, denied]
  reads: backward
  reach: 0
  only: [drug]
  speaker: doctor
  phrases: 改[成为] 换[成为掉]

- kind: advice
  sets: [advised]
  reads: backward
  reach: 2
  speaker: doctor
  phrases: 看看 试试 [做查拍测验量]一?[个下] 复查 (可以|需要|要|必须|得)[做查吃用放] 需?要多?[做查]几次 (需要|要|必须要?)[做查吃用]的 即可 就行 外[用涂敷] 不[做查放]是?不行 (恐怕|肯定)不行$ 不能省 非[做查放]不可 不能不[做查放]$

- kind: advice  # the patient reports it, or asks for it
  sets: [advised]
  reads: forward
  covers: clause
  commas: yes
  spares: [illness, measure]
  speaker: patient
  phrases: 建议 需要 应该 可以 [让叫](我|他|她|我们)?(先|再|下周|明天|下个月|回去)?([去做查拍住吃输放喂喝用服]|口服) [思生夫边就]让 让加[做查] 提过 推荐我? [天月周]后复查 说要 要求?[去做查拍放] 要不 开了单

- kind: needless
  sets: [advised, denied]
  reads: forward
  covers: clause
  commas: yes
  stops: [turnabout, advice]
  phrases: >
    没到(需?要|非|做|放) 不到需?要 暂缓 避免[做查放] 不(用|需要?|必|建议|推荐|主张|赞成|提倡|适合|要|宜|能|可以?|应该|让|敢)(再|去|先|现在|马上)?[做查吃用喝放]? (可以|先|暂时?)不[吃用喝做查放] (不用|不需要?|不必|不建议|无[需须]|没有?必要)再?复查 没有?必要[再去]?[做查放]? 不急[于着] 无[需须]要? 用不着 犯不着 不着急[做查放]
    [别勿忌禁] 少[吃用喝] 停[用掉服] stop quit instead_of
  unless: >
    [特分区个性差]别 别[的人处] 不能(引|导|动|走|平|睡|呼|确|入|缓|自|控|活|正|完|说|躺|坐|站|干|忍|剧|劳|累|爬|上|运) 不要紧 不可能
    不[用要必](担心|紧张|客气|谢|害?怕) 不敢(走|动|跑|活|深|躺|睡|用力|爬)

- kind: needless
  sets: [advised, denied]
  reads: backward
  reach: 4
  commas: yes
  stops: [turnabout]
  phrases: >
    [就都]?(不用|不需要|无[需须]|不必|没有?必要|不建议|不要|不能|不宜|可以不|先不|暂不|用不着)((再|随便|乱|长期)?[做查吃用喝放拍]|再?复查|重复[做查]?|急着做|检查|考虑)?$ 别再?[做查吃用喝放]$ 停[掉用药]$ (可以|先)停[掉用药]?了?吧?$ (不用?|别|不必|不需要)再?[做查拍放]了$ 不[用必]拍$ 用不上$ 不用再?(抽|重复)$ 不[着用]?急着?[做查放]$ 不是必须$ 不值得$ 算了$ 也?省了$ 少[吃用喝]点?$
    没有?(效果|用)就(别|不要|不)[吃用喝]?$ 意义不大 没有?(什么|啥|多大)?意义 可[做查]可不[做查] 不[做查放]也(行|可以) 就?免了$

- kind: needless  # 没有做造影的必要
  sets: [advised]
  reads: backward
  reach: 2
  needs: [denied]
  clears: [undone]
  phrases: 必要 指[征针] 适应[证症]

- kind: needless
  sets: [advised, denied]
  reads: backward
  reach: 1
  only: [procedure]
  speaker: doctor
  phrases: 没有?(什么|啥|多大)?用处?$ 缓一?缓 暂缓 不适合 [太过]早$

- kind: plan
  sets: [planned]
  reads: forward
  covers: clause
  commas: yes
  spares: [illness, measure]
  speaker: patient
  phrases: >
    想(再|干脆|直接|先|加)[做查拍]? 早知道 想[趁等] 想[后过][面几]天?[做查] 打算 准备 计划 预约 约[了好] 安排 想去?[做查拍测放] (明天|明早|后天)再?去? 下[周午]再?去 下周 下个?(月|星期|礼拜) 过[两几]天 改天 排队 等着 等床位 下一步 接下来 考虑[做放] 不想[做查放] 不愿意? 拒绝 犹豫
    商量着? 决定[去做放] 即将 将[要于] <number>个?<period>[以之]?后[再去] <period>[以之]?后[要做查放] 回头我? 有空了?我? 抽空 找个?时间 [年后完]再去 [一等待]会儿?[去就再] 我[就先再]去 马上[就去要] will going_to plan

- kind: plan  # what waits on a time to come
  sets: [planned]
  reads: forward
  covers: sentence
  only: [procedure]
  yields: [done, normal, abnormal, denied, past]
  stops: [past, done]
  speaker: patient
  phrases: ^我?想?等 想过 攒够 凑够 明年 下半年 过完年 ^[月年]底去 寻思 琢磨 盘算 哪天去 过一?(阵子?|段时间|些日子) 再说 在排
  unless: 等[了到于待] 等结果

- kind: plan  # a verb with nothing to show that it was done
  sets: [planned]
  reads: forward
  reach: 2
  only: [procedure]
  yields: [done, normal, abnormal, denied]
  speaker: patient
  phrases: 再去?[做查拍放] 下次 这就去 顺便 通知我?(周|星期)? 拟[行做] 拟行(手术|检查)： [就还][差缺]一?个?

- kind: plan
  sets: [planned]
  reads: backward
  reach: 1
  speaker: patient
  phrases: (安排|约|定|排)[在到] 预?约[的了好] (明天|后天|下周)才?[做去查] 还在等 已经?预?约 ：?待[做查约]

- kind: plan
  sets: [planned]
  reads: backward
  reach: 2
  only: [procedure]
  yields: [done]
  speaker: patient
  phrases: 准备 打算 计划 还在(考虑|犹豫) 再说$ 机器?坏了

- kind: plan  # a drug that is at hand has not yet been taken
  sets: [planned]
  reads: forward
  reach: 3
  commas: yes
  only: [drug]
  yields: [done]
  speaker: patient
  phrases: (家[里中]|手[上里头边])(还|就|只|现在)?有 (只|我|备|买的)有 ^还?就?有 买了?点?些? 备[了着] 还?剩[了下]?
  unless: ^还有 有[吃用喝在给服打输涂擦] 买的

- kind: plan
  sets: [planned]
  reads: backward
  reach: 2
  only: [drug]
  yields: [done]
  speaker: patient
  phrases: 家[里中]还?有$ 买[了好]$ 买回来了$ 还没给?[他她]?[吃用喝]$

- kind: condition  # 家里有退热贴吗
  sets: [supposed]
  reads: forward
  reach: 4
  only: [drug]
  speaker: doctor
  phrases: 家[里中](还?有|有没有|备)

- kind: done
  sets: [done]
  reads: both
  covers: clause
  commas: yes
  phrases: "[做查拍测验量放吃用][了过的完] [做查]好了 都是好的 显示 提示 结果 报告 查出 发现 术后 已经 提供 [发传]的 来看 看了"
  unless: (不用?|别|不必|不需要)再?[做查拍放]了 已经(预?约|安排|打算|准备) 发的[烧热] [要须以能有该会常公专管使][做查吃用]的 做的出 根据查?结果 看结果

- kind: done
  sets: [done]
  reads: sequel
  needs: [advised, planned]
  clears: [advised, planned]
  speaker: patient
  phrases: ~就?(已经)?去?[做查拍放][了过完]$ ^结果(是|显示|都|正常|没)

- kind: done
  sets: [done]
  reads: both
  reach: 2
  speaker: patient
  phrases: "[吃用喝]着"

- kind: done  # 从彩超看
  sets: [done]
  reads: forward
  reach: 3
  only: [procedure]
  speaker: doctor
  phrases: ^从 ^(根据|结合)[你您]

- kind: past
  sets: [past]
  reads: forward
  reach: 8
  commas: yes
  stops: [turnabout]
  phrases: >
    以前 曾经? 去年 前年 [得有患]过 上一?次 上一?回 上个月 小时候 年轻(时|的时候) 既往 原先 早先 当初 那阵子 那会儿 前(些日子|一?段时间?|一?阵子) 上周刚?得 (个月|年)前 月子里 出生(时|的时候)
    used_to in_the_past history_of as_a_(child|kid)

- kind: past  # an illness in the history may well go on
  sets: [past]
  reads: backward
  reach: 0
  sure: -1
  only: [illness]
  phrases: 病?史

- kind: experience
  phrases: 有点 有些 有时 偶尔 经常 总是 老是 一直 最近 昨 今天 [天年月周]了 开始 突然 这[两几]天

- kind: experience  # too weak to end a denial, as in 没有感觉胸闷
  weak: yes
  phrases: 感觉 觉得 出现 病史 刚才 刚刚

- kind: explanation  # a doctor speaks of a thing, and neither advises nor diagnoses it
  speaker: doctor
  weak: yes
  phrases: >
    有关 [有没]关系 副作用 给我看 发[来给过] 之后 间隔 流行 常见 往往 通常 一般 不?控制不好 是(治疗?|针对|用来|预防) 区别 区分 鉴别 判断
    有的(孩子|宝宝|小孩|人) 有些 很多 大多数? 特点 早期就是 这么多 有开

- kind: in-use  # a treatment has been given, or is being given
  weak: yes
  phrases: "[吃喝服用喂输打挂吊抹涂擦贴滴喷塞][了过的得着啦完上] (在|一直|已经|正在?|给[他她]?|就|也|都|昨[天晚]|前天|前几天|之前|有|才)[吃喝服用喂输打挂吊抹涂擦贴滴喷塞] 口服 服用 使用 应用 静[滴点]"

- kind: order  # it leads a test that is to be done
  speaker: doctor
  weak: yes
  phrases: "[查做拍测验行] 完善 建议 需要 最好"

- kind: wish
  sets: [planned]
  reads: forward
  reach: 4
  speaker: patient
  phrases: 想给 不想给 ^要[住输打吃用做] ^是要

- kind: wish  # 牙科要心电图
  sets: [planned]
  reads: forward
  reach: 1
  only: [procedure]
  yields: [done]
  speaker: patient
  phrases: 要打? 得[做放下] 跑个 明天[做查]
  unless: "[主重只]要"

- kind: proviso  # the second half of a condition that has no "if"
  speaker: doctor
  weak: yes
  phrases: ^那?就(要|需要|得|去|应该|必须) 不超过 再[发起]烧 在发烧 仍然? 还是?不[好行退见]

- kind: hedge
  sets: [hedged]
  reads: forward
  reach: 1
  speaker: patient
  phrases: 疑是 貌似 类似

- kind: absent
  sets: [resolved]
  reads: backward
  reach: 0
  phrases: 刚好$ 才好$ [刚才]好又

# Results

- kind: normal
  sets: [normal]
  reads: backward
  covers: clause
  reach: 8
  sure: 4
  commas: yes
  stops: [turnabout, abnormal, normal]
  barriers: 其别
  spares: [illness, drug]
  phrases: >
    正常 (没有?|无)(什么|啥|任何)?(太?大的?|明显的?)?(问题|事|异常|异样|困扰|毛病|不好) 不赖 如常 照常 无殊 旺盛 饱满 充[沛足]$ 很足 没[得的]说 [不没未]受影响 [跟和](平时|以前|往常|平常)一样$ 没有?(发现|查出|看出|拍出)(什么|啥|明显)?(问题|异常|毛病) 未(见|发现)(明显)?异常 还算?[好行可] 还可以 [挺很良都蛮]好 好着 不错
    不(算|怎么)?[高低差] 阴性 规律 尚可 [挺很]香 [没无]有?(明显)?(变差|下降|减退|变化|改变|影响|减少|障碍|困难|不好) 没有?(什么|啥)(障碍|困难|变化) (一点|啥|什么|任何)(问题|毛病|异常)[都也]没有?$ 没有?(啥|什么)不对 ([谈算]不上|不能算)差 比(以前|之前|前[两几]天)[好强]多了 不成问题 不是不好 没有?(什么|啥)?不正常 还算(安稳|踏实) 不是一般的好 没有?受?(啥|什么)影响 (什么|啥)[也都]没有?[查看]出来? 没有?(看见|看出|看到|查出|查到|发现)(什么|啥)$ 凑合 没有?[减变少差]$ 一切正常 (ok|好好的)
  unless: 都好不了 不(太|是很|怎么)?(正常|规律) [没无]有?规律 不算高血[压糖脂] 不是很好 还可能 很好[多转]

- kind: normal
  sets: [normal]
  reads: backward
  reach: 0
  commas: yes
  yields: [advised]
  spares: [illness, drug]
  phrases: 着$ 都?还?好 可$ 佳 香 可以$ 通畅 得下
  unless: 好[像几多久长痛难累转些点了的一差少快慢高低吗] 都?好不了 好好 也好

- kind: normal
  sets: [normal]
  reads: backward
  reach: 0
  commas: yes
  only: [other, measure, procedure]
  yields: [advised]
  phrases: 好吗 好不好

- kind: normal
  sets: [normal]
  reads: backward
  reach: 1
  only: [other]
  phrases: (没有?|无)(什么|啥|任何)?(不舒服|不适)

- kind: normal  # 彩超说没有
  sets: [normal]
  reads: backward
  reach: 0
  only: [procedure]
  phrases: (说|显示|提示|看)是?没有?$ [上里]?(什么|啥)[也都]没有?$ [做查][了过]好?<number>?次?[都也]没有?$

- kind: done  # what is denied is the outcome
  sets: [done]
  reads: backward
  reach: 4
  only: [procedure]
  yields: [queried]
  speaker: patient
  phrases: 没有?(堵|狭窄|升高|增高|超标|通过|成功|[扫照做拍]出|犯病|发作) [做查看照拍]不出

- kind: normal  # 甲亢查了正常, but not 尿频是正常的
  sets: [normal]
  reads: backward
  reach: 1
  stops: [turnabout]
  barriers: 是属算很其别
  only: [illness]
  speaker: patient
  phrases: 正常$ 阴性 未(见|发现)(明显)?异常 (这?方面|这块儿?)(没有?问题|正常|还好)$ (查了|查过),?(没事|没问题|正常|是正常的)

- kind: normal  # what is measured, and not suffered: 测了黄疸没事
  sets: [normal]
  reads: backward
  reach: 0
  only: [illness]
  about: 疸
  speaker: patient
  phrases: 没事 没问题 不高
  unless: (没事|没问题|不高)[吧吗么]

- kind: normal
  sets: [normal]
  reads: forward
  reach: 0
  phrases: 不影响 没有?影响

- kind: normal
  sets: [normal]
  reads: backward
  reach: 2
  commas: yes
  stops: [turnabout, abnormal]
  barriers: 不没其别么啥
  only: [other]
  speaker: patient
  phrases: >
    <very>(好|香|佳|棒|可|行|足|踏实|安稳|平稳|稳定)$ 通畅$ (好|香|棒)(得很|极了|着呢) 可(好|香|踏实)了$ 还成$ 顺畅$ 十足$ 没[啥什]么?两样 质量<very>?高$
    [跟和](平时|以前|往常|平常|原来)(差不多|一样)$ 比(以前|之前|原来)好(多了|很多)

- kind: normal
  sets: [normal]
  reads: backward
  reach: 2
  barriers: 不没难
  about: 睡眠
  speaker: patient
  phrases: 一觉睡?到大?天亮 (倒头|[沾挨碰]着?枕头|一?躺下)就(睡|着) 很[沉熟]$ 很快$ 睡得[香着好]$

- kind: normal
  sets: [normal]
  reads: backward
  reach: 2
  barriers: 不没太
  about: 食胃饭
  only: [other]
  speaker: patient
  phrases: 大开$ 能吃(能[喝睡])?$ 吃(啥|什么|嘛)(都|嘛)?香 吃得[香下]$

- kind: normal
  sets: [normal]
  reads: backward
  reach: 1
  barriers: 不没
  about: 便
  only: [other]
  speaker: patient
  phrases: "[一每]天都?有?[一1]<times>$ 成[形型]$ 清亮$ 自?调$ 天天都?有$"

- kind: normal
  sets: [normal]
  reads: backward
  reach: 2
  barriers: 不没
  about: 神
  only: [other]
  speaker: patient
  phrases: 活蹦乱跳 抖擞 焕发 很活泼

- kind: normal
  sets: [normal]
  reads: forward
  reach: 0
  about: 神胃食
  only: [other]
  speaker: patient
  phrases: (很|挺|特别|可)有

- kind: abnormal
  sets: [abnormal]
  reads: backward
  reach: 4
  commas: yes
  stops: [normal]
  spares: [illness]
  phrases: >
    都?不(太|是很|是太|是特别|怎么|大|够|见)?(好|正常|规律|理想|顺畅|佳|行|踏实|香|安稳|沉|振|畅|通畅|成形|足) 差 异常 欠佳 质量不高 不咋[样地] 不怎么样 (不如|[赶比]不上)(以前|从前|之前|原来|过去|往常|去年|前|入[春夏秋冬]) 没有?(以前|之前|从前|原来)(那么)?好 [谈算]不上[很太多]?好 不算[很太]好 没有?(以前|之前|原来)[足香] [很太真挺]糟 吃力 下降 减退 有(点|什么|啥)?(问题|毛病) 困难 糟糕 不下 障碍 紊乱 大?不如前 好不(到哪|起来) 时好时坏 没有?好过 不能?算好 糟透 一塌糊涂
  unless: 差不多

- kind: abnormal
  sets: [abnormal]
  reads: backward
  reach: 4
  barriers: 不没时后前
  about: 睡眠
  speaker: patient
  phrases: >
    (老是?|总是?|经常|容易|反复|半夜)惊?醒 醒着 醒(好几|<several>)<times> 噩梦 梦多 (老是?|总是?)做梦 断断续续 翻来覆去 辗转 乱七八糟 (黑白|日夜|昼夜)颠倒 很[慢难轻]$
    [只才就][有能]?睡?[两三四234][三四五]?个多?(小时|钟头) [要得][一两三]个多?(小时|钟头) 靠(安眠)?药

- kind: abnormal
  sets: [abnormal]
  reads: backward
  reach: 4
  barriers: 不没时后
  about: 食胃饭
  only: [other]
  speaker: patient
  phrases: >
    [少小减降]了(很多|不少|好多|一大?半|许多|一些) 变[小少] 减半 大减 没有?(味道?|滋味|滋没味) 只能?吃(得下)?[几两一]口 不想吃 吃不[进动了] 没有?(胃口|食欲) 味同嚼蜡

- kind: abnormal
  sets: [abnormal]
  reads: backward
  reach: 2
  barriers: 不没无后
  about: 便
  only: [other]
  speaker: patient
  phrases: >
    ((<many>|两?三|3)天|一个?(周|星期|礼拜))[才只]?[有解拉]?一<times> [一每](天|晚上?|夜|宿)[要得拉解起]?<many><times> (两|<several>)天都?没
    硬$ [很干偏发]硬 羊(粪|屎) [像跟]水 水样 [解拉排尿]不(出|尽|干净|下来) 泡沫 刺痛 有血 黏液 浑浊 发红 憋不住

- kind: abnormal  # 大便一天一次，就是很干
  sets: [abnormal]
  reads: sequel
  about: 便
  only: [other]
  speaker: patient
  phrases: ~(就是|但是)?(<very>|有点|偏)(干|硬|稀|费劲)$ ~[干硬稀]得(很|厉害)$ ~(就是|但是)?(不成形|[带有]血|发黑)$

- kind: abnormal  # 睡眠以前很好，现在很差
  sets: [abnormal]
  clears: [normal]
  reads: sequel
  needs: [normal]
  only: [other]
  speaker: patient
  phrases: ~(最近|近来|现在|目前|今天|如今|这周|这[两几]天|这阵子)[却就]?(<very>|越来越|变得?)?(差|不行|不好|糟)$

- kind: normal
  sets: [normal]
  clears: [abnormal]
  reads: sequel
  needs: [abnormal]
  only: [other]
  speaker: patient
  phrases: ~(最近|近来|现在|目前|今天|如今|这周|这[两几]天|这阵子)(已经|<very>|恢复)?(好|正常)$

- kind: normal  # 去年失眠，今年睡得可香了
  sets: [normal]
  clears: [abnormal, denied]
  reads: sequel
  about: 睡眠
  speaker: patient
  phrases: ~睡得(<very>|可)?[香好着沉]了?$ ~能睡[着好]?了$

- kind: normal
  sets: [normal]
  clears: [abnormal, denied]
  reads: sequel
  about: 食胃饭
  only: [other]
  speaker: patient
  phrases: ~吃得(<very>|可)?[香好下]了$ ~能吃了$

- kind: normal
  sets: [normal]
  clears: [abnormal]
  reads: sequel
  about: 便
  only: [other]
  speaker: patient
  phrases: ~(通畅|顺畅|成形|通)了$

- kind: hedge  # a wish
  sets: [supposed]
  reads: forward
  reach: 1
  only: [other]
  needs: [normal]
  speaker: patient
  phrases: 希望 (怎么?样|怎么|如何)才?能?[让使]

- kind: abnormal
  sets: [abnormal]
  reads: backward
  reach: 2
  barriers: 不没
  about: 神
  only: [other]
  speaker: patient
  phrases: 蔫蔫? 崩溃 [提打]不起 低落 压抑 涣散 颓废 消沉 疲惫

- kind: abnormal
  sets: [abnormal]
  reads: backward
  reach: 2
  about: 便睡眠食口量神
  phrases: 干 稀 [发很]黄 黑 少 浅 频繁 带血 次数(很|特别|比较|有点|变)?多 费[力劲] 失禁 恍惚 紧张 萎靡 晚$ 没有?(改善|好转)

- kind: normal
  sets: [normal]
  clears: [abnormal]
  reads: backward
  reach: 1
  about: 便
  needs: [abnormal]
  phrases: 不[干稀硬]也?不[干稀硬] 不(太|怎么|算)?[干稀黄黑硬]$ 不(带血|费[力劲])

- kind: abnormal
  sets: [abnormal]
  reads: forward
  reach: 0
  about: 便睡眠食口量神饭
  phrases: 影响 难以 无法 很难 不想 不爱 [提打]不起

- kind: abnormal  # 胃口有变化吗
  sets: [abnormal]
  reads: backward
  reach: 0
  only: [other]
  speaker: doctor
  phrases: 有(没有|无)?(变化|改变|影响)

- kind: abnormal  # 没有睡眠问题 denies the trouble, and not the sleep
  sets: [abnormal]
  reads: backward
  reach: 0
  only: [other]
  needs: [denied]
  phrases: (方面|上)?的?(问题|困扰|毛病)

# Terms inside other terms

- kind: allergy  # 青霉素过敏 is no use of penicillin
  sets: [naming]
  reads: backward
  reach: 1
  about: 药素林孢星唑芬胺霉
  phrases: 过敏

- kind: allergy
  sets: [naming]
  reads: forward
  commas: yes
  reach: 1
  only: [drug]
  phrases: 敏史：_? 敏药物：_?

- kind: name  # 查血 only starts 查血糖
  sets: [naming]
  reads: backward
  reach: 0
  about: 查验抽
  only: [procedure]
  phrases: "[糖脂型氧管流沉清] 压 生化 尿 常规"

- kind: name  # 肿瘤医院, 结核抗体
  sets: [naming]
  reads: backward
  reach: 0
  only: [illness]
  phrases: 医院 七项 检测 抗体 试验 相关$ 咨询$
  unless: 医院[看查做检说去诊]

- kind: name  # what a drug is for
  sets: [naming]
  reads: forward
  reach: 0
  only: [illness]
  phrases: 止 抗 针对 退
  unless: "[不停终为禁防制]止 [对抵]抗 [消减衰后不没未能]退"

- kind: name  # the term only starts the name of another thing
  sets: [naming]
  reads: backward
  reach: 0
  spares: [drug]
  phrases: 药 的(中|西|口服|中成|消炎|抗病毒)药 颗粒 糖浆 口服液 合剂 胶囊 冲剂 奶粉 灵 清热 室 门诊 疫苗 科 中心 专科 专家 协会 正常(值|范围) 情况： 源 的?(病人|患者)$ 的(孩子|小孩|小朋友|同事|同学|人)
  unless: 药物?(治疗|控制|过敏|也|都没|没) 科学 室[间性早缺上速壁] 的人[流工] 情况：_?(无|有|否|是|没有?|未见|正常)$

- kind: look-alike  # a term that lies in or across one of these is not there, unless it is the whole
  phrases: >
    (脑部?|大脑|脑子|头部|脑血管|动脉|下肢|腿部?|后循环|眼底)有?点?供血不足 [舌骨指趾乳龟喉肩拳眉奶鼻]头[痛晕] [手脚足]背部?[痛酸胀] 腿肚子[痛胀]
    [手脚足掌眉背]心发?[痛慌热闷] 心痛(孩子|钱|他|她|你|宝宝|死) [天空]气闷 [脾语]气[急短] 喘气的?时 鼻子不好喘气 运气 ([手脚]心[都也]?|手机|局部|皮肤|耳朵|脸上?|关节|头脑)发[热烧] (嗓子|喉咙|肚脐|鼻子?|屁)眼[痒痛疼红] 开胃药 鼻涕(一?样[的粘黏大]|一样$|似的|状[的粘黏物]) [跟像]鼻涕是的 不[吃喝]奶粉 (天气|气温|温度|变化[快大],?)忽冷忽热
    (手机|电脑|电视|金属|塑料)支架 平板(电脑|支撑|鞋|车) [玩看买]个?平板 [视眼]力?疲劳 审美疲劳 疲劳驾驶 肌无力 无力(承担|支付|回天) 血压高压 血压高低 心[跳率]快慢
    没有?精神(状态)?[很蛮挺还](好|不错|可以) 心[脏影]大[夫概血约小] 点滴[耳眼鼻] 注射液 [一二两三几2345这那]中药 清水[怎洗] 吐了?一?[口点][痰气] 吐了(口|舌|个泡) [止镇]咳 咳[血必特] 精神(病|分裂|卫生|类) [小大]便(宜|利) (肺|脑|喉头|声带|黄斑)水肿
    (门静?脉|颅内|肺动脉)高血压 (头|脸|皮|屏幕)发青筋 射频(美容|紧肤) 超声(雾化|刀|波洗) 胃口[痛胀] 介入(科|调查) 心电图机 心肺功能 休克疗法 高热量 [检查]查贫血 呛咳 疲劳(战|试验) 烧香 [内外]痣

# Whose it is

- kind: person
  who: self
  reads: subject
  speaker: patient
  phrases: 我 本人 我自己 i
  unless: >
    我(家|们|给|看|想|就|带|的|怕|觉得|感觉|以为|担心|很担心|问|去|该|要|用|买|喂|把|怀疑|发现|听|说|能|可|需|应|这[里边是]|在|先|再|都|还|刚|已|陪|送|摸|量|帮|替|贴|又[加喂给]|加)
    我(昨天|今天|刚才|之前|已经)?[就也又]?给 [给跟让叫和问帮]我 我也?(不[知敢懂太清会想放]|没有?[给带喂让敢用买注发看听]) 我也?[很好挺](着急|担心|害怕) 我是(不是|想|给|说|用|先|直|他|她|患者|病人)

- kind: narrator  # what follows is no longer about a relative
  reads: subject
  speaker: patient
  phrases: 我 ^自己 得自己 自身 (医生|大夫)(说|诊断) 主诉 现病史 既往病?史 个人史 症状：

- kind: narrator
  reads: subject
  speaker: doctor
  phrases: "[你您]"

- kind: narrator  # a doctor's polite word for the patient
  reads: subject
  speaker: doctor
  phrases: 阿姨 叔叔 大[爷妈叔姐哥] 朋友

- kind: pronoun
  reads: subject
  phrases: "[他她] 老人家 he she"
  unless: 其他 他(汀|丁|克|莫|唑|们?说|们?让|们?建议) [倍贝美奥]他 司他

- kind: person
  who: child
  reads: subject
  phrases: >
    我?们?家?的?(宝宝|宝贝|孩子|小孩|儿子|女儿|闺女|娃) 患儿 小儿 婴儿 幼儿 新生儿 男宝 女宝 小朋友 小家伙 我?的?(外?孙[子女]) my_(son|daughter|baby|child)
  unless: "[生带要怀哄抱顾]了?完?过?个?(宝宝|孩子|小孩|娃) [烧冒病]的(孩子|小孩) 我是[他她]的?(外?孙[子女]|儿子|女儿|闺女)"

- kind: person
  who: mother
  reads: subject
  phrases: 我?的?(妈妈?|母亲|老妈) [俺咱]娘 我娘 家母
  unless: 妈咪 大姨妈 宝妈 妈妈咪

- kind: person
  who: father
  reads: subject
  phrases: 我?的?(爸爸?|父亲|老爸|爹) 家父

- kind: person
  who: spouse
  reads: subject
  phrases: 我?的?(老公|老婆|丈夫|妻子|爱人|老伴|媳妇|对象|[男女]朋?友|太太|未婚[夫妻]) 我先生 [我俺]家?(那口子|老头子|老婆子) (孩子|娃)[他她][爸妈爹] [我俺]家那位

- kind: person
  who: sibling
  reads: subject
  phrases: 我?的?[表堂大二]?(哥哥?|姐姐?|弟弟?|妹妹?)

- kind: person
  who: grandparent
  reads: subject
  phrases: 我?的?(爷爷|奶奶|姥[姥爷]|外[公婆]|外?祖[父母]) 我[爷奶姥] 家[里中]的?([两几]位)?老人 我家老人 老爷子 老太太
  unless: "[吃喝喂]奶奶 奶奶粉 我奶[水粉量]"

- kind: person
  who: relative
  reads: subject
  speaker: patient
  phrases: 我?的?(婆婆|公公|岳[父母]|丈母娘|老丈人|舅[舅妈]|叔叔|姑[姑妈父]|[大二三小][伯姨舅叔姑]|伯[父伯母]|姨[妈父]|阿姨|侄[子女]|外甥女?|嫂子|婶[子婶]|儿媳妇?|女婿|亲家|朋友|亲戚) 我[姨舅叔姑婶] 我?(老公|老婆)的?(哥哥?|姐姐?|弟弟?|妹妹?|爸爸?|妈妈?|爷爷|奶奶|[父母]亲|外[公婆]|姥[姥爷]) 我?(哥哥?|姐姐?|弟弟?|妹妹?)家?的(孩子|宝宝|儿子|女儿)
  unless: 大姨妈 来姨妈 姨妈[期来痛巾] ^朋友$ [好位]朋友 ^朋友[你您]

- kind: person  # never the patient
  who: bystander
  reads: subject
  phrases: >
    我?们?家[里中]?(好几个|很多|多|几个|其他|没有?|有没有|还?有)?人 (好多|很多|不少|有个|一个)人 有家族病?史[吗么] 家[里中]有(类似|遗传|谁) 我们?家有 我们?的?家族 ^家里[都全] 家里[两三几]代 全家 家族[里中有都] 家族病?史[：_] 表亲 对门 亲属 亲人 长辈 兄弟姐妹 我?的?(父母|爸妈) 大人
    我?的?(同事|同学|邻居|室友|舍友|领导|老板|病友|网友|闺蜜|战友|工友|球友|发小|老乡|街坊|熟人|师[傅父兄弟姐妹]|上司|客户|房东|保姆|前[夫妻任]) 楼[上下]的?(大[爷妈叔姐哥]|阿姨|叔叔) (办公室|宿舍|单位)里?(好几|好多|很多) 家的?[猫狗] [上老]一辈 (邻居|隔壁|同事|朋友|亲戚|别人)家?的?(孩子|小孩|宝宝) (班[里上]|园里|好几个|好多|很多)的?(小朋友|孩子) 我?们?家老大 ^家里没有? 我们(村|单位|小区) (的|有)一个(婴儿|孩子|小孩|宝宝|病人) 别人 有人 明星 网红 [他她]们(都|全|个个|也|有) 大家都 [里上边围室间起]的人 [跟和]我一[起块](住院|看病|上班|吃饭|来)?的 一[起块](住院|上班|吃饭)的 (有|另)一?[个位](病人|患者) 同桌 哥们 家属[有里中] 我们?的?(老师|经理|主任|组长|班长|教练|司机) 我们(班|组|科室|车间|宿舍) 班[里上级] 幼儿园(里|好多|很多) (周围|身边)的?人 隔壁 同(床|病房|村) 一个(亲戚|朋友|熟人)[有得是] (别的|其他)(孩子|小孩|人|宝宝|小朋友|病人)
    (宝宝|孩子|小孩|他|她|朋友|同事|同学)的?(哥哥?|姐姐?|弟弟?|妹妹?|爸爸?|妈妈?|爷爷|奶奶|父亲|母亲|外[公婆]|姥[姥爷])
    family friends? parents? mother mom father dad wife husband brother sister sibling grand(mother|father|ma|pa) aunt uncle cousin
    <somebody> (主任|教授)(自己|也)?[得患][了的过] (对面|旁边|邻)床
  unless: "[他她]们[都也](说|让|叫|建议) ([当做干]过?|[十几多]年)<somebody> <somebody>([也就都还]?(说[我是的]|让|叫|建议)|说[要可]|给|推荐|介绍|医生|大夫|主任|时) 老头[痛晕昏] 小[黄陈] 的人[流工参生中]"

- kind: person
  who: bystander
  reads: backward
  reach: 1
  commas: yes
  phrases: 的?遗传$ 的?家族(遗传)?病?史 的?遗传病?史 家族遗传 去世 过世 [走死]的$ ：_?(父亲|母亲|父母|爸爸|妈妈)$ （(父亲|母亲|父母|爸爸|妈妈)）
  unless: "[会能不是否]遗传"

- kind: proxy  # somebody writes for the patient
  speaker: patient
  phrases: >
    ^是我[爸妈] ^是我<kin>$ [替帮代给]我?家?(<kin>|同[事学]|邻居|[室舍]友|闺蜜)(问|咨询) (患者|病人)是我? 代问 代诉 (生病|看病|不舒服|问|咨询)的是我<kin>
    (问|咨询)一?下我<kin>的(病|情况) 我是[他她患病][者人]?的?(孙[子女]|[爸妈]|女儿|儿子|家属|妻子|丈夫|老[公婆]|爱人|女婿|儿媳)

- kind: proxy  # unless the writer is ill too
  sure: -1
  speaker: patient
  phrases: "[替帮代给]我?(<kin>|[他她])看看 [替帮代给][他她](问|咨询) [妈爸亲公婆爷奶]的(情况|病情|报告|检查|片子|单子|化验单|病历) 护工 护理员 我是(保姆|班主任|校医|村医|月嫂|家属) [带陪送]我?(妈妈?|爸爸?|母亲|父亲|[他她]) ^[他她](爸爸?|妈妈?|[父母]亲|爷爷|奶奶)也?有"

- kind: proxy  # the doctor takes a relative for the patient
  speaker: doctor
  phrases: <kin>(现在|目前|今天)?((哪里|哪儿|怎么|有什么)不舒服|怎么了|咋了|是?什么情况|有(什么|哪些)症状)

- kind: nursing
  speaker: patient
  phrases: 哺乳期 产后 月子 怀孕 孕[早中晚]期 孕[0123456789]

- kind: myself  # 是宝宝吗？不是，是我
  speaker: patient
  phrases: ^是?我?(自己|本人)$ ^是我$ (患者|病人|症状|情况|不舒服的)[就都]?是我(自己|本人)?的?$

- kind: myself  # unless it is settled who the patient is
  sure: -1
  speaker: patient
  phrases: 把我也?传染 传染?给了?我 我也?被传染 轮到我 给我?自己[开买看问] (现在|今天|结果)我(自己|也) 我(现在|今天|这两天)也 (问|咨询)的?是?我自己 这次是?问我 ^(不过|但是?|至于)?我(自己|本人)
  unless: 我(自己|本人)(也|[先就去又]?[给买吃用喂测量查摸看听数停加在]|觉得|感觉|怀疑|认为|估计|以为|不|没有?[给敢注]|是(医|护|学))

- kind: age
  speaker: patient
  phrases: ^[23456789][0123456789]$ 今年[0123456789一二三四五六七八九] [0123456789十]多?岁了?$ 高龄

- kind: heredity  # a relative is brought up as history, and so is not the patient
  phrases: >
    遗传 去世 过世 死于 走的 猝死 [梗病癌衰]走了 家族 家族病?史： 我(没有?$|会|也|是不是也|有没有|要不要|需要|需不需要|用不用|该不该|以后|将来)
    我(自己|本人)(没|也|会|想|需?要|该|呢) 我(想|要|该)(去|也)?(做个?|查|检查|体检|预防) (担心|怕|查查|问问?|知道)我?自己 我自己的 把我 自己的(情况|病|问题) 问的是我 传染给?我 担心我 怕我 我只是 的是我[爸妈]
  unless: 把我[吓急愁] 我也(不|很|是|没办) 我(会|需要|要不要|需不需要|用不用|该不该)(给|带)

- kind: likewise  # 我妈有高血压，我也有
  phrases: 我(自己|本人)?也(有|是|一样|得了|查出来?了)$ ^[他她](自己|本人)也有$

- kind: likewise
  sets: [denied]
  phrases: 我(自己|本人)?(倒是?|还|目前|暂时)?(没有?|不是|不会|正常|没有?[得有]过)$ ^[他她](自己|本人)(倒是?)?没有?$

# Replying

- kind: agreement
  reads: reply
  phrases: ^(当然|嗯|恩|嗯嗯嗯?|恩恩|嗯[呢哪哼]|是啊是啊|必须|已经算|对|对对对?|是|是是|是的是的|对的对的|就是|没错|可不|可不是|确实|算|算是|嗯是|嗯对)$ ^(yes|yeah|yep)

- kind: "yes"
  reads: reply
  phrases: >
    ~(有|有有有?|有[这那][种个样]?(情况|感觉|症状|问题|毛病|现象)|有[做查]过?|会|有过|出现过|得过|有?一?[点些]点?儿?|偶尔会?有?|经常会?有?|时常|有时候?会?有?|[做查测量放拍验吃用喝打][过了]|[做查]啦|有那么一?点点?|挺多|很多|比较多|[吃用喝]着|在[吃用喝]|已经[做查]过?|[天每]天都?有?|一直都?有|[以之]前有过?)$
    ~(有一?[点些]|很|挺|会|偶尔|经常|比较|特别|还|还在|偏|有点偏)?(<echo>|高|快)$ (有一?点|[也会很还])<echo>$ (做|查|拍|背|抽|测|量)[了过]$ ~<echo>过[一两三几][次回]$ ~<echo>[得的](很|厉害|不行|难受)$ 的?时候(会|有|会有)$ 了就?[会有]$
    [天年月周][前]?[做查]的$ [刚才][做查拍测量][的过了完]?$ ~(轻度|轻微|中度|重度)$ ~时有时无$ ~有过[一两三几][次回]$ ~不止一[次回]$ [起来动了]就[有会]$ 怎么会?(没有?|不<echo>)$ ~[做查放拍]了[一两二三几][个次根]$
  unless: "[没未不]有?(去|给|再)?[做查拍背抽测量][了过] 不(会|很|是很|还)<echo>"

- kind: "yes"  # only its degree is denied
  reads: reply
  only: [illness]
  speaker: patient
  phrases: ~不(太|是很|算|怎么)?(厉害|严重|频繁)$ ~没有?(以前|之前)?那么(<echo>|厉害|严重)$ ~不是一般的<echo>$ ~没有?[停断]过$ ~(不是|不能说)没有$ ~不经常$

- kind: "yes"
  reads: reply
  covers: all
  phrases: <all-of-them>我?(基本|好像)?[都全](有|有点|有点偏?高|偏?高)$

- kind: "no"
  sets: [denied]
  reads: reply
  covers: all
  phrases: <all-of-them>我?(基本|好像|目前)?[都全]没有?$

- kind: "yes"
  reads: reply
  about: 烧热
  phrases: ~(最高)?(38|39|40|37.[56789])

- kind: "yes"
  reads: reply
  about: 烟
  phrases: <number>[包盒根支]多?$ 烟(是|还|也|偶尔|天天)?抽一?点?$ 老烟[民枪]

- kind: "yes"
  reads: reply
  about: 酒
  phrases: <number>[两斤瓶杯]多?$ 酒(是|还|也|偶尔|天天)?喝$ 喝一?点儿?$ 小酌

- kind: "no"
  sets: [denied]
  reads: reply
  about: 烟
  phrases: 烟[也是]?(从来?)?不[沾碰]

- kind: "no"
  sets: [denied]
  reads: reply
  about: 酒
  phrases: 酒[也是]?(从来?)?不[沾碰]

- kind: "yes"  # as somebody else tells it
  reads: reply
  speaker: patient
  phrases: 说有$
  unless: "[没不]有?[听能敢]?说有"

- kind: "no"
  sets: [denied]
  reads: reply
  speaker: patient
  phrases: 说没有?$
  unless: "[没不]有?[是能敢]?说没有? 谁说没有?"

- kind: "yes"
  reads: reply
  about: 多出
  phrases: ~[多出]$

- kind: "no"
  sets: [denied]
  reads: reply
  about: 多出
  phrases: ~不(太|算|怎么)?[多出]$

- kind: "yes"  # to 需要吗
  sets: [advised]
  reads: reply
  speaker: doctor
  phrases: >
    ~(要|得|需要|有必要|必须|最好|建议|可以|应该)(做|查|放|去)?(一[个下]|个)?(看看|吧)?$ ~[做查](一?[个下]|查|做)(看看|吧|也行|好)?$

- kind: "yes"
  reads: reply
  sure: -1
  phrases: ^(嗯|恩|对|是的|有|会|偶尔|都有|经常) [做查][了过] [一两二三四五六七八九十几半多0123456789]个?[天年月周]多?了$ ~十[多来]年了$ ~就?[一两三几][次回个根]$
  unless: 有[没什啥可关] 会不 对[了于不] 没有?[做查][了过]

- kind: "no"
  sets: [denied]
  reads: reply
  phrases: >
    ~(没有?|没有没有|没没|均?无|木有|没得|冇|么有|不|不会|不太会|不怎么会?|不是|否|没有?[这那][种个样]?(情况|感觉|症状|问题|毛病|现象)|从来?[没不未]有?过?|没有?(感觉|觉得|发现|出现|得|发生)到?过?|没有的事|(从来)?没有?[这那]回事|哪有|未发现|未出现|不至于|没有?看[见到]有?|不觉得有?|不曾|未曾|不影响|没有?(啥|什么|其他的?|别的)(症状|不舒服|不适|感觉))$
    ~(不|没有?|不怎么|不太|不算|不是很)(<echo>|快)$ (不|没有?|没再)<echo>$ ~再也?没有?$ ~没有?(觉得|觉着|发现|见)(啥|什么)?$ ~未见$ ~不[沾碰]$ ^没有?[吧呀] ^((um|uh|oh|ah),?_)?(no|nope|none|never)$ ^no,
  unless: 怎么会?(没有?|不<echo>)

- kind: "no"
  sets: [denied, undone]
  reads: reply
  phrases: ~(从来)?[没未]有?(去|敢|来得及|时间)?([做查测量拍放验]|检查)过?$

- kind: "no"
  sets: [denied, undone]
  reads: reply
  only: [procedure]
  phrases: ~没有?(去|顾上|来得及|赶上|[排约][上到]|给[做查]|时间)$ [这那]次没[做查]$

- kind: "no"
  sets: [denied]
  reads: reply
  only: [drug]
  speaker: patient
  phrases: ~(从来)?[没未]有?给?[吃用喝打]过?$

- kind: "no"
  sets: [denied, diagnosed]
  reads: reply
  speaker: doctor
  phrases: ~(肯定|绝对|应该|一般)?(不是|不像|不太像|不算|不属于|不叫|不考虑|不至于|不可能|不太可能|不支持|谈不上|算不上|可能性不大|可能性很小|(可以|能|基本可以)排除)$

- kind: "no"
  sets: [denied, advised]
  reads: reply
  speaker: doctor
  phrases: ~(先|一般|可以|最好|尽量)?(不用|不需要|不必|没有?必要|不建议|用不着|无需|不[做查]|不要|不能|不可以|别)[做查放吃]?$ ~没到[那这]个?(程度|地步|一步)$

- kind: "no"  # 这个大小用不着
  sets: [denied, advised]
  reads: reply
  sure: -1
  only: [procedure]
  speaker: doctor
  phrases: (不用|用不着|不需要|没有?必要)[做查]?$ 没有?[那这]个?必要$ 没有?指征$ 不到那一?[步个](程度)?$

- kind: "no"
  sets: [denied, diagnosed]
  reads: reply
  sure: -1
  only: [illness]
  speaker: doctor
  phrases: (不像|不会是|可能性(不大|很?小))$

- kind: "no"
  sets: [resolved]
  reads: reply
  speaker: patient
  phrases: ~(已经|早就|基本)?(好了|退了|消了|消失了|不了|没了|没有了|好利索了|痊愈了|戒了)$ ~(再?也?|一次[都也])没有?再?(犯|发作)过?$ ~[退消]了<number>(天|周|个星期)$

- kind: "no"
  sets: [denied]
  reads: reply
  sure: -1
  phrases: ^(这个|这些|那个|其[他它]|别的|目前|暂时|好像|以前|之前|应该)?[都也还]?(没|无|木有|不) [都也]没有?$
  unless: >
    不(一样|知|清|客|好意|懂|用谢|过|好|舒服|严重|厉害|多|一定|排除|能|确定|记得|太|是很|要|明|行|仅|但|光|停|时)
    没有?(事|关系|错|注意|吃|用|办法|力|劲|好|效|问题|什么[问事]|以前|之前|那么|停|断|[测量]过?血) 不是一般

- kind: normal
  sets: [normal]
  reads: reply
  phrases: ~(好|可以|行)$
  unless: 好[的吧哒滴嘞]

- kind: unsure
  reads: reply
  phrases: 不太?(知道|清楚|确定|记得) 忘了 记不[清得] 没有?(注意|留意) 不懂 没有?(明白|听懂|看懂) 不太?明白 对了 想一?想 不太?好(说|判断) 不一定 说不[好准清] 难说 有可能 不能?排除 不晓得

- kind: thanks
  phrases: 谢 好的 客气 知道了 明白
