# The built-in ontology. Copy it with `mieds ontology -o mine.yaml`, edit it, and pass --ontology mine.yaml.
# Item and status names are those of the MIE corpus (Zhang et al., ACL 2020), so labels can be exchanged.
name: cardiology

# What each status asserts, which decides how a dialogue's labels merge. These five names have their roles
# by default; list any status that you add or rename.
roles:
  阳性: patient-positive
  阴性: patient-negative
  医生阳性: doctor-positive
  医生阴性: doctor-negative
  未知: unknown

categories:
  症状:
    gloss: symptom
    # The statuses that this category allows, each with the words that annotators see.
    statuses: {阳性: 患者有, 阴性: 患者没有, 医生阳性: 医生诊断, 医生阴性: 医生排除, 未知: 提到但未确定}
    items:
      行动不便: {gloss: limited mobility, synonyms: [走不动, 瘫在床上, 下不了床, 走路费劲, 走路困难, 活动受限, 动不了, 不能动, 偏瘫, 行走困难, 走不了, 瘫痪]}
      战栗抽搐: {gloss: tremor or convulsion, synonyms: [抽搐, 发抖, 哆嗦, 手抖, 手颤, 颤抖, 寒战, 抽筋, 震颤, 打颤, 发颤, 打冷战, 抽风, 惊厥, 打摆子]}
      心慌: {gloss: palpitations, synonyms: [心悸, 慌, 心突突, 心狂跳, 心咚咚, 心砰砰, 心里扑腾, 心里乱跳, 咯噔一下, 忽悠一下, 心里慌, 心里发慌, 心发慌, 发慌, 怦怦跳, 扑通扑通跳, 心里咯噔, 砰砰跳, 心口慌, 心跳得慌, 突突跳, 心脏乱跳, 心跳得厉害, 心跳的厉害, 心惊]}
      背痛: {gloss: back pain, synonyms: [背疼, 背部疼, 背部痛, 背酸, 后心窝疼, 后心处疼, 肩胛骨疼, 背胀, 背部不适, 脊背疼, 背心疼, 后背难受, 后背不舒服, 肩胛疼]}
      头晕: {gloss: dizziness, synonyms: [头昏, 晕, 脑袋晕, 脑壳晕, 晕头转向, 昏昏沉沉, 头重脚轻, 眩晕, 晕乎乎, 发晕, 天旋地转, 晕眩, 头蒙, 头懵, 眼冒金星, 脑壳昏, 脑袋昏, 头沉, 晕晕的, 昏沉, 头脑不清醒]}
      呃逆: {gloss: hiccups or belching, synonyms: [打嗝, 嗳气]}
      腹部不适: {gloss: abdominal discomfort, synonyms: [腹痛, 腹胀, 腹泻, 拉肚子, 肚子疼, 肚子痛, 肚子胀, 肚子不舒服, 肚子难受, 小腹疼, 肚痛, 拉稀, 胀气, 肚子涨, 腹部不舒服]}
      高血压: {gloss: hypertension, synonyms: [血压高, 血压偏高, 血压升高, 血压有点高]}
      高血糖: {gloss: high blood sugar, synonyms: [血糖高, 血糖偏高, 血糖升高]}
      呼吸困难: {gloss: shortness of breath, synonyms: [气短, 气促, 气急, 气喘, 憋气, 喘不过气, 喘不上气, 上不来气, 呼吸不畅, 呼吸急促, 喘憋, 喘气不顺, 喘气困难, 喘气费劲, 大口喘气, 喘不动气, 气紧, 透不过气, 喘不过来, 喘不上来, 吸不上气, 气不够用, 上气不接下气, 出长气, 呼吸费力, 喘, 气不足, 气不够使, 吸不进气, 气上不来, 气提不上来, 呼吸快, 呼吸不过来, 呼吸不上来, 呼吸不顺, 喘不了气, 透不上气, 倒不上气, 喘粗气, 气接不上, 长出气, 憋醒, 憋得慌, 不能平卧]}
      胸闷: {gloss: chest tightness, synonyms: [胸口闷, 胸口压得慌, 胸堵, 胸口发闷, 心口闷, 憋闷, 胸口发紧, 心闷, 发闷, 气闷, 胸口堵, 压迫感, 胸焖, 心口堵, 胸口紧, 胸口难受, 胸憋, 胸口憋, 闷得慌, 胸口压着, 压榨感, 紧缩感]}
      高血脂: {gloss: high blood lipids, synonyms: [血脂高, 血脂偏高, 高脂血症, 胆固醇高, 甘油三酯高, 血脂升高, 血脂异常, 血脂稠]}
      恶心: {gloss: nausea, synonyms: [想吐, 反胃, 干呕, 作呕, 呕心, 想呕, 干哕]}
      呕吐: {gloss: vomiting, synonyms: [吐了, 吐过, 吐奶, 吐]}
      胸痛: {gloss: chest pain, synonyms: [胸疼, 胸口疼, 前胸痛, 胸口痛, 胸部疼痛, 胸口刺痛, 心前区痛, 心口疼, 胸骨后疼, 胸前疼, 胸骨疼]}
      乏力: {gloss: fatigue, synonyms: [无力, 没力气, 没劲, 疲劳, 疲乏, 发软, 没力, 疲倦, 疲惫, 容易累, 好累, 很累, 有点累, 觉得累, 感觉累, 特别累, 劲儿都没有, 劲都没有, 力气都没有, 使不上劲, 使不上力, 腿软, 酸软, 虚弱]}
      出汗: {gloss: sweating, synonyms: [冒汗, 满头汗, 一头汗, 汗湿, 冷汗, 虚汗, 盗汗, 多汗, 大汗, 汗多, 流汗, 一身汗, 出很多汗, 出了很多汗, 汗流]}
      发热: {gloss: fever, synonyms: [发烧, 烧, 体温高, 低烧, 高烧, 低热, 高热]}
      休克: {gloss: shock}
      晕厥: {gloss: fainting, synonyms: [晕倒, 晕过, 厥过去, 人事不知, 没意识, 昏倒, 昏厥, 晕过去, 失去意识, 失去知觉, 没了知觉, 昏迷, 昏过去, 意识丧失, 不省人事]}
      感冒: {gloss: common cold, synonyms: [伤风, 上呼吸道感染, 着凉]}
      咳嗽: {gloss: cough, synonyms: [干咳, 咳痰, 咳, 咳漱, 咳嗦]}
      流涕: {gloss: runny nose, synonyms: [鼻涕, 鼻子淌水, 流鼻水, 清涕, 黄涕]}
      头痛: {gloss: headache, synonyms: [头疼, 脑壳痛, 脑袋疼, 头胀痛, 头胀, 太阳穴疼, 后脑勺疼]}
      胃部不适: {gloss: stomach discomfort, synonyms: [胃疼, 胃痛, 胃胀, 胃不舒服, 反酸, 烧心, 消化不良, 胃难受, 泛酸, 胃酸, 胃不好, 胃病, 胃不适, 胃里不舒服, 消化不好, 返酸]}
      僵硬: {gloss: stiffness, synonyms: [发僵, 脖子发硬, 晨僵, 僵直]}
      发绀: {gloss: cyanosis, synonyms: [紫绀, 发紫, 青紫, 乌紫, 口唇紫, 嘴唇青, 发乌, 嘴唇紫, 发青]}
      糖尿病: {gloss: diabetes}
      贫血: {gloss: anaemia, synonyms: [血红蛋白低, 血色素低]}
      水肿: {gloss: oedema, synonyms: [浮肿, 腿肿, 脚肿, 肿胀, 脸肿, 下肢肿, 脚踝肿, 脚脖子肿, 一按一个坑, 脚背肿, 脚面肿, 手肿, 眼皮肿, 眼睛肿]}
      心绞痛: {gloss: angina, synonyms: [心脏疼, 心痛]}
      甲亢: {gloss: hyperthyroidism, synonyms: [甲状腺功能亢进]}
      早搏: {gloss: premature beats, synonyms: [室早, 房早, 漏跳, 期前收缩, 早博, 二联律, 三联律]}
      心律不齐: {gloss: arrhythmia, synonyms: [心律失常, 心率不齐, 心动过速, 心动过缓, 心跳快, 心跳慢, 心跳加速, 心率快, 心率慢, 心率失常, 心律不整, 心律紊乱, 心跳不齐, 心率不整, 心跳过快, 心率过快, 心率过慢, 窦速, 窦缓, 房扑, 心跳乱, 忽快忽慢, 心跳加快, 心率高, 心率低, 心律不规则, 心率不稳, 房速, 室速, 传导阻滞, 心跳不规律, 室上速]}
      房间隔缺损: {gloss: atrial septal defect, synonyms: [房缺]}
      房颤: {gloss: atrial fibrillation, synonyms: [心房颤动, 心房纤颤]}
      心衰: {gloss: heart failure, synonyms: [心力衰竭, 心功能不全, 心脏衰竭]}
      心肌梗死: {gloss: myocardial infarction, synonyms: [心梗, 心肌坏死, 心肌梗塞]}
      先天性心脏病: {gloss: congenital heart disease, synonyms: [先心病, 先心]}
      心肌缺血: {gloss: myocardial ischaemia, synonyms: [心脏缺血, 缺血性改变, 供血不足, 缺血性心脏病, 心肌供血不好]}
      室间隔缺损: {gloss: ventricular septal defect, synonyms: [室缺]}
      心肌炎: {gloss: myocarditis}
      冠心病: {gloss: coronary heart disease, synonyms: [冠状动脉狭窄, 冠脉狭窄, 冠状动脉粥样硬化]}
      心肌病: {gloss: cardiomyopathy, synonyms: [扩心病]}
      心脏肥大: {gloss: enlarged heart, synonyms: [心脏扩大, 心脏大, 心影大, 左房大, 左室大, 右心大, 右心增大, 左心增大, 右室肥厚, 左室扩大, 左房扩大, 双房增大, 全心扩大, 室壁增厚, 心脏增大, 心肌肥厚, 心室肥大, 心室肥厚, 心影增大, 心脏变大, 心脏偏大, 心室增大, 心室扩大, 心房增大, 心房扩大, 左室肥厚, 左室增大, 左房增大]}

  检查:
    gloss: test
    statuses: {阳性: 已做, 阴性: 未做, 医生阳性: 医生建议, 医生阴性: 医生不建议, 未知: 提到但未确定}
    items:
      心电图: {gloss: electrocardiogram, synonyms: [动态心电, 24小时心电, 24小时动态, 24小时动态心电图, 24小时心电图, 动态心电图, ecg, holter]}
      彩超: {gloss: colour Doppler ultrasound, synonyms: [心彩, 彩色多普勒]}
      心肌酶: {gloss: cardiac enzymes, synonyms: [肌钙蛋白, 肌酸激酶, 心肌标志物]}
      体检: {gloss: check-up, synonyms: [查体, 体格检查]}
      造影: {gloss: angiography, synonyms: [冠造]}
      超声: {gloss: echocardiogram, synonyms: [心超, 心动图]}
      ct: {gloss: CT scan}
      血常规: {gloss: blood count, synonyms: [验血, 查血, 血象, 抽血, 化验血, 血液检查, 血检]}
      甲状腺功能: {gloss: thyroid function, synonyms: [甲功]}
      胸片: {gloss: chest X-ray, synonyms: [胸透, x光, x线, 胸部平片]}
      b超: {gloss: B-mode ultrasound}
      肾功能: {gloss: kidney function, synonyms: [肾功, 肌酐]}
      平板: {gloss: treadmill test, synonyms: [运动试验, 运动负荷试验]}
      cta: {gloss: CT angiography, synonyms: [冠脉ct, 冠状动脉ct]}
      测血压: {gloss: blood pressure reading, synonyms: [量血压, 血压量, 24小时血压, 测量血压, 动态血压, 血压监测, 监测血压, 查血压]}
      核磁共振: {gloss: MRI, synonyms: [核磁, 磁共振, mri]}

  手术:
    gloss: surgery
    statuses: {阳性: 已做, 阴性: 未做, 医生阳性: 医生建议, 医生阴性: 医生不建议, 未知: 提到但未确定}
    items:
      介入: {gloss: catheter intervention, synonyms: [封堵, pci]}
      射频消融: {gloss: radiofrequency ablation, synonyms: [消融, 射频]}
      搭桥: {gloss: bypass graft, synonyms: [旁路移植, 搭的桥]}
      支架: {gloss: stent}

  一般信息:
    gloss: other information
    statuses: {阳性: 正常, 阴性: 异常, 未知: 提到但未确定}
    items:
      睡眠: {gloss: sleep, synonyms: [失眠, 休息不好, 睡觉, 睡不着, 睡不好, 没睡好, 睡得, 入睡, 多梦, 嗜睡, 早醒, 易醒, 老醒, 没合眼, 睡不了, 睡不踏实, 容易醒, 夜不能寐]}
      饮食: {gloss: diet and appetite, synonyms: [食欲, 胃口, 吃饭, 吃不下, 不想吃东西, 不爱吃东西, 吃得少, 吃的少, 纳差, 厌食, 挑食, 饭量, 吃奶]}
      精神状态: {gloss: mental state, synonyms: [精神, 焦虑, 抑郁, 烦躁, 很紧张, 有点紧张, 比较紧张, 容易紧张, 压力大, 心烦, 情绪激动, 情绪不稳, 情绪低落, 控制不了情绪, 控制不住情绪, 情绪不好, 情绪一激动, 心情不好, 爱生气, 容易生气, 胡思乱想, 太紧张, 特别紧张]}
      大小便: {gloss: bowels and urine, synonyms: [大便, 小便, 便秘, 二便, 尿频, 夜尿多, 拉不出, 尿少, 排便]}
      吸烟: {gloss: smoking, synonyms: [抽烟, 烟龄, 烟酒, 烟瘾]}
      饮酒: {gloss: drinking, synonyms: [喝酒, 酗酒, 烟酒]}
