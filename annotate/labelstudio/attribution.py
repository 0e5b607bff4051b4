"""Whose answer an annotation is. Any account can open any project, so the project alone does not say."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from mieds.annotate.labelstudio.accounts import email_of
from mieds.annotate.labelstudio.tasks import Task


def has_address(name: str, email: str) -> bool:
    return name.casefold() in (email.casefold(), email.casefold().split("@")[0]) or email == email_of(name)


class Attribution:
    """`emails` maps accounts to addresses, and is empty for export files. `leads` made the projects."""

    def __init__(self, tasks: Sequence[Task], emails: Mapping[str, str], leads: Collection[str]) -> None:
        self._emails, self._leads = emails, leads
        used: dict[str, Counter[str]] = defaultdict(Counter)
        for task in tasks:
            if task.assignee:
                used[task.assignee].update(submission.account for submission in task.submissions)
        # A project lead may enter anybody's answers, so a lead's account proves nothing.
        self._named = {
            account: name
            for account, email in emails.items()
            for name in used
            if has_address(name, email) and account not in leads
        }
        self._usual = {
            name: max(free, key=lambda a: (a in self._named, a not in leads, accounts[a]))
            for name, accounts in used.items()
            if (free := [account for account in accounts if self._named.get(account, name) == name])
        }
        claims = Counter(self._usual.values())
        self._known = {a: name for name, a in self._usual.items() if claims[a] == 1 and a not in leads}
        self._known |= self._named

    def annotator(self, task: Task, account: str) -> str:
        if task.assignee and self._usual.get(task.assignee) == account:
            return task.assignee
        if account in self._known:
            return self._known[account]
        on_behalf = account in self._leads or not self._emails
        if task.assignee and on_behalf and all(s.account == account for s in task.submissions):
            return task.assignee
        return self._emails.get(account) or (f"user-{account or 0}" if "@" not in account else account)
