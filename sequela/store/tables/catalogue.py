"""What DICOM queries can ask about the reports."""

from sqlalchemy.orm import Mapped, mapped_column

from sequela.store.tables.base import Row, owner


class ReportObjectRow(Row):
    """One stored SR or Encapsulated PDF, with the values that it holds."""

    __tablename__ = "report_objects"

    instance_uid: Mapped[str] = mapped_column(primary_key=True)
    revision_id: Mapped[int] = mapped_column(owner("revisions.id"), index=True)
    location: Mapped[str]
    patient_id: Mapped[str] = mapped_column(index=True)
    patient_name: Mapped[str]
    folded_name: Mapped[str]  # for matching
    birth_date: Mapped[str]
    sex: Mapped[str]
    study_uid: Mapped[str] = mapped_column(index=True)
    study_id: Mapped[str]
    study_date: Mapped[str] = mapped_column(index=True)
    study_time: Mapped[str]
    accession_number: Mapped[str] = mapped_column(index=True)
    series_uid: Mapped[str] = mapped_column(index=True)
    modality: Mapped[str]
    series_number: Mapped[str]
    series_description: Mapped[str]
    sop_class_uid: Mapped[str]
    instance_number: Mapped[str]
    content_date: Mapped[str]
    content_time: Mapped[str]
