"""What DICOM queries can ask about the reports."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_INDEXED = ("patient_id", "study_uid", "study_date", "accession_number", "series_uid")
_PLAIN = (
    "instance_uid",
    "location",
    "patient_name",
    "folded_name",
    "birth_date",
    "sex",
    "study_id",
    "study_time",
    "modality",
    "series_number",
    "series_description",
    "sop_class_uid",
    "instance_number",
    "content_date",
    "content_time",
)


def upgrade() -> None:
    op.create_table(
        "report_objects",
        sa.Column("revision_id", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in (*_INDEXED, *_PLAIN)),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("instance_uid"),
    )
    for name in ("revision_id", *_INDEXED):
        op.create_index(f"ix_report_objects_{name}", "report_objects", [name])
