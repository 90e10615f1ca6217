"""Stored features, outcomes and the site's models."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "extractions",
        sa.Column("revision_id", sa.Integer(), sa.ForeignKey("revisions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("inputs", sa.Text(), nullable=False),
        sa.Column("cells", sa.JSON(), nullable=False),
        sa.Column("risks", sa.JSON(), nullable=False),
    )
    op.create_table(
        "feature_names",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "feature_sets",
        sa.Column(
            "revision_id", sa.Integer(), sa.ForeignKey("extractions.revision_id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("inputs", sa.Text()),
        sa.Column("names", sa.Text(), sa.ForeignKey("feature_names.digest")),
        sa.Column("location", sa.Text()),
        sa.Column("present", sa.Integer(), nullable=False),
        sa.Column("missing", sa.JSON(), nullable=False),
    )
    op.create_table(
        "treated_plans",
        sa.Column("plan_id", sa.Integer(), sa.ForeignKey("plans.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.Column("set_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "outcomes",
        sa.Column("patient_id", sa.Text(), sa.ForeignKey("patients.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.Column("set_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("card", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("leads", sa.Boolean(), nullable=False),
        sa.Column("history", sa.JSON(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
    )
