"""Which plans are courses, and of which parts."""

import time

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from sequela.store.tables import PatientRow, PlanRow
from sequela.store.tables.courses import CourseRow


def courses_of(session: Session, patient_id: str) -> list[CourseRow]:
    own = select(CourseRow).join(PlanRow).where(PlanRow.patient_id == patient_id)
    return list(session.scalars(own.order_by(CourseRow.plan_id)))


def wake_courses(session: Session, part: PlanRow) -> None:
    """Have the patient grouped again if a course waits for this plan. The caller holds the patient's lock."""
    if any(part.id in course.part_ids for course in courses_of(session, part.patient_id)):
        due = update(PatientRow).filter_by(id=part.patient_id)
        session.execute(due.values(changes=PatientRow.changes + 1, group_at=time.time()))
