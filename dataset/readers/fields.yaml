# The headers and keys under which `mieds segment` finds each field, best first and parted by spaces.
# Case, underscores and punctuation do not matter.

id:
  - dialogue_id dialogue_no dialogue_number dialog_id dialog_no dialog_number conversation_id conversation_no
  - conversation_number conv_id conv_no conv_number session_id session_no session_number consultation_id
  - consultation_no consultation_number consult_id consult_no consult_number chat_id chat_no chat_number
  - problem_id problem_no problem_number case_id case_no case_number visit_id visit_no visit_number encounter_id
  - encounter_no encounter_number
  - 对话ID 对话编号 对话号 对话序号 会话ID 会话编号 会话号 会话序号 问诊ID 问诊编号 问诊号 问诊序号 咨询ID
  - 咨询编号 咨询号 咨询序号 问题ID 问题编号 问题号 问题序号 病例ID 病例编号 病例号 病例序号 就诊ID 就诊编号
  - 就诊号 就诊序号 订单ID 订单编号 订单号 订单序号 问诊单ID 问诊单编号 问诊单号 问诊单序号
  - example_id record_id TalkerId StrTalker did cid id 编号
speaker:
  - speaker role sender speaker_role sender_role sender_type speaker_type user_type from who author
  - 角色 说话人 发言人 发送者 发送方 发送人 说话者 发言者 发言方 说话方 身份 发言角色 说话人角色
text:
  - &text text content utterance sentence message msg message_text message_content msg_content body value
    StrContent parts 内容 消息内容 文本 消息 发言内容 聊天内容 文本内容 说话内容 发言 句子 语句 话语 正文
  # With a speaker beside it, a column named for the dialogue holds one message.
  - &whole dialogue dialog conversation transcript 对话内容 对话 对话文本 对话记录 聊天记录 问诊记录 问诊内容
transcript: [*whole, src, *text]
order:
  - seq sequence seq_no seq_id order message_index msg_index message_order message_no sentence_id
  - utterance_index turn turn_id turn_index turn_no 顺序 消息序号 句子序号 消息顺序 次序 轮次 序号
  - timestamp created_time_ms created_at created_time create_time sent_at send_time datetime time
  - 发送时间 消息时间 创建时间 发言时间 时间戳 时间 日期时间
date: [date 日期 发送日期 消息日期]  # where the order is only a time of day
messages:
  - messages dialog_info dialogues dialogue dialog dialogs conversation conversations utterances turns
  - chat history information sentences segments msgs transcript src content text
  - 对话 消息 消息列表 对话内容 对话记录 聊天记录 内容
opening: [question_description self_report description chief_complaint ask 病情描述 主诉 自述 问题描述]
person: [patient_name real_name 患者姓名 病人姓名 患儿姓名 就诊人姓名 就诊人 姓名]  # masked in the text

# A question and its answer, as corpora for language models keep an exchange.
question:
  - ask question questions query prompt input instruction human user patient q
  - 问题 提问 问 患者问题 患者提问 问题内容 提问内容 咨询内容 病情描述 问题描述 患者 病人
answer:
  - answer answers response output reply completion assistant doctor a
  - 回答 答案 答 回复 医生回答 医生回复 回答内容 回复内容 医生
instruction: [instruction]
title: [title 标题]
history: [history chat_history 历史 历史对话]
system: [system system_prompt]

# In the exports of chat programs.
kind: [type msg_type message_type type_name 消息类型]
nickname: [NickName 昵称]
remark: [Remark 备注]
