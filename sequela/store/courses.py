"""Which plans are courses, and of which parts."""

import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations

from sqlalchemy import select
from sqlalchemy.orm import Session

from sequela.store.patients import request_grouping
from sequela.store.tables import PlanRow
from sequela.store.tables.courses import CourseRow


def courses_of(session: Session, patient_id: str) -> list[CourseRow]:
    own = select(CourseRow).join(PlanRow).where(PlanRow.patient_id == patient_id)
    return list(session.scalars(own.order_by(CourseRow.plan_id)))


def wake_courses(session: Session, part: PlanRow) -> None:
    """Have the patient grouped again if a course waits for this plan. The caller holds the patient's lock."""
    if any(part.id in course.part_ids for course in courses_of(session, part.patient_id)):
        request_grouping(session, [part.patient_id], time.time())


def covering_courses(courses: Iterable[CourseRow]) -> dict[int, int]:
    """Plan -> a course that holds all of its dose and more. The plan may be a part, or a shorter course."""
    holding, covered = defaultdict(list), {}
    for course in courses:
        for part_id in course.part_ids:
            holding[part_id].append(course)
    for part_id, own in holding.items():
        covered[part_id] = max(own, key=lambda course: len(course.part_ids)).plan_id
        for short, long in permutations(own, 2):
            if set(short.part_ids) < set(long.part_ids):
                covered[short.plan_id] = long.plan_id
    return covered
