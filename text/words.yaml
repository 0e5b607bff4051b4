# Lists of plain words that the reader's grammar is made of. Add to a list to teach it a wording.
# They are written as the phrases of cues.yaml are, and a phrase there may name a list: 不<echo>了.

# Words that name nothing

empty: "[我他她这那个些样种项两俩几都也还倒到是并真确实的当然肯定绝对完全部基本上根压儿一直点目现在暂时至今从来应该好像似乎感觉嗯恩哦啊额呃噢症状况]"
lead-in: >  # these and the empty words may stand before a reply
  医生 大夫 [你您]好 放心 其[他它实] 别的 目前 今天 最近 [早晚]上 白天 夜[里间] 平时 多少 [前后]者 第[一二] 看来? [爸妈] [父母]亲 宝宝 孩子 老人家?
  [前后][面一] 彻底 自己 本人 情况 但 不过 可是 答： 问了?[他她]了? 说 写的 早 [刚方]才 近期 <formerly> 平常 稍微? 几乎 印象[中里] 据我所知
particle: "[了的啊呀哦啦哈呢哟过诶哎嘞滴噢喔奥嘛咯耶呐咧哒呗捏~]"
going-on: 就是 但 只是 不过 可是 倒是 医生$ 大夫$ 谢谢  # what people who do not punctuate go straight on with
when: >  # these tell when, and how it came about
  [今昨前上下本][天日周月年午早晚夜儿] [上这]个?(月|星期|礼拜|周|回|次) 去年 [入开立]?[春夏秋冬][天季]? [早晚]上 夜[里间] 年[初底] 月[初底] 明[天早] 一上午 如今 眼下 昨晚上 目前 现在 后来 [这近][两几半][天年周] 阵子 刚[才刚]?
  终于 总算 已经? [又就才却早但可去] [以之]后 (吃了?|用了?|停了?|换了?)药[以之]?后? (治疗|调理|手术|出院|输液|利尿|住院|查出病|生病|退休)[以之]?后 体检 复查 结果
# Those who do not punctuate leave out the comma between one of the first and one of the second.
said-of-last: 没有?[做查拍放验]过?成? (不用?|不必|别|先不|不需要)再?[做查拍放]了? 没有?了 好了
said-of-next: 只[做查拍放是] 光[做查拍是] 就只?[做查拍放][了过的] 倒是 [做查拍放][了的] 改[做查拍成为] 换[做成] 直接[做查拍放] 先去?[做查拍] 还剩 又开始 吃药 观察
reply-filler: >  # after a yes or no, these change nothing
  [0123456789.一两二三四五六七八九十几半多好] [天年月周次回个] 小时 星期 礼拜 时候 有 会 没 啥 什么 [吧过得着啊呀了呢哦就很挺太] 偶尔 经常 不舒服 明显 厉害 严重
  [做查测量拍] 检查 发现 出现 得过 [吃喝用]着?药? 已经 左右 前

# Inside a term

sensation: "[痛闷胀晕痒麻酸]"
ailing: "[痛胀痒麻塞鸣]"  # ends an entry of a list that is no term: 流涕鼻塞咳嗽
predicate: "[痛闷胀涨晕昏痒麻酸肿干苦红黄白紫青黑绿高低快慢大多少稀硬软凉冷热烫哑堵塞慌悸短促急抖僵沉花鸣响臭差汗血烧泪脓痰疹泡皮力劲困涩虚紧]"  # ends a term of two characters that may be stretched
filling: >  # 胃也不太舒服, 腰部两侧酸痛
  有[点些]儿? 一点 稍微? 比较 特别 非常 一直 [总老还倒]是 经常 偶尔 有时候? 突然 感觉 觉得 开始 隐隐作? 一阵一?阵的? 阵阵 怎么 没有 明显 持续 反复 时不时 老感觉
  [左右两][边侧] [上下里][面边] [这那][里块儿] 中间 附近 周围 位置 地方 一身 [很好也还就会又都不没太有是挺老总略偏部子处发得并算倒窝腔咋个过了里] 一?下 已经
pain: "[酸刺胀绞隐阵抽钝剧跳]"  # what kind of pain: 胸口刺痛
measure: 血[压糖脂] 心[率跳] 尿酸 胆固醇 甘油三酯 体温 眼压 白细胞 血小板 血红蛋白 血色素 转氨酶 胆红素 肌酐 孕酮 血象
lending: "[无没不查验抽]"  # a term that starts so gives up its last character to the next: 无尿频, 查血糖
complaint: 失 不 厌 秘 虑 郁 躁 多 嗜 早醒 频 少 烟 酒 紧张 压力 烦 情绪 醒 熬夜 寐 没 激动 乱想 生气 挑食  # these make it the name of a trouble: 失眠 as against 睡眠
level: "[高低快慢]"
# One character names a symptom on its own, but not as part of a word. The dictionary knows most such words.
no-symptom: >
  [止退镇消][咳烧吐喘痛肿痒呕] [咳吐][不出] [红火燃]烧 烧[开坏饭菜锅煤柴炕水炉火炭纸烤] 烧[了的着]一?[壶锅个点]?(水|煤|柴|炭|炕|炉|菜|饭|蜂窝|开水|暖气) 吐[泡舌口槽沫气] 吐[了的出]?一?口?[黄白浓绿]?痰 咳[喘必特] 日咳 [芝大亚]麻 [心无]痛 [乳光红]晕 膨胀 肿么
  [化祛生]痰 谈吐 喘[口气]气 [平咳哮]喘 [得的恐惊别]慌 抖音
