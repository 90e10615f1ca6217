"""Who may use the console and the API, and what they did."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
