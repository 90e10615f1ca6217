"""Plans that a person added up or set side by side."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