after-symptom: "<particle> <number> <sensation> [得到起着多少感点不没吗么气声处醒死]"  # but these make no other word of it: 烧到, 痛感

# Names of other things

dosage-form: 药 颗粒 糖浆 口服液 合剂 胶囊 冲剂 贴 灵 宁
name-ending: 门诊 疫苗 科 仪 原 源 的人 患者

# Lists

and: "[和及与或跟] 以及 或[者是] 合并"
entry-verb: "[流打拉出发冒犯]"  # 流鼻涕
entry-tail: 的?(症状|情况|病?史) 的感觉 这[类些种] 之?类的
list-lead: 像 至于 要说 说到 什么 [你您](说|问|提到)的 (如果|要是)?出现 不管是? 无论是?
list-end: 等 之类 什么的 啥的 [这那][些种类] [这那][一几两三][类样项个种] 病?史 的?症状
choice: 还是 或者是? 或是 也?有?可能是
asking-verb: 有?[做查拍测验量吃用得][过了]? 有 会
together: 都 均 统 通通 概 皆 全 样样 [个项]个 一[样个项点种条]也 是一点 一[起块]
summing-up: 里[头面]? 当?中 样 [三四五哪一] 查下来 查[了完] 空腹 [挺很还是] 说 医生 一概 统统
the-above: (医生|大夫)说 孩子 宝宝 患者 以上 上[面述] 前面 [你您](说|问|提) 这[类些几] 那些

# Around a term

bridge: >  # these do not lengthen the way from a cue to its term
  有 过 的 再 伴 出现 发现 发生 明显 什么 啥 咋 怎么 任何 其[他它] 感觉到? 觉得? 感到 [做查得患]过? 查出 检查 见 去 一?[个下] 症状 已经? 完全 基本
  窦性 [房室]性 慢性 的话 觉着 诉 犯 闹 患 被 在 遇到 碰到 注意到 情况 感觉 现象 问题 毛病 [流打拉出冒]
  什么的 啥的 之类 剧烈 严重 持续 典型 特别 [双左右]?下肢 夜间 阵发性 急性 心脏 冠脉 冠状动脉 动态 24小时 [头胸腹颈]部 头颅 [做查]了 任何 所谓 [你您]说 这种 那种
  这[两几]天 最近 到?目前为止 这种事 这辈子 自己 再次 同时 觉察到? 植入 手术 既往 次数 患病 发作 与否 （[有是]/[无否]）
  any a an known the history_of
asserting-before: 有[点些] [很挺也又还] 一直 比较 特别 [总老]是  # 没有发烧头有点痛
asserting-after: 还在 得很 [做查][了过] [很挺] 比较 特别 得?厉害 严重 加重 一直 到?(3[789]|40)  # 不发烧咳嗽很厉害
number: "[0123456789一两二三四五六七八九十几半]"
period: "[天周年月] 星期 礼拜 小时"
given: (以?后|时|的时候|[之以]?外)?(还|是否|有没)?(有|伴|带|会) 以?后 时  # 咳嗽有痰吗 takes the cough as given
causing: (引起|导致|造成|诱发)的 合并 伴
excepting: 除 除了 除了有点?  # 除了头晕都没有
owning: 我的? 我?这[个种]? [他她]的? 我?有 我?得了 我是 长了? [有个]什么  # 我的高血压会遗传吗
before-result: "[嗯恩都也还是很挺太] 结果 医生 说 一直 最近 有点 比较 基本 [做查测量][了过] 显示 [这那]个 目前 一切 特别 非常 [总老]是? 经常 (啥|什么)都 晚上 夜里 整[宿夜晚][地的]? 每[天晚] 老样子"
present: 最近 近来 近期 现在 目前 今天 这[两几一段]
over: 好了 好利索 好透了 就过去了 补上来了 缓过来了 没影了 [消退好]得(干干净净|一干二净) 退了 消了 停了 消失 消退 消肿了 [消降退]下[来去]了 完全缓解 止住 痊愈 治愈 治好 根治了 [去除断]根了 [消退]干净了 已经过去了 康复了 纠正了 不再?(犯|发作)了  # said of a complaint
mastering: 止住 忍住 解决 消除 去除 根治 摆脱 压住 阻止 防住 避免 [逃躲]过 重视 在乎 理会  # 没有解决胸闷 denies this, and not the complaint
formerly: 以前 之前 原[来先] 过去 从前
no-longer: 现在 目前 今[天早晚日] 这[两几]天 已经 [不没]再 后来

