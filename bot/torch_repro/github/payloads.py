"""The parts of GitHub's JSON that the bot reads, in events, API answers and saved files."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class User(Payload):
    login: str = ""
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot"


class Label(Payload):
    name: str


class Issue(Payload):
    number: int
    html_url: str | None = None
    title: str = ""
    body: str | None = None
    # None for a deleted account.
    user: User | None = None
    state: str = "open"
    locked: bool = False
    labels: tuple[Label, ...] = ()
    created_at: datetime | None = None
    pull_request: dict[str, object] | None = None

    def has_label(self, name: str) -> bool:
        return any(label.name.casefold() == name.casefold() for label in self.labels)


class Reactions(Payload):
    eyes: int = 0


class Comment(Payload):
    id: int
    body: str = ""
    user: User | None = None
    html_url: str | None = None
    reactions: Reactions | None = None

    def is_by(self, login: str) -> bool:
        return self.user is not None and self.user.login.casefold() == login.casefold()
