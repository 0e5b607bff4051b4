"""The headers and JSON keys under which people keep each field, best first.

Case, spaces and underscores are ignored when they are compared.
"""

_DIALOGUE = "dialogue dialog conversation conv session consultation consult chat problem case visit encounter"
_DIALOGUE_ZH = "对话 会话 问诊 咨询 问题 病例 就诊 订单 问诊单"
_TEXT = """text content utterance sentence message msg message_text message_content msg_content body value
    内容 消息内容 文本 消息 发言内容 聊天内容 文本内容 说话内容 发言 句子 语句 话语 正文"""
_TRANSCRIPT = (
    "dialogue dialog conversation transcript 对话内容 对话 对话文本 对话记录 聊天记录 问诊记录 问诊内容"
)

_NAMES = {
    "id": [
        *(f"{word}_{end}" for word in _DIALOGUE.split() for end in ("id", "no", "number")),
        *(word + end for word in _DIALOGUE_ZH.split() for end in ("ID", "编号", "号", "序号")),
        "example_id record_id did cid id 编号",
    ],
    "speaker": [
        "speaker role sender speaker_role sender_role sender_type speaker_type user_type from who author",
        "角色 说话人 发言人 发送者 发送方 发送人 说话者 发言者 发言方 说话方 身份 发言角色 说话人角色",
    ],
    # With a speaker beside it, a column named for the dialogue holds one message.
    "text": [_TEXT, _TRANSCRIPT],
    "transcript": [_TRANSCRIPT, _TEXT],
    "order": [
        "seq sequence seq_no seq_id order message_index msg_index message_order message_no sentence_id",
        "utterance_index turn turn_id turn_index turn_no 顺序 消息序号 句子序号 消息顺序 次序 轮次 序号",
        "timestamp created_time_ms created_at created_time create_time sent_at send_time datetime time",
        "发送时间 消息时间 创建时间 发言时间 时间戳 时间 日期时间",
    ],
    "messages": [
        "messages dialog_info dialogues dialogue dialog dialogs conversation conversations utterances turns",
        "chat history information sentences msgs transcript content text",
        "对话 消息 消息列表 对话内容 对话记录 聊天记录 内容",
    ],
    "opening": [
        "question_description self_report description chief_complaint ask 病情描述 主诉 自述 问题描述",
    ],
}
FIELD_NAMES = {field: tuple(" ".join(lines).split()) for field, lines in _NAMES.items()}