# Amounts

dose-symbol: mg ml ug μg iu g
dose-unit: 毫克 毫升 微克 单位 [克片粒袋包滴支颗丸喷贴]半?
dose-time: "[一每][次天日晚早顿周] 早中?晚各? 早上 晚上 睡前 [饭餐][前后]"
value-unit: mmhg [mμun]?mol/l [mμunp]?(g|iu|u)/[dm]?l mm cm 毫米 厘米 公分 公?斤 kg 次/分 %
before-value: 测量? [查量] 结果 数值 指数 最高 空腹 餐后 大小 大概 [值是为有在到了的约达才都就]
no-value: "[多来几余]?[个天日周月年岁次号点分小块元片粒颗袋项度遍期型级]"  # after a number, these make it none
threshold: 超过 大于 高于 低于 以[上下] 不到 如果 要是 水温 室温 气温  # beside these, a temperature was not measured
onset: 开始 突然 出现 发现 起 [天周月年]前 [昨前][天晚]  # 今天咳嗽 gives no onset

# Sleep, appetite, bowels and mood

very: "[也都均皆很挺真超特蛮贼] 特别 非常 比较 相当 十分 一直 倒是? 向来 一向 倍儿"
several: "[三四五六七八九十3456789] 两三 好?几 十[几多来]"
times: "[次回趟遍]"
many: "[四五六七八九十456789] 三四 四五 五六 六七 七八 八九 好几 十[几多来]"

# People

kin: >  # those whom somebody may write for
  爸爸? 妈妈? [父母]亲 老[爸妈公婆伴人] 爹 娘 丈夫 妻子 爱人 媳妇 对象 [男女]朋友 爷爷 奶奶 姥[姥爷] 外[公婆] 婆婆 公公 岳[父母] 丈母娘 老丈人
  哥哥? 姐姐? 弟弟? 妹妹? 舅[舅妈]? 叔叔? 姑[姑妈]? 阿?姨 大伯 侄[子女] 外甥女? 孙[子女] 儿子 女儿 闺女 孩子 宝宝 家里?人 亲戚 朋友 老太太 老爷子 老人家
somebody: >  # called by their work or by a familiar name
  [厂校村科处局店队所组连船站乡镇县矿场部排]长 [村班]主任 支书 会计 保安 门卫 保洁 导游 司机 老板娘 店员 快递员 厨师 雇主 徒弟 [牌棋钓车驴酒舞校]友 连襟 妯娌 [表堂][嫂婶叔姑舅] 姐夫 妹夫 弟媳 小姑子 小舅子 小伙子 姐妹 阿婆 老[汉头] 那个大[爷妈叔姐哥娘]
  老[张王李赵刘陈杨黄吴徐孙朱胡郭何林罗郑]
company: "[跟和与被像连同比] 我是一?[个名]? 照顾 伺候 传染给 在[他她]? [问找怪]了? 不要 随"  # 跟老公吵架 does not make him the subject
only-helping: 告诉 多?次?要求 建议 推荐 介绍 陪 带我 送我 在场 [让叫说讲]我 也不要 [让叫]问

having: 有 在 [得患做放]了 得的是 患有 一直
no-person: "[就完后时医院查检说] 报告 结果 [单片]子"  # words with one of these are not somebody's name
before-owner: 的?是 的那个是 的话 这个?病  # 高血压是我妈有
taking: 自己 [吃喝服]  # 我吃了: with a child for the patient, any other drug or test of 我 is the child's

# Short answers

echo: "[痛晕闷烧咳吐慌肿喘痒胀麻抽喝拉累抖干稀红流硬哑堵紫昏汗冒憋僵嗝]"  # 不晕了 speaks only of a term with 晕
modal: "[要需用能该得行] 可以 可不 必须 建议 适合 合适 对症 做不做 查不查 [做查吃][吗么不] 呢"  # a question with one of these asks for advice
permitting: 不?(可以|能|行)
correction: 不对 [说记打]错了  # what was answered before one of these is taken back
holding: >  # a message of nothing but these is not yet the reply
  请?稍等 等等? 一?下 一?会儿? 不好意思 抱歉 刚才?(看到|在忙) 医生 大夫 [你您]好 [让容]?我(先|去|再)?([看想翻找问查]一?[看想翻找问查下]) 病历 报告 单子 记录 我?问一?[问下]([他她]|我?<kin>) [啊哈哦]
all-of-them: 说的 上[面述] 以上 [这那]些 [的些述面]症状 [两三几][项个样]
also-said: 热烧 泻拉 昏晕 厥晕昏 吸抽喘憋 绀紫 汗冒 饮喝 悸慌 气喘 秘干 涕流 塞堵 力累  # a term with the first is echoed by the others
follow-up: (现在|目前|今天|这会儿?|这周|这[两几]天|最近)(呢|怎么?样了?|咋样了?|如何|好一?[点些]?了?[吗么没]|还(有|会|<echo>)[吗么不]?)
